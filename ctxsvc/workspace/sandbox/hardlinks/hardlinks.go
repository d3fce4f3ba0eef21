// Package hardlinks gives a project its own copies of the files that it shares with a cache.
//
// pnpm, Bun, uv and conda install by hard link, and git clones a local repository so. No back end
// can tell one name of a file from another, so a write in the project would change the original.
package hardlinks

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/internal/draft"
)

// shared is the files of one directory that have another name too.
type shared struct {
	dir   string
	names []string
	size  int64
}

// Break replaces each file beneath root that has several names by a copy.
func Break(root string) error {
	found := find(root)
	var size int64
	for _, files := range found {
		size += files.size
	}
	var disk unix.Statfs_t
	if unix.Statfs(root, &disk) == nil && uint64(size) > disk.Bavail*uint64(disk.Bsize)/2 {
		return fmt.Errorf("copies of its files would take %d MiB, over half of the free space", size>>20)
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, files := range found {
		group.Go(files.replaceAll)
	}
	return group.Wait()
}

// find follows no symbolic link.
func find(dir string) (found []shared) {
	entries, _ := os.ReadDir(dir)
	own := shared{dir: dir}
	for _, entry := range entries {
		var stat unix.Stat_t
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			found = append(found, find(path)...)
		} else if entry.Type().IsRegular() && unix.Lstat(path, &stat) == nil && stat.Nlink > 1 {
			own.names, own.size = append(own.names, entry.Name()), own.size+stat.Size
		}
	}
	if len(own.names) > 0 {
		found = append(found, own)
	}
	return found
}

// replaceAll works through one open directory, so a command that swaps a link in meanwhile
// cannot have a hidden file copied to where it can read it.
func (s shared) replaceAll() error {
	dir, err := unix.Open(s.dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessGone(s.dir, err)
	}
	defer unix.Close(dir)
	for _, name := range s.names {
		if err := unlessGone(filepath.Join(s.dir, name), replace(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func unlessGone(path string, err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("copying %s: %w", path, err)
}

func replace(dir int, name string) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	original := os.NewFile(uintptr(fd), name)
	defer original.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return err
	}
	own, err := draft.New(dir, 0o600)
	if err != nil {
		return err
	}
	defer own.Discard()
	if _, err := io.Copy(own.File, original); err != nil {
		return err
	}
	_ = own.Chown(int(stat.Uid), int(stat.Gid)) // Only root can keep another's ownership.
	// Python's bytecode and build tools go by a file's time.
	modified := unix.NsecToTimeval(stat.Mtim.Nano())
	err = errors.Join(own.Chmod(fs.FileMode(stat.Mode).Perm()), unix.Futimes(int(own.Fd()), []unix.Timeval{modified, modified}))
	if err != nil {
		return err
	}
	return own.Replace(name)
}
