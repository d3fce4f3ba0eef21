package fslocal

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/draft"
)

func (f *files) Update(ctx context.Context, policy sandbox.Policy, target fs.Target,
	guard fs.Guard, change fs.Change) (version fs.Version, err error) {
	err = f.edit(policy, target, func() (err error) {
		version, err = f.update(ctx, newReader(policy), target.Key, guard, change)
		return err
	})
	return version, err
}

func (f *files) Remove(ctx context.Context, policy sandbox.Policy, target fs.Target) error {
	return f.edit(policy, target, func() error {
		if ctx.Err() != nil {
			return fs.Aborted.Errorf("cancelled before anything was removed")
		}
		dir, name, err := descend(target.Key, false)
		if err != nil {
			return err
		}
		defer dir.Close()
		return dir.remove(name)
	})
}

// edit runs work if the policy lets it change the target, and while no other call does.
func (f *files) edit(policy sandbox.Policy, target fs.Target, work func() error) error {
	if err := fs.CheckEdit(policy, target); err != nil {
		return err
	}
	if !policy.Confined() {
		// Otherwise the guard of a running job would undo an approved change.
		defer policy.Watch().End()
	}
	lock := &f.locks[crc32.ChecksumIEEE([]byte(target.Key))%uint32(len(f.locks))]
	lock.Lock()
	defer lock.Unlock()
	return failure(target.Path, work())
}

func (f *files) update(ctx context.Context, r reader, path string,
	guard fs.Guard, change fs.Change) (fs.Version, error) {
	var old io.Reader
	var stat unix.Stat_t
	dir, name, err := descend(path, false)
	if err == nil {
		defer dir.Close()
		var file handle
		if file, stat, err = r.openNamed(dir, path); err == nil {
			defer file.Close()
			lockOutOtherProcesses(file)
			old = file
		}
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return "", err
	}
	var version fs.Version
	if old != nil {
		version = infoOf(&stat).Version
	}
	if err := guard.Check(version); err != nil {
		return "", err
	}
	content, err := change(old, stat.Size)
	switch {
	case err != nil:
		return "", err
	case ctx.Err() != nil:
		return "", fs.Aborted.Errorf("cancelled before anything was written")
	case old != nil:
		return f.replace(dir, name, content, &stat)
	}
	made, name, err := descend(path, true)
	if err != nil {
		return "", err
	}
	defer made.Close()
	return f.replace(made, name, content, nil)
}

// lockOutOtherProcesses keeps another dsh from publishing between our last check
// and our rename. Some other program may hold the lock for good, so it gives up.
func lockOutOtherProcesses(file handle) {
	for range 100 {
		if err := unix.Flock(int(file), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// replace puts content in the place of old, which is nil for a new file.
func (f *files) replace(dir handle, name, content string, old *unix.Stat_t) (fs.Version, error) {
	mode := uint32(0o666)
	if old != nil {
		mode = 0o600
	}
	d, err := draft.New(int(dir), mode)
	if err != nil {
		return "", err
	}
	defer d.Discard()
	if _, err := d.WriteString(content); err != nil {
		return "", err
	}
	if old != nil {
		keepOwner(d, old)
		permissions := uint32(old.Mode) & 0o7777 //nolint:unconvert // It is narrower on macOS.
		if err := unix.Fchmod(int(d.Fd()), permissions); err != nil {
			return "", err
		}
	}
	if err := d.Sync(); err != nil {
		return "", err
	}
	if err := f.publish(d, dir, name, old); err != nil {
		return "", err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(d.Fd()), &stat)
	return infoOf(&stat).Version, err
}

func (f *files) publish(d *draft.File, dir handle, name string, old *unix.Stat_t) error {
	if old == nil {
		err := d.PublishNew(name)
		if errors.Is(err, unix.EEXIST) {
			return fs.ExistsError()
		}
		return err
	}
	if err := d.MakeRenamable(f.staging); err != nil {
		return err
	}
	if now, err := dir.stat(name); err != nil || infoOf(&now) != infoOf(old) {
		return fs.StaleError()
	}
	return d.Publish(name)
}

func keepOwner(d *draft.File, old *unix.Stat_t) {
	if d.Chown(int(old.Uid), int(old.Gid)) != nil { // Only root can keep another's ownership.
		_ = d.Chown(-1, int(old.Gid))
	}
}
