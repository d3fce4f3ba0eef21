package fslocal

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

func (w world) query(root, glob string) fs.Query {
	return fs.Query{Root: w.target(root), Label: root, Glob: glob, MaxBytes: 1 << 20}
}

func (w world) grep(root, glob, pattern string) (paths []string) {
	found, err := w.Grep(w.t.Context(), w.policy, w.query(root, glob), pattern)
	require.NoError(w.t, err)
	assert.Empty(w.t, found.Skipped)
	for _, match := range found.Items {
		paths = append(paths, match.Path)
	}
	return paths
}

func TestGrepPassesOverLinksAndBinaryFiles(t *testing.T) {
	w := newWorld(t, map[string]string{".dir/.file": "needle\n", "binary": "needle\n\x00", ".git/a": "needle\n"})
	w.link("link", ".dir/.file")
	assert.Equal(t, []string{".dir/.file"}, w.grep(".", "", "needle"))
}

func TestGrepNumbersLinesAcrossChunks(t *testing.T) {
	long := strings.Repeat("é", chunkBytes) + "hit"
	w := newWorld(t, map[string]string{"a": "\uFEFFhit\r\n" + strings.Repeat("miss\r\n", 50_000) + long + "\nmiss\nlast hit"})
	w.put("../outside/wide", "\xff\xfe-\x00\n\x00h\x00i\x00t\x00\r\x00\n\x00")
	assert.Equal(t, []string{"../outside/wide"}, w.grep("../outside", "", "^hit$"))
	for _, root := range []string{".", "a"} {
		found, err := w.Grep(t.Context(), w.policy, w.query(root, ""), "hit$")
		require.NoError(t, err)
		want := []fs.Match{{Path: "a", LineNumber: 1, Line: "hit"}, {Path: "a", LineNumber: 50_002, Line: long, End: len(long)}, {Path: "a", LineNumber: 50_004, Line: "last hit"}}
		assert.Equal(t, want, found.Items)
	}
}

func TestSearchesAreBounded(t *testing.T) {
	w := newWorld(t, map[string]string{"long": "hit\n" + strings.Repeat("x", maxLineBytes+1), "many/a": strings.Repeat("more\n", 100_000)})
	found, err := w.Grep(t.Context(), w.policy, w.query(".", ""), "hit")
	require.NoError(t, err)
	assert.Len(t, found.Items, 1)
	assert.Equal(t, []string{"long: " + errLongLine.Error()}, found.Skipped)
	_, err = w.Grep(t.Context(), w.policy, w.query("many", ""), "more")
	assert.ErrorIs(t, err, fs.SearchOverflow)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = w.Glob(ctx, w.policy, w.query(".", "*"))
	assert.ErrorIs(t, err, context.Canceled)
	entries, err := w.newSearch(w.policy, w.query(".", "*")).begin(ctx)
	require.NoError(t, err)
	assert.Empty(t, entries, "a stopped search matches no more names")
}

func TestGlobListsFilesByAge(t *testing.T) {
	w := newWorld(t, map[string]string{".gitignore": "*.go\n", ".git/a.go": "", "dir.go/file": ""})
	names := []string{"z.go", "pkg/src/b.go", ".hidden/a.go", "pkg/deep/src/c.go"}
	for i, name := range names {
		w.put(name, "")
		require.NoError(t, os.Chtimes(w.at(name), time.Time{}, time.Unix(int64(i+1), 0)))
	}
	for query, want := range map[fs.Query][]string{
		w.query(".", "*.go"):           names,
		w.query(".", "**/*.{go,rs}"):   names,
		w.query(".", "./*.go"):         {"z.go"},
		w.query("pkg", "src/*.go"):     {"pkg/src/b.go"},
		w.query("pkg", "pkg/src/*.go"): {"pkg/src/b.go"},
		w.query(".", "/*.go"):          {"z.go"},
		w.query("pkg", "!deep"):        {"pkg/src/b.go"},
		w.query("pkg", "!b.*"):         {"pkg/deep/src/c.go"},
		w.query("z.go", "*"):           {"z.go"},
		w.query("home", "*"):           {},
	} {
		found, err := w.Glob(t.Context(), w.policy, query)
		require.NoError(t, err)
		assert.Equal(t, want, found.Items, query.Glob)
	}
	for _, glob := range []string{"[a", strings.Repeat("{,}", 40), strings.Repeat("{", 3000) + strings.Repeat("}", 3000)} {
		_, err := w.Glob(t.Context(), w.policy, w.query(".", glob))
		assert.ErrorIs(t, err, fs.InvalidPattern)
	}
}
