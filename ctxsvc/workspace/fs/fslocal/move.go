package fslocal

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/draft"
)

var _ fs.Mover = (*files)(nil)

func (f *files) Rename(policy sandbox.Policy, from, to fs.Target) error {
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

func (f *files) Create(policy sandbox.Policy, file fs.Target, content []byte, mode uint32) error {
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
