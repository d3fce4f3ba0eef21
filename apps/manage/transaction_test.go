package manage

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func contents(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(data)
		return err
	}))
	return found
}

// installed returns a home, and a plan that changes it as an update does, one file twice.
func installed(t *testing.T) (*launch.Info, func(*transaction)) {
	info := &launch.Info{Home: t.TempDir()}
	for name, content := range map[string]string{"cordis.patch.yml": "- {id: x, grants: [goals]}\n", "plugins/x.wasm": "old", "empty": ""} {
		require.NoError(t, replace(info.HomePath(name), []byte(content)))
	}
	return info, func(plan *transaction) {
		plan.edit(info.HomePath("cordis.patch.yml"), "x", grantsChange(nil))
		plan.write(info.HomePath("plugins/x.js"), []byte("new"))
		plan.write(info.HomePath("plugins/x.wasm"), nil)
		plan.write(info.HomePath("empty"), []byte("full"))
		plan.edit(info.HomePath("cordis.patch.yml"), "x", grantsChange([]string{"sessions"}))
		plan.write(info.HomePath("plugins.lock"), []byte("{}"))
	}
}

func TestAnInstallationKilledAtAnyStepIsUndone(t *testing.T) {
	for done := range 7 {
		info, plan := installed(t)
		before, killed := contents(t, info.Home), new(transaction)
		plan(killed)
		require.Len(t, killed.steps, 6)
		require.NoError(t, replace(info.HomePath(journalFile), jsonx.Must(killed.steps)))
		for _, s := range killed.steps[:done] {
			require.NoError(t, replace(s.Path, s.content))
		}
		require.NoError(t, Recover(info))
		assert.Equal(t, before, contents(t, info.Home), "after %d steps", done)
	}
}

func TestAnInstallationGivesWayToAnEdit(t *testing.T) {
	info, plan := installed(t)
	want := contents(t, info.Home)
	want["plugins.lock"] = "edited"
	err := Manager{Info: info}.transact(func(t *transaction) error {
		plan(t)
		return replace(info.HomePath("plugins.lock"), []byte("edited"))
	})
	require.ErrorContains(t, err, "changed meanwhile")
	assert.Equal(t, want, contents(t, info.Home))
}
