package jsplugin_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world/worldtest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func onEveryMachine() []plugin.Definition {
	return []plugin.Definition{fslocal.Plugin(), sandboxpolicy.Plugin()}
}

// preamble gives a test's code the permissions of a path, and the code of what fails.
const preamble = `const mode = path => (fs.statSync(path).mode & 0o777).toString(8), read = path => fs.readFileSync(path, 'utf8')
	const codeOf = work => { try { work(); return 'ok' } catch (error) { return error.code } };`

// inEachWorkspace runs a test on this machine and on another, which a command on this one stands for.
func inEachWorkspace(t *testing.T, test func(t *testing.T, dir string, run func(source string) string)) {
	for name, host := range map[string]string{"local": "", "remote": "box:"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const rows = "- {id: p, grants: [write:., 'data:1']}\n" +
				"- {id: remote, config: {timeoutMs: 120000, hosts: {box: [env, -u, DSH_HOME, -u, XDG_CACHE_HOME, 'HOME=%s', sh, -c, 'exec $0']}}}"
			tree := boot(t, injecting("fs"), dshtest.Options{
				Plugins: []plugin.Definition{remote.Plugin(onEveryMachine)}, Patch: fmt.Sprintf(rows, t.TempDir()),
			})
			dir, err := filepath.EvalSymlinks(t.TempDir())
			require.NoError(t, err)
			a := tree.Start(agent.Spec{Header: session.Header{Cwd: host + dir}})
			test(t, dir, func(source string) string { return tree.Call(a, "run", code(preamble+source)).Text })
		})
	}
}

