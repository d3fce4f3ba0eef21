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
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/internal/draft"
)

// name is one of the several that a file has.
type name struct {
	dir, base string
	file      inode
	links     uint64
	size      int64
}

type inode struct{ device, number uint64 }

// Breaker breaks the links that leave some projects. Those within them stay, since pnpm keeps a local
// package in step with its source by them. It looks through the projects once, so it is for one occasion.
type Breaker struct {
	Projects []string

	outside map[inode]uint64 // It counts the names that each file has elsewhere.
}

func (b *Breaker) leaves(file inode) bool {
	if b.outside == nil {
		b.outside = map[inode]uint64{}
		for _, project := range b.Projects {
			holdsIt := func(other string) bool { return strings.HasPrefix(project, other+"/") }
			if !slices.ContainsFunc(b.Projects, holdsIt) {
				walk(project, b.count)
			}
		}
	}
	elsewhere, counted := b.outside[file]
	return elsewhere > 0 || !counted
}

func (b *Breaker) count(n name) {
	if _, counted := b.outside[n.file]; !counted {
		b.outside[n.file] = n.links
	}
	b.outside[n.file]--
}

// Break replaces by a copy each file beneath root that has a name outside the projects.
func (b *Breaker) Break(root string) error {
	var found []name
	walk(root, func(n name) { found = append(found, n) })
	var size uint64
	byDir := map[string][]string{}
	for _, n := range found {
		if b.leaves(n.file) {
			byDir[n.dir], size = append(byDir[n.dir], n.base), size+uint64(n.size)
		}
	}
	var disk unix.Statfs_t
	if unix.Statfs(root, &disk) == nil && size > disk.Bavail*uint64(disk.Bsize)/2 {
		return fmt.Errorf("copies of its files would take %d MiB, over half of the free space", size>>20)
	}
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for dir, names := range byDir {
		group.Go(func() error { return replaceAll(dir, names) })
	}
	return group.Wait()
}

// walk visits the names of the files that have several. It follows no symbolic link.
func walk(dir string, visit func(name)) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var stat unix.Stat_t
		if path := filepath.Join(dir, entry.Name()); entry.IsDir() {
			walk(path, visit)
		} else if entry.Type().IsRegular() && unix.Lstat(path, &stat) == nil && stat.Nlink > 1 {
			//nolint:unconvert // They are narrower on some systems.
			visit(name{dir, entry.Name(), inode{uint64(stat.Dev), stat.Ino}, uint64(stat.Nlink), stat.Size})
		}
	}
}

// replaceAll works through one open directory, so a command that swaps a link in meanwhile
// cannot have a hidden file copied to where it can read it.
func replaceAll(path string, names []string) error {
	dir, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessGone(path, err)
	}
	defer unix.Close(dir)
	for _, base := range names {
		if err := unlessGone(filepath.Join(path, base), replace(dir, base)); err != nil {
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
	err = unix.Futimes(int(own.Fd()), []unix.Timeval{modified, modified})
	if err := errors.Join(err, own.Chmod(fs.FileMode(stat.Mode).Perm())); err != nil {
		return err
	}
	return own.Replace(name)
}
