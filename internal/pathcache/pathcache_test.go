package pathcache_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/dsh-go/dsh/internal/pathcache"
)

func TestAgreesWithTheSystemInAnyOrder(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(
		os.MkdirAll(root+"/dir/dir", 0o700),
		os.WriteFile(root+"/dir/file", nil, 0o600),
		os.Symlink("dir", root+"/link"),
		os.Symlink("file", root+"/dir/link"),
		os.Symlink("missing", root+"/dangling"),
		os.Symlink("loop", root+"/dir/loop"),
	)
	if err != nil {
		t.Fatal(err)
	}
	names := []string{"dir", "file", "link", "dangling", "loop", "missing"}
	for seed := range uint64(50) {
		random, cache := rand.New(rand.NewPCG(seed, 0)), pathcache.New()
		for range 100 {
			path := root
			for range random.IntN(4) {
				path = filepath.Join(path, names[random.IntN(len(names))])
			}
			var got, want any
			switch random.IntN(3) {
			case 0:
				to, _ := os.Readlink(path)
				got, want = cache.Readlink(path), to
			case 1:
				_, err := os.Stat(path)
				got, want = cache.Exists(path), err == nil
			default:
				entries, _ := os.ReadDir(path)
				got, want = len(cache.ReadDir(path)), len(entries)
			}
			if got != want {
				t.Fatalf("seed %d, %s: got %v, want %v", seed, path, got, want)
			}
		}
	}
}
