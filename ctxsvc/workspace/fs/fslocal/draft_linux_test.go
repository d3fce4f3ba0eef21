package fslocal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// What never has a name in the workspace cannot be left there, whenever a kill comes.
func TestADraftIsNeverSeenInTheWorkspace(t *testing.T) {
	w := newWorld(t, map[string]string{"old": "first"})
	w.staging = w.at("../outside/drafts")
	probe, err := os.OpenFile(w.at("."), os.O_WRONLY|unix.O_TMPFILE, 0o600)
	if errors.Is(err, unix.EOPNOTSUPP) {
		t.Skip("this file system has no unnamed files")
	}
	require.NoError(t, err)
	probe.Close()

	watcher, err := fsnotify.NewWatcher()
	require.NoError(t, err)
	defer watcher.Close()
	require.NoError(t, watcher.Add(w.at(".")))
	for _, name := range []string{"old", "new", "last"} {
		_, err := w.write(w.target(name), fs.Guard{}, "second")
		require.NoError(t, err)
		assert.Equal(t, "second", w.content(name))
	}
	var created []string
	for event := range watcher.Events {
		if event.Has(fsnotify.Create) {
			created = append(created, filepath.Base(event.Name))
		}
		if event.Name == w.at("last") {
			break
		}
	}
	assert.Equal(t, []string{"old", "new", "last"}, created)
}
