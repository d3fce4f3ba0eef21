package fslocal

import (
	"errors"
	"io"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/draft"
)

func (*files) Describe(policy sandbox.Policy, path string) (fs.Item, error) {
	dir, name, err := newReader(policy).openParent(fs.Target{Key: path, Path: path})
	if errors.Is(err, fs.NotFound) || errors.Is(err, fs.NotDirectory) {
		return fs.Item{Path: path}, nil
	} else if err != nil {
		return fs.Item{}, err
	}
	defer dir.Close()
	item, err := describe(dir, name, path)
	return item, failure(path, err)
}

func (*files) ReadEach(policy sandbox.Policy, paths []string, use func(int, io.Reader, error) error) error {
	r := newReader(policy)
	for start, end := 0, 0; start < len(paths); start = end {
		parent := filepath.Dir(paths[start])
		for end < len(paths) && filepath.Dir(paths[end]) == parent {
			end++
		}
		offset := func(i int, content io.Reader, err error) error { return use(start+i, content, err) }
		if err := r.readSiblings(paths[start:end], offset); err != nil {
			return err
		}
	}
	return nil
}

// readSiblings opens the directory that the files share only once.
func (r reader) readSiblings(paths []string, use func(int, io.Reader, error) error) error {
	dir, _, unreachable := descend(paths[0], false)
	if unreachable == nil {
		defer dir.Close()
	}
	read := func(i int, path string) error {
		if unreachable != nil {
			return use(i, nil, failure(path, unreachable))
		}
		if !r.policy.CanRead(path) {
			return use(i, nil, fs.HiddenError(r.policy))
		}
		file, _, err := r.openListed(dir, path)
		if err != nil {
			return use(i, nil, failure(path, err))
		}
		defer file.Close()
		return use(i, file, nil)
	}
	for i, path := range paths {
		if err := read(i, path); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) Put(policy sandbox.Policy, was, wanted fs.Item, content []byte) error {
	return f.edit(policy, fs.Target{Key: was.Path, Path: was.Path}, func() error {
		dir, name, err := descend(was.Path, wanted.Kind != fs.Absent)
		if err != nil {
			return err
		}
		defer dir.Close()
		if now, err := describe(dir, name, was.Path); err != nil || now != was {
			return fs.StaleError()
		}
		if was.Kind != fs.Absent && was.Kind != wanted.Kind {
			if err := dir.remove(name); err != nil {
				return err
			}
		}
		switch wanted.Kind {
		case fs.File:
			return f.putFile(dir, name, wanted.Permissions, content)
		case fs.Link:
			return draft.Symlink(wanted.Target, int(dir), name)
		case fs.Directory:
			return putDirectory(dir, name, wanted.Permissions)
		default:
			return nil
		}
	})
}

func (f *files) putFile(dir handle, name string, permissions uint32, content []byte) error {
	d, err := draft.New(int(dir), 0o600)
	if err != nil {
		return err
	}
	defer d.Discard()
	if _, err := d.Write(content); err != nil {
		return err
	}
	if err := unix.Fchmod(int(d.Fd()), permissions); err != nil {
		return err
	}
	old, err := dir.stat(name)
	if err != nil {
		return d.PublishNew(name)
	}
	keepOwner(d, &old)
	if err := d.MakeRenamable(f.staging); err != nil {
		return err
	}
	return d.Publish(name)
}

func putDirectory(parent handle, name string, permissions uint32) error {
	if err := unix.Mkdirat(int(parent), name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	dir, err := parent.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Fchmod(int(dir), permissions)
}
