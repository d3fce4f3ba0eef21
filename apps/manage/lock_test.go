package manage

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// A lock file may be someone else's, and its names become paths in the home.
func FuzzReadLock(f *testing.F) {
	f.Add(`{"lockfileVersion": 1, "plugins": [{"name": "a", "profile": "web", "source": "npm:a", "modules": [{"name": "b", "rows": ["b"]}]}]}`)
	f.Add("\ufeff" + `{"lockfileVersion": 1, "plugins": [{"name": "../a", "modules": [{"name": "/b"}]}]}` + "\r\n")
	file := filepath.Join(f.TempDir(), "plugins.lock")
	f.Fuzz(func(t *testing.T, content string) {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		records, _ := ReadLock(file) // A refusal has no records.
		for _, record := range records {
			names := []string{record.Name, record.Profile}
			for _, module := range record.Modules {
				names = append(names, module.Name)
			}
			for _, name := range names {
				require.NotRegexp(t, `^\.\.?$|[/\x00]`, name)
			}
		}
	})
}
