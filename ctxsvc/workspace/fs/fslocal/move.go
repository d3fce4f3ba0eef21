package fslocal

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/draft"
)

var _ fs.Mover = (*files)(nil)

func (f *files) Rename(_ context.Context, policy sandbox.Policy, from, to fs.Target) error {
	if err := cmp.Or(fs.CheckEdit(policy, from), fs.CheckEdit(policy, to)); err != nil {
		return err
	}
	fromDir, fromName, err := descend(from.Key, false)
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, toName, err := descend(to.Key, true)
	if err != nil {
		return err
	}
	defer toDir.Close()
	return unix.Renameat(int(fromDir), fromName, int(toDir), toName)
}

func (f *files) Create(_ context.Context, policy sandbox.Policy, file fs.Target, content []byte, mode uint32) error {
	if err := fs.CheckEdit(policy, file); err != nil {
		return err
	}
	dir, name, err := descend(file.Key, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	next, err := draft.New(int(dir), mode)
	if err != nil {
		return err
	}
	defer next.Discard()
	_, err = next.Write(content)
	if err := errors.Join(err, next.Sync()); err != nil {
		return err
	}
	return next.PublishNew(name)
}

func (f *files) MakeDir(_ context.Context, policy sandbox.Policy, dir fs.Target, mode uint32) (made int, err error) {
	err = f.edit(policy, dir, func() (err error) {
		made, err = makeDirs(dir.Key, mode)
		return err
	})
	return made, err
}

func makeDirs(path string, mode uint32) (made int, _ error) {
	parent, name, err := descend(path, false)
	if errors.Is(err, unix.ENOENT) {
		// The owner must be able to make the next one, and another program may be making the same.
		if made, err = makeDirs(filepath.Dir(path), mode|0o700); err == nil || errors.Is(err, unix.EEXIST) {
			parent, name, err = descend(path, false)
		}
	}
	if err != nil {
		return made, err
	}
	defer parent.Close()
	if err := unix.Mkdirat(int(parent), name, mode); err != nil {
		return made, err
	}
	return made + 1, nil
}
