// Package draft replaces files whole, so that a killed dsh leaves neither half a file nor a stray one.
package draft

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// namePattern matches the names that newName gives, and hardly any other.
const namePattern = ".dsh-??????????????????????????.tmp"

func newName() string { return ".dsh-" + rand.Text() + ".tmp" }

// File is a file's next content. Where the system allows, it has no name in the file's
// directory until it has the final one, so that a killed dsh leaves nothing there.
type File struct {
	*os.File
	dir  int    // that holds the name
	name string // or "" while it has none
}

// New begins a draft in a directory, whose descriptor must stay open until [File.Discard].
func New(dir int, mode uint32) (*File, error) {
	d := &File{dir: dir}
	fd, err := openUnnamed(dir, mode)
	if err != nil {
		removeAbandoned(dir, ".")
		d.name = newName()
		if fd, err = open(dir, d.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
			return nil, err
		}
	}
	_ = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) // The lock tells removeAbandoned that the draft is in use.
	d.File = os.NewFile(uintptr(fd), "the new content")
	return d, nil
}

// Discard closes a draft, and removes it unless it has been published.
func (d *File) Discard() {
	if d.name != "" {
		_ = unix.Unlinkat(d.dir, d.name, 0) // After a rename it is already gone.
	}
	d.Close()
}

// MakeRenamable gives a draft the name that it needs to replace a file: in staging, which may be
// empty, or else beside the file, since a rename cannot leave its file system.
func (d *File) MakeRenamable(staging string) error {
	if d.name != "" {
		return nil
	}
	if staging != "" && os.MkdirAll(staging, 0o700) == nil {
		removeAbandoned(d.dir, staging)
		if d.link(filepath.Join(staging, newName())) == nil {
			return nil
		}
	}
	removeAbandoned(d.dir, ".")
	return d.link(newName())
}

func (d *File) link(name string) error {
	err := linkUnnamed(int(d.Fd()), d.dir, name)
	if err == nil {
		d.name = name
	}
	return err
}

// Publish renames a draft, after [File.MakeRenamable], over whatever has the name.
func (d *File) Publish(name string) error { return unix.Renameat(d.dir, d.name, d.dir, name) }

// Replace is [File.MakeRenamable] and [File.Publish] for one of many files, so it looks for no abandoned draft.
func (d *File) Replace(name string) error {
	if d.name == "" {
		if err := d.link(newName()); err != nil {
			return err
		}
	}
	return d.Publish(name)
}

// PublishNew fails with EEXIST if the name is taken.
func (d *File) PublishNew(name string) error {
	if d.name == "" {
		return linkUnnamed(int(d.Fd()), d.dir, name)
	}
	err := renameNew(d.dir, d.name, name)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // NFS and some FUSE mounts
		if err = unix.Linkat(d.dir, d.name, d.dir, name, 0); err == nil {
			err = unix.Unlinkat(d.dir, d.name, 0)
		}
	}
	return err
}

// Symlink puts a link in the place of whatever has the name in a directory, in one step.
func Symlink(target string, dir int, name string) error {
	temporary := newName()
	if err := unix.Symlinkat(target, dir, temporary); err != nil {
		return err
	}
	if err := unix.Renameat(dir, temporary, dir, name); err != nil {
		return errors.Join(err, unix.Unlinkat(dir, temporary, 0))
	}
	return nil
}

// removeAbandoned removes the drafts that a killed dsh left at a path, which starts from parent.
func removeAbandoned(parent int, path string) {
	dir, err := open(parent, path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return
	}
	listing := os.NewFile(uintptr(dir), path)
	defer listing.Close()
	names, _ := listing.Readdirnames(-1) // The rest are tried at the next write.
	for _, name := range names {
		if isDraft, _ := filepath.Match(namePattern, name); isDraft && isAbandoned(dir, name) {
			_ = unix.Unlinkat(dir, name, 0)
		}
	}
}

func isAbandoned(dir int, name string) bool {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	if stat.Size == 0 && time.Since(time.Unix(stat.Mtim.Unix())) < time.Minute {
		return false // its writer may be about to lock it
	}
	file, err := open(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(file)
	return unix.Flock(file, unix.LOCK_SH|unix.LOCK_NB) == nil
}

func open(dir int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}
