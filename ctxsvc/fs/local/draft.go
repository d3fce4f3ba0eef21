package local

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// draftPattern matches the names that newDraftName gives, and hardly any other.
const draftPattern = ".dsh-??????????????????????????.tmp"

func newDraftName() string { return ".dsh-" + rand.Text() + ".tmp" }

// draft is a file's next content. Where the system allows, it has no name in the file's
// directory until it has the final one, so that a killed dsh leaves nothing there.
type draft struct {
	*os.File
	dir  handle // that holds the name
	name string // or "" while it has none
}

func newDraft(dir handle, mode uint32) (*draft, error) {
	d := &draft{dir: dir}
	fd, err := openUnnamed(dir, mode)
	if err != nil {
		removeAbandoned(dir, ".")
		d.name = newDraftName()
		if fd, err = dir.open(d.name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode); err != nil {
			return nil, err
		}
	}
	_ = unix.Flock(int(fd), unix.LOCK_EX|unix.LOCK_NB) // tells removeAbandoned that it is in use
	d.File = os.NewFile(uintptr(fd), "the new content")
	return d, nil
}

// discard closes a draft, and removes it unless it has been published.
func (d *draft) discard() {
	if d.name != "" {
		_ = unix.Unlinkat(int(d.dir), d.name, 0) // already gone after a rename
	}
	d.Close()
}

// makeRenamable gives a draft the name that it needs to replace a file: in staging, which may be
// empty, or else beside the file, since a rename cannot leave its file system.
func (d *draft) makeRenamable(staging string) error {
	if d.name != "" {
		return nil
	}
	if staging != "" && os.MkdirAll(staging, 0o700) == nil {
		removeAbandoned(d.dir, staging)
		if d.link(filepath.Join(staging, newDraftName())) == nil {
			return nil
		}
	}
	removeAbandoned(d.dir, ".")
	return d.link(newDraftName())
}

func (d *draft) link(name string) error {
	err := linkUnnamed(handle(d.Fd()), d.dir, name)
	if err == nil {
		d.name = name
	}
	return err
}

// publishNew fails with EEXIST if the name is taken.
func (d *draft) publishNew(name string) error {
	if d.name == "" {
		return linkUnnamed(handle(d.Fd()), d.dir, name)
	}
	err := renameNew(int(d.dir), d.name, name)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // NFS and some FUSE mounts
		if err = unix.Linkat(int(d.dir), d.name, int(d.dir), name, 0); err == nil {
			err = unix.Unlinkat(int(d.dir), d.name, 0)
		}
	}
	return err
}

// removeAbandoned removes the drafts that a killed dsh left at a path, which starts from parent.
func removeAbandoned(parent handle, path string) {
	listing, err := parent.list(path, path)
	if err != nil {
		return
	}
	defer listing.Close()
	dir := handle(listing.Fd())
	names, _ := listing.Readdirnames(-1) // the rest are tried at the next write
	for _, name := range names {
		if matchGlob(draftPattern, name) && isAbandoned(dir, name) {
			_ = unix.Unlinkat(int(dir), name, 0)
		}
	}
}

func isAbandoned(dir handle, name string) bool {
	stat, err := dir.stat(name)
	if err != nil || checkRegular(&stat) != nil {
		return false
	}
	if stat.Size == 0 && time.Since(time.Unix(stat.Mtim.Unix())) < time.Minute {
		return false // its writer may be about to lock it
	}
	file, err := dir.open(name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file), unix.LOCK_SH|unix.LOCK_NB) == nil
}