func contentOf(t *testing.T, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func TestALinkIsNotTakenForWhatItLeadsTo(t *testing.T) {
	t.Parallel()
	inEachWorkspace(t, func(t *testing.T, dir string, run func(string) string) {
		files{"kept/a": "kept", "junk/b": "", "new": "new"}.writeIn(t, dir)
		for link, to := range map[string]string{
			"junk/in": "../kept", "junk/out": t.TempDir(), "junk/gone": "none", "dangling": "none", "dir": "kept",
			"renamed": "kept/a", "moved": "kept/a", "copied": "kept/a",
		} {
			require.NoError(t, os.Symlink(to, filepath.Join(dir, link)))
		}
		for _, step := range [][2]string{
			{`return fs.readdirSync('junk', {withFileTypes: true}).map(e => e.isSymbolicLink() && !e.isFile())`, `[false,true,true,true]`},
			{`return [fs.readlinkSync('junk/in'), fs.lstatSync('dir/').isDirectory(), codeOf(() => fs.rmdirSync('dir'))]`, `["../kept",true,"ENOTDIR"]`},
			{`return codeOf(() => fs.cpSync('junk', 'junk2', {recursive: true}))`, `ENOTSUP`},
			{`fs.cpSync('kept', 'some', {recursive: true, filter: name => name.match(/kept$/)}); return fs.readdirSync('some')`, `[]`},
			{`const remove = path => { if (!fs.lstatSync(path).isDirectory()) return fs.unlinkSync(path)
			  fs.readdirSync(path).forEach(name => remove(path + '/' + name)); fs.rmdirSync(path) }
			  remove('junk'); fs.rmSync('dangling'); fs.rmSync('dir'); return fs.existsSync('junk')`, `false`},
			{`fs.cpSync('new', 'copied'); fs.renameSync('new', 'renamed'); fs.writeFileSync('/~/.dsh/a', 'new'); fs.renameSync('/~/.dsh/a', 'moved')
			  return ['copied', 'renamed', 'moved'].map(read)`, `["new","new","new"]`},
		} {
			assert.Equal(t, step[1], run(step[0]), step[0])
		}
		assert.Equal(t, "kept", contentOf(t, dir, "kept/a"))
	})
}

func TestModesAreKept(t *testing.T) {
	t.Parallel()
	inEachWorkspace(t, func(t *testing.T, dir string, run func(string) string) {
		files{"tree/key": "key", "tree/run": "", "open": ""}.writeIn(t, dir)
		at := func(path string) string { return filepath.Join(dir, path) }
		require.NoError(t, errors.Join(os.Chmod(at("tree/key"), 0o600), os.Chmod(at("tree/run"), 0o777), os.Chmod(at("open"), 0o644),
			os.Chmod(at("tree"), 0o710)))
		for source, want := range map[string]string{
			`fs.copyFileSync('tree/key', 'key'); fs.copyFileSync('key', 'open'); return ['key', 'open'].map(mode)`:         `["600","600"]`,
			`fs.cpSync('tree', 'a', {recursive: true}); fs.renameSync('a', 'b'); return ['b', 'b/key', 'b/run'].map(mode)`: `["710","600","777"]`,
			`fs.copyFileSync('tree/run', '/~/.dsh/run'); fs.writeFileSync('/~/.dsh/run', 'new'); fs.renameSync('/~/.dsh/run', 'run')
			 return mode('run')`: `777`,
			`fs.writeFileSync('secret', '', {mode: 0o600}); return [mode('secret'), mode(fs.mkdtempSync('t-'))]`:                               `["600","700"]`,
			`const fd = fs.openSync('fixed', 'w', 0o400); fs.writeSync(fd, 'a'); fs.writeSync(fd, 'b'); return [mode('fixed'), read('fixed')]`: `["400","ab"]`,
			`return [codeOf(() => fs.cpSync('tree', 'tree/in', {recursive: true})), fs.readdirSync('tree')]`:                                   `["EINVAL",["key","run"]]`,
		} {
			assert.Equal(t, want, run(source), source)
		}
		assert.Equal(t, os.FileMode(0o600), modeOf(t, at("open")))
	})
}

func TestMkdirMakesADirectory(t *testing.T) {
	t.Parallel()
	inEachWorkspace(t, func(t *testing.T, dir string, run func(string) string) {
		for _, top := range []string{"top", "/~/.dsh/top"} {
			assert.Equal(t, `[true,null,"700",["b"],"EEXIST","EEXIST","ENOTDIR","EISDIR"]`, run(`const top = '`+top+`', recursive = true
				const first = fs.mkdirSync(top + '/a/b', {recursive, mode: 0o700}); fs.writeFileSync(top + '/file', '')
				return [first == top, fs.mkdirSync(top, {recursive}), mode(top + '/a'), fs.readdirSync(top + '/a'),
					codeOf(() => fs.mkdirSync(top)), codeOf(() => fs.mkdirSync(top + '/file', {recursive})),
					codeOf(() => fs.mkdirSync(top + '/file/a', {recursive})), codeOf(() => fs.unlinkSync(top + '/a/b'))]`), top)
		}
		assert.Equal(t, os.ModeDir|0o700, modeOf(t, filepath.Join(dir, "top/a/b")))
		assert.Contains(t, run(`fs.mkdirSync('../beside')`), "needs a grant")
	})
}

func TestAWriteTouchesOnlyItsPart(t *testing.T) {
	t.Parallel()
	inEachWorkspace(t, func(t *testing.T, dir string, run func(string) string) {
		for _, file := range []string{"part", "/~/.dsh/part"} {
			assert.Equal(t, `["aXcd\u0000e!","aXcd\u0000e!"]`, run(`const file = '`+file+`', fd = fs.openSync(file, 'w+')
				fs.writeSync(fd, 'abc'); fs.writeSync(fd, 'X', 1); fs.writeFileSync(fd, 'd'); fs.writeSync(fd, 'e', 5); fs.appendFileSync(file, '!')
				return [read(file), read(fs.openSync(file))]`), file)
		}
		assert.Equal(t, "bc", run(`fs.writeSync(fs.openSync('range', 'w'), Buffer.from('abcd'), {offset: 1, length: 2}); return read('range')`))
		assert.Contains(t, run(`fs.writeSync(fs.openSync('/~/.dsh/sparse', 'w'), 'a', 2 ** 30)`), "quota")

		const lines = 50
		log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		require.NoError(t, err)
		defer log.Close()
		require.NoError(t, log.Truncate(9<<20), "it is more than a plugin can read")
		var writers sync.WaitGroup
		writers.Go(func() {
			run(fmt.Sprintf(`const fd = fs.openSync('log', 'a'); for (let i = 0; i < %d; i++) fs.writeSync(fd, '\n')`, lines))
		})
		for range lines {
			_, err := log.WriteString("\n")
			assert.NoError(t, errors.Join(err, log.Sync()))
		}
		writers.Wait()
		assert.Equal(t, 2*lines, strings.Count(contentOf(t, dir, "log"), "\n"))
	})
}

func TestAChangeDoesNotReachAFilesOtherNames(t *testing.T) {
	t.Parallel()
	inEachWorkspace(t, func(t *testing.T, dir string, run func(string) string) {
		outside := filepath.Join(files{"a": "old"}.writeIn(t, t.TempDir()), "a")
		before := modeOf(t, outside)
		for _, name := range []string{"a", "b", "c"} {
			require.NoError(t, os.Link(outside, filepath.Join(dir, name)))
		}
		assert.Equal(t, `["old!","oXd","old","711"]`, run(`fs.appendFileSync('a', '!'); fs.writeSync(fs.openSync('b', 'r+'), 'X', 1)
			fs.chmodSync('c', 0o711); return [read('a'), read('b'), read('c'), mode('c')]`))
		assert.Equal(t, "old", contentOf(t, outside))
		assert.Equal(t, before, modeOf(t, outside))
	})
}

func TestAStatInThePrivateDirectoryReadsNothing(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "grants: ['data:20']")
	// The file is more than a plugin can read, and only the file itself has a time that stays.
	assert.Equal(t, `[9437185,true]`, answer(t, tree, "run", code(`const file = '/~/.dsh/big'
		fs.writeSync(fs.openSync(file, 'w'), 'a', 9 << 20); const {size, mtimeMs} = fs.statSync(file)
		await new Promise(done => setTimeout(done, 5)); return [size, mtimeMs == fs.statSync(file).mtimeMs]`)))
}

func TestFilesOfAnotherProviderDoWhatTheyCan(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "grants: [write:.]")
	a := tree.Start(agent.Spec{Setup: func(a *agent.Agent) error {
		elsewhere := world.Of(tree.Context, nil)
		elsewhere.Files = worldtest.NewFiles("/home")
		return world.Assign(tree.Context, a, elsewhere)
	}})
	assert.Equal(t, `[["b"],"ab","ENOTSUP"]`, tree.Call(a, "run", code(preamble+`const dir = fs.mkdtempSync('t-')
		fs.appendFileSync(dir + '/a', 'a'); fs.appendFileSync(dir + '/a', 'b'); fs.renameSync(dir + '/a', dir + '/b')
		return [fs.readdirSync(dir), read(dir + '/b'), codeOf(() => fs.chmodSync(dir, 0o700))]`)).Text)
}
