package bridge_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/dshtest"
)

// What never has a name in the workspace cannot be left there, whenever a kill comes.
func TestAWriteCreatesNoOtherName(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Patch: writableWorkspace + `- {id: probe, grants: [write:.]}`})
	unnamed, err := os.OpenFile(p.Cwd, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this file system has no unnamed files")
	}
	require.NoError(t, err)
	unnamed.Close()
	watcher, err := fsnotify.NewWatcher()
	require.NoError(t, err)
	defer watcher.Close()
	require.NoError(t, watcher.Add(p.Cwd))

	for _, name := range []string{"a", "a", "last"} {
		p.ok("files.write", object{"path": name, "data": []byte("text")})
	}
	for event := range watcher.Events {
		name := filepath.Base(event.Name)
		if name == "last" {
			break
		}
		if event.Has(fsnotify.Create) {
			assert.Equal(t, "a", name)
		}
	}
}
