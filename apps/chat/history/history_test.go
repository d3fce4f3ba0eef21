package history

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheLatestEntriesAreKept(t *testing.T) {
	store := Store{t.TempDir()}
	for i, id := range []string{"oldest", "../older", "newest"} {
		for n := range keptEntries/2 + 1 {
			require.NoError(t, store.Add(id, fmt.Sprint(id, "\n", n)))
		}
		require.NoError(t, os.Chtimes(store.path(id), time.Time{}, time.Unix(int64(1+i), 0)))
	}
	entries, err := store.Load()
	require.NoError(t, err)
	require.Len(t, entries, keptEntries)
	assert.Equal(t, "../older\n2", entries[0])
	assert.Equal(t, "newest\n500", entries[keptEntries-1])
	assert.NoFileExists(t, store.path("oldest"))
}
