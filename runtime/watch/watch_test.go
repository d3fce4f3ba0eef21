package watch_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/watch"
)

func TestEveryWayOfSaving(t *testing.T) {
	dir := t.TempDir()
	file, elsewhere := filepath.Join(dir, "not", "yet", "file"), filepath.Join(t.TempDir(), "target")
	seen := make(chan string, 100)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		watch.Run(ctx, func() []string { return []string{file} }, func() {
			data, _ := os.ReadFile(file)
			seen <- string(data)
		})
	})
	expect := func(want string, err error) {
		t.Helper()
		require.NoError(t, err)
		for got := "?"; got != want; {
			select {
			case got = <-seen:
			case <-time.After(time.Minute):
				t.Fatalf("never saw %q", want)
			}
		}
	}
	write := func(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }
	expect("", nil)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	expect("created", write(file, "created"))
	for _, content := range []string{"renamed", "again", "and again"} {
		require.NoError(t, write(file+".tmp", content))
		expect(content, os.Rename(file+".tmp", file))
	}
	expect("", os.RemoveAll(filepath.Join(dir, "not")))
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(t, write(elsewhere, "linked"))
	expect("linked", os.Symlink(elsewhere, file))
	expect("through the link", write(elsewhere, "through the link"))
}
