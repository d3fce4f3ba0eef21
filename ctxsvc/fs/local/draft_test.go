package local

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/fs"
)

// What never has a name in the workspace cannot be left there, whenever a kill comes.
func TestADraftIsNeverSeenInTheWorkspace(t *testing.T) {
	w := newWorld(t, map[string]string{"old": "first"})
	w.staging = w.at("../outside/drafts")
	dir, _, err := descend(w.at("old"), false)
	require.NoError(t, err)
	defer dir.Close()
	probe, err := openUnnamed(dir, 0o600)
	if err != nil {
		t.Skip("this file system has no unnamed files:", err)
	}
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

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	abandoned := newDraftName()
	w := newWorld(t, map[string]string{"old": "first", abandoned: "half", ".dsh-notes.tmp": "the user's"})
	dir, _, err := descend(w.at("old"), false)
	require.NoError(t, err)
	defer dir.Close()
	busy, err := newDraft(dir, 0o600)
	require.NoError(t, err)
	defer busy.discard()
	_, err = busy.WriteString("half")
	require.NoError(t, err)
	require.NoError(t, busy.makeRenamable(""))

	_, err = w.write(w.target("old"), fs.Guard{}, "second")
	require.NoError(t, err)
	left, err := filepath.Glob(w.at(".dsh-*"))
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{w.at(busy.name), w.at(".dsh-notes.tmp")}, left)
	_, err = os.Stat(w.at(abandoned))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
