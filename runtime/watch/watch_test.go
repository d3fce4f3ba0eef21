package watch_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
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

func TestAFileThatIsEmptyForAMomentIsNotReported(t *testing.T) {
	file, seen := filepath.Join(t.TempDir(), "file"), make(chan string, 100)
	require.NoError(t, os.WriteFile(file, []byte("0"), 0o600))
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		watch.Run(t.Context(), func() []string { return []string{file} }, func() {
			data, _ := os.ReadFile(file)
			seen <- string(data)
		})
	})
	require.Equal(t, "0", <-seen)
	for attempt := 1; ; attempt++ {
		truncated, content, sawEmpty := time.Now(), strconv.Itoa(attempt), false
		require.NoError(t, os.Truncate(file, 0))
		time.Sleep(100 * time.Millisecond) // the editor's pause, and five times what ends a burst
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		pause := time.Since(truncated)
		for got := <-seen; got != content; got = <-seen {
			sawEmpty = sawEmpty || got == ""
		}
		if pause < 400*time.Millisecond { // a busy machine can make it longer than a moment
			require.False(t, sawEmpty)
			return
		}
	}
}

func TestAnEarlyChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	file, seen := filepath.Join(t.TempDir(), "file"), make(chan string, 100)
	save := func(content string) {
		require.NoError(t, os.WriteFile(file+".tmp", []byte(content), 0o600))
		require.NoError(t, os.Chtimes(file+".tmp", time.Time{}, time.Unix(1, 0)))
		require.NoError(t, os.Rename(file+".tmp", file))
	}
	save("a")
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		watch.Run(t.Context(), func() []string { return []string{file} }, func() {
			data, _ := os.ReadFile(file)
			seen <- string(data)
		})
	})
	require.Equal(t, "a", <-seen)
	save("b")
	require.Equal(t, "b", <-seen)
}
