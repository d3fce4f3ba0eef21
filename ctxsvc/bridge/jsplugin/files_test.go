package jsplugin_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func modeOf(t *testing.T, path string) os.FileMode {
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info.Mode()
}

func TestARenameLosesNothing(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "grants: [write:., 'data:1']")
	files{"v2/f": "only", "run": "", "dir/a": "a", "full/b": "b", "old": "old"}.writeIn(t, tree.Cwd)
	at := func(path string) string { return filepath.Join(tree.Cwd, path) }
	require.NoError(t, errors.Join(os.Symlink("v2", at("current")), os.Symlink("v2", at("link")), os.Symlink("old", at("alias")),
		os.Chmod(at("run"), 0o700)))
	for source, want := range map[string]string{
		`fs.renameSync('v2/f', 'current/f'); return fs.readFileSync('v2/f', 'utf8')`:                                           `only`,
		`fs.renameSync('old', 'alias'); return fs.readFileSync('alias', 'utf8')`:                                               `old`,
		`fs.renameSync('run', 'ran'); fs.renameSync('link', 'moved'); return fs.existsSync('run')`:                             `false`,
		`fs.mkdirSync('dir/new'); fs.renameSync('dir', 'sub/dir'); return fs.existsSync('sub/dir/new')`:                        `true`,
		`fs.mkdirSync('empty'); fs.renameSync('empty', 'void'); return ['empty', 'void'].map(fs.existsSync)`:                   `[false,true]`,
		`return Promise.all([fs.promises.readFile('full'), fs.promises.writeFile('full', '')].map(p => p.catch(e => e.code)))`: `["EISDIR","EISDIR"]`,
		`return Promise.all(['none', 'v2', 'v2/f'].map(from => fs.promises.rename(from, 'full').catch(e => e.code)))`:          `["ENOENT","ENOTEMPTY","EISDIR"]`,
		`const a = '/~/.dsh/a', b = '/~/.dsh/b'; fs.writeFileSync(a, 'kept'); fs.renameSync(a, b); fs.renameSync(b, b)
		 return [fs.existsSync(a), fs.readFileSync(b, 'utf8')]`: `[false,"kept"]`,
	} {
		assert.Equal(t, want, answer(t, tree, "run", code(source)), source)
	}
	assert.Equal(t, os.FileMode(0o700), modeOf(t, at("ran")))
	assert.Equal(t, os.ModeSymlink, modeOf(t, at("moved")).Type())
	assert.FileExists(t, at("sub/dir/a"))
}

func TestAWriteHeedsItsModeAndItsFlag(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "grants: [write:.]")
	assert.Equal(t, "new data", answer(t, tree, "run", code(`const mode = 0o600
		fs.writeFileSync('d/written', 'old data', {mode}); fs.appendFileSync('d/appended', 'a', {mode: '600'})
		await fs.promises.open('d/opened', 'w', mode)
		await load('stream/promises').pipeline(load('stream').Readable.from(['a']), fs.createWriteStream('d/streamed', {mode}))
		fs.writeFileSync('d/written', 'new', {flag: 'r+', mode: 0o755}); return fs.readFileSync('d/written', 'utf8')`)))
	for _, name := range []string{"written", "appended", "opened", "streamed"} {
		assert.Equal(t, os.FileMode(0o600), modeOf(t, filepath.Join(tree.Cwd, "d", name)), name)
	}
	for flag, want := range map[string]string{`'r+'`: "ENOENT", `'r'`: "no flag r", `65`: "no flag 65"} {
		assert.Contains(t, tree.Call(nil, "run", code(`fs.writeFileSync('none', '', {flag: `+flag+`})`)).Text, want)
	}
	assert.NoFileExists(t, filepath.Join(tree.Cwd, "none"))
}
