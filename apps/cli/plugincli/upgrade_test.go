package plugincli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// filesOf returns the content of each file in a directory, by path.
func (w world) filesOf(dir string) map[string]string {
	files := map[string]string{}
	require.NoError(w.t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = w.read(dir, path)
		}
		return err
	}))
	return files
}

func TestUpgradeRefreshesTheSDKAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct{ lang, own, edited, missing, stale string }{
		{"go", "main.go", "dsh-sdk/plugins-src/sdk/sdk.go", "dsh-sdk/ctxsvc/wire/wire.go", "dsh-sdk/ctxsvc/wire/old.go"},
		{"rust", "src/lib.rs", "dsh-sdk/src/api/mod.rs", "dsh-sdk/Cargo.toml", "dsh-sdk/src/api.rs"},
	} {
		name := "in-" + c.lang
		dir := filepath.Join(w.Cwd, name)
		w.ok("plugin", "new", name, "--lang", c.lang)
		dshtest.WriteFile(t, filepath.Join(dir, c.own), "mine")
		dshtest.WriteFile(t, filepath.Join(dir, "dsh-sdk", "notes.txt"), "mine too")
		fresh := w.filesOf(dir)
		dshtest.WriteFile(t, filepath.Join(dir, c.edited), strings.ReplaceAll(fresh[c.edited], "\n", "\r\n"))
		assert.Contains(t, w.ok("plugin", "upgrade", name), "already")

		former := map[string]string{c.edited: "edited"}
		if c.stale != "" {
			former[c.stale] = "stale"
		}
		for path, content := range former {
			dshtest.WriteFile(t, filepath.Join(dir, path), content)
		}
		require.NoError(t, os.Remove(filepath.Join(dir, c.missing)))
		kept := regexp.MustCompile(`Kept .* in (.*)\.\nUpgraded`).FindStringSubmatch(w.ok("plugin", "upgrade", name))
		require.NotNil(t, kept)
		assert.Equal(t, fresh, w.filesOf(dir))
		assert.Equal(t, former, w.filesOf(kept[1]))
	}
}

func TestUpgradeLeavesAloneWhatIsNotACopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.refused("dsh plugin new makes a project", "plugin", "upgrade")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "a", "Cargo.toml"), `dsh-sdk = { path = "../dsh-sdk" }`)
	w.refused("does not use a copy", "plugin", "upgrade", "a")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "b", "go.mod"), "module example.com/dsh-sdk\n")
	w.refused("does not use a copy", "plugin", "upgrade", "b")

	dshtest.WriteFile(t, filepath.Join(w.Cwd, "b", "go.mod"), "replace github.com/dsh-go/dsh => ./dsh-sdk\r\n")
	checkout, sdk := t.TempDir(), filepath.Join(w.Cwd, "b", "dsh-sdk")
	held := map[string]string{"main.go": "precious", ".git": "gitdir: elsewhere"}
	for path, content := range held {
		dshtest.WriteFile(t, filepath.Join(checkout, path), content)
	}
	require.NoError(t, os.Symlink(checkout, sdk))
	w.refused("is a link", "plugin", "upgrade", "b")
	require.NoError(t, os.Remove(sdk))
	require.NoError(t, os.Rename(checkout, sdk))
	w.refused("is a repository", "plugin", "upgrade", "b")
	assert.Equal(t, held, w.filesOf(sdk))

	require.NoError(t, os.RemoveAll(sdk))
	assert.NotContains(t, w.ok("plugin", "upgrade", "b"), "Kept")
	assert.FileExists(t, filepath.Join(sdk, "go.mod"))
}
