package fslocal

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// handle is an open file. Unlike an os.File it never waits for data to arrive.
type handle int

func (h handle) Close() error { return unix.Close(int(h)) }

func (h handle) Read(p []byte) (n int, err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		n, err = unix.Read(int(h), p)
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
}

// open opens an entry of a directory, unless it is a link.
func (h handle) open(name string, flags int) (handle, error) { return h.openWithMode(name, flags, 0) }

func (h handle) openWithMode(name string, flags int, mode uint32) (handle, error) {
	for {
		fd, err := unix.Openat(int(h), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NOCTTY, mode)
		if !errors.Is(err, unix.EINTR) {
			return handle(fd), err
		}
	}
}

func (h handle) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(int(h), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// remove removes a file, a link or an empty directory.
func (h handle) remove(name string) error {
	stat, err := h.stat(name)
	if err != nil {
		return err
	}
	flags := 0
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		flags = unix.AT_REMOVEDIR
	}
	return unix.Unlinkat(int(h), name, flags)
}

// list opens a subdirectory for listing.
func (h handle) list(name, path string) (*os.File, error) {
	dir, err := h.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(dir), path), nil
}

// descend opens the directory that holds a path without links, making it if asked.
func descend(path string, create bool) (dir handle, name string, err error) {
	dir, err = handle(unix.AT_FDCWD).open("/", traverse|unix.O_DIRECTORY)
	name = path[1:]
	for err == nil {
		step, rest, more := strings.Cut(name, "/")
		if !more {
			break
		}
		parent := dir
		if dir, err = parent.open(step, traverse|unix.O_DIRECTORY); create && errors.Is(err, unix.ENOENT) {
			if err = unix.Mkdirat(int(parent), step, 0o777); err == nil || errors.Is(err, unix.EEXIST) {
				dir, err = parent.open(step, traverse|unix.O_DIRECTORY)
			}
		}
		parent.Close()
		name = rest
	}
	if name == "" {
		name = "."
	}
	return dir, name, err
}

// reader opens what a policy lets an agent read.
type reader struct {
	policy sandbox.Policy
	hidden []hiddenTree
}

// hiddenTree tells the files under a hidden path when they are reached by another.
type hiddenTree struct {
	name   string
	inodes func() map[inode]bool
}

type inode struct{ device, number int64 }

func inodeOf(stat *unix.Stat_t) inode { return inode{int64(stat.Dev), int64(stat.Ino)} }

func newReader(policy sandbox.Policy) reader {
	r := reader{policy: policy}
	if !policy.Confined() {
		return r
	}
	for _, root := range policy.Hidden {
		inodes := sync.OnceValue(func() map[inode]bool { return inodesUnder(root) })
		r.hidden = append(r.hidden, hiddenTree{strings.ToLower(filepath.Base(root)), inodes})
	}
	return r
}

func inodesUnder(root string) map[inode]bool {
	inodes := map[inode]bool{}
	_ = filepath.WalkDir(root, func(path string, _ os.DirEntry, _ error) error {
		if stat, err := handle(unix.AT_FDCWD).stat(path); err == nil {
			inodes[inodeOf(&stat)] = true
		}
		return nil
	})
	return inodes
}

// isHidden catches a hard link to a hidden file, and a second mount of a directory
// above one. The latter keeps the hidden path's last name, so few files cost a walk.
func (r reader) isHidden(path string, stat *unix.Stat_t) bool {
	if sandbox.Within(path, r.policy.Readable...) {
		return false
	}
	path = strings.ToLower(path) // Some file systems ignore case.
	return slices.ContainsFunc(r.hidden, func(tree hiddenTree) bool {
		return (stat.Nlink > 1 || strings.Contains(path, tree.name)) && tree.inodes()[inodeOf(stat)]
	})
}

// isOwnDatabase matches what must not be opened in any mode: closing it again would
// release the locks that SQLite holds on it for this process.
func (r reader) isOwnDatabase(dir handle, path string) bool {
	if !sandbox.Within(path, r.policy.Hidden...) {
		return false
	}
	_, err := dir.stat(strings.TrimSuffix(filepath.Base(path), "-shm") + "-shm") // An open database has one.
	return err == nil
}

func (r reader) openParent(target fs.Target) (dir handle, name string, err error) {
	if !r.policy.CanRead(target.Key) || !r.policy.CanRead(target.Path) {
		return -1, "", failure(target.Path, fs.HiddenError(r.policy))
	}
	dir, name, err = descend(target.Key, false)
	return dir, name, failure(target.Path, err)
}

func (r reader) openDir(target fs.Target) (*os.File, error) {
	parent, name, err := r.openParent(target)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	dir, err := parent.list(name, target.Key)
	return dir, failure(target.Path, err)
}

// openNamed is openListed for an entry of unknown kind. Merely opening a device or
// a pipe can have effects, so it looks first.
func (r reader) openNamed(dir handle, path string) (handle, unix.Stat_t, error) {
	stat, err := dir.stat(filepath.Base(path))
	if err == nil {
		err = checkRegular(&stat)
	}
	if err != nil {
		return -1, stat, err
	}
	return r.openListed(dir, path)
}

// openListed opens the regular file at path, which is in dir, and checks what it got.
func (r reader) openListed(dir handle, path string) (file handle, stat unix.Stat_t, err error) {
	if r.isOwnDatabase(dir, path) {
		return -1, stat, fs.NotText.Errorf("%w: a database of dsh's own", errBinary)
	}
	if file, err = dir.open(filepath.Base(path), unix.O_RDONLY|unix.O_NONBLOCK); err != nil {
		return -1, stat, err
	}
	if err = unix.Fstat(int(file), &stat); err == nil {
		err = checkRegular(&stat)
	}
	if err == nil && r.isHidden(path, &stat) {
		err = fs.HiddenError(r.policy)
	}
	if err != nil {
		file.Close()
	}
	return file, stat, err
}

func checkRegular(stat *unix.Stat_t) error {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return nil
	case unix.S_IFDIR:
		return fs.NotRegularFile.Errorf("not a regular file but a directory")
	}
	return fs.NotRegularFile.Errorf("not a regular file but a device, pipe or socket")
}
