package fslocal

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

func (f *files) Patch(_ context.Context, policy sandbox.Policy, target fs.Target, patch fs.Patch) error {
	return f.edit(policy, target, func() error {
		flags := unix.O_WRONLY
		if patch.Append {
			flags |= unix.O_APPEND | unix.O_CREAT
		}
		file, err := openInPlace(target.Key, flags, patch.Mode)
		if err != nil {
			return err
		}
		defer file.Close()
		if patch.Append {
			_, err = file.Write(patch.Data)
		} else {
			_, err = file.WriteAt(patch.Data, patch.Offset)
		}
		if err != nil {
			return err
		}
		return file.Sync()
	})
}

func (f *files) Chmod(_ context.Context, policy sandbox.Policy, target fs.Target, mode uint32) error {
	return f.edit(policy, target, func() error {
		file, err := openInPlace(target.Key, traverse, 0) // The owner may have no right to read it.
		if err != nil {
			return err
		}
		defer file.Close()
		return chmodTraversed(file, os.FileMode(mode).Perm())
	})
}

// openInPlace opens what can be changed without effect on any other path. The policy has judged only this one.
func openInPlace(path string, flags int, mode uint32) (*os.File, error) {
	dir, name, err := descend(path, flags&unix.O_CREAT != 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// Merely opening a device or a pipe can have effects, and closing a database releases its locks.
	if stat, err := dir.stat(name); err == nil {
		if err := checkInPlace(&stat); err != nil {
			return nil, err
		}
	}
	file, err := dir.openWithMode(name, flags|unix.O_NONBLOCK, mode)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(int(file), &stat); err == nil {
		err = checkInPlace(&stat)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return os.NewFile(uintptr(file), name), nil
}

func checkInPlace(stat *unix.Stat_t) error {
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return nil
	case stat.Nlink > 1:
		return fs.HardLinked.Errorf("the file has other names")
	}
	return checkRegular(stat)
}
