package bridge

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/draft"
)

// openParent opens the directory that holds a place on this machine. Unlike [os.Root] it follows
// no link, so one that is swapped in after the checks cannot lead to a guarded file.
func (at place) openParent(create bool) (dir int, err error) {
	if err := fs.CheckEdit(at.policy, at.target); err != nil {
		return -1, err
	}
	const flags = traverse | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	dir, err = unix.Open("/", flags, 0)
	for step := range strings.FieldsFuncSeq(filepath.Dir(at.target.Key), func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		if create {
			_ = unix.Mkdirat(parent, step, 0o777) // Opening it tells whether it is there.
		}
		dir, err = unix.Openat(parent, step, flags, 0)
		unix.Close(parent)
	}
	return dir, err
}

// create writes a new file that has its mode from the start. [os.ErrExist] leaves the file to an ordinary write.
func (at place) create(ctx context.Context, file wire.File) error {
	if _, err := at.files.Stat(ctx, at.target.Key); err == nil {
		return os.ErrExist
	}
	const usualUmask = 0o022
	mode := uint32(file.Mode) & uint32(os.ModePerm)
	if at.isRemote && mode|usualUmask == 0o666 {
		return os.ErrExist // That is the mode of an ordinary write.
	} else if at.isRemote {
		return wire.NotLocal.Errorf("%s is on another machine, where a plugin cannot choose a file's mode", file.Path)
	}
	dir, err := at.openParent(true)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	d, err := draft.New(dir, mode)
	if err != nil {
		return err
	}
	defer d.Discard()
	_, err = d.Write(file.Data)
	if err := errors.Join(err, d.Sync()); err != nil {
		return err
	}
	return d.PublishNew(filepath.Base(at.target.Key))
}

// moveTo renames a place on this machine.
func (at place) moveTo(to place) error {
	fromDir, err := at.openParent(false)
	if err != nil {
		return err
	}
	defer unix.Close(fromDir)
	toDir, err := to.openParent(true)
	if err != nil {
		return err
	}
	defer unix.Close(toDir)
	return unix.Renameat(fromDir, filepath.Base(at.target.Key), toDir, filepath.Base(to.target.Key))
}
