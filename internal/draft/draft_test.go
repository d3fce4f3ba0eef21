package draft

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	path := t.TempDir()
	for _, name := range []string{newName(), ".dsh-notes.tmp"} {
		require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte("half"), 0o600))
	}
	dir, err := os.Open(path)
	require.NoError(t, err)
	defer dir.Close()
	begin := func() *File {
		d, err := New(int(dir.Fd()), 0o600)
		require.NoError(t, err)
		_, err = d.WriteString("text")
		require.NoError(t, err)
		require.NoError(t, d.MakeRenamable(""))
		return d
	}
	busy, done := begin(), begin()
	defer busy.Discard()
	require.NoError(t, done.Publish("new"))
	done.Discard()

	left, err := dir.Readdirnames(-1)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{busy.name, ".dsh-notes.tmp", "new"}, left)
}
