// Package yamlfile keeps up with a YAML file that both people and programs edit.
package yamlfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/internal/links"
	"github.com/dsh-go/dsh/runtime/watch"
)

const (
	lockWait = 2 * time.Second
	lockPoll = 10 * time.Millisecond
)

// Config is the row config of a plugin that serves a file.
type Config struct {
	Path  string `json:"path,omitzero" doc:"the file; a relative path starts at the home"`
	Watch bool   `json:"watch,omitempty" doc:"apply outside edits while running"`
}

// File is a YAML mapping on disk. A missing file is an empty one.
type File struct {
	// Private refuses a file that the group or others have any access to.
	Private bool
	// Accept takes over each new version, one at a time, or refuses it. The
	// function that it may return is called once no lock is held.
	Accept func(*Document) (announce func(), err error)

	path     string
	mu       sync.Mutex
	accepted *Document
}

// Open reads the file and watches it as an effect of c. A later version that is
// invalid is logged and changes nothing, nor does one that is empty only during a save.
func (f *File) Open(c *cordis.Context, home string, config Config) error {
	if f.path = config.Path; !filepath.IsAbs(f.path) {
		f.path = filepath.Join(home, f.path)
	}
	if err := f.reload(nil); err != nil || !config.Watch {
		return err
	}
	return c.Go("watch "+f.path, func(ctx context.Context) {
		var reported string
		watch.RunWithGrace(ctx, func() []string { return []string{f.path} }, func(removed watch.Removed) {
			if err := f.reload(removed); err == nil {
				reported = ""
			} else if err.Error() != reported {
				reported = err.Error()
				c.Logger().Warn("an edit is ignored and the last good version stays in use", "error", err)
			}
		})
	})
}

// Path returns where the file is, or would be.
func (f *File) Path() string { return f.path }

// reload takes an empty file at its word if removed is nil.
func (f *File) reload(removed watch.Removed) error {
	announce, err := f.acceptLatest(removed)
	if announce != nil {
		announce()
	}
	return err
}

func (f *File) acceptLatest(removed watch.Removed) (announce func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	document, err := f.read()
	if err != nil || f.accepted != nil && bytes.Equal(f.accepted.source, document.source) {
		return nil, err
	}
	if removed != nil && len(document.Values) == 0 && len(f.accepted.Values) > 0 && !removed(f.path) {
		return nil, nil
	}
	if announce, err = f.Accept(document); err == nil {
		f.accepted = document
	}
	return announce, err
}

func (f *File) read() (*Document, error) {
	info, err := os.Stat(f.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := links.Check(f.path); err != nil {
			return nil, err
		}
		return Parse(f.path, nil)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", f.path)
	case f.Private && info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("%s is open to other users (mode %03o): run chmod 600 on it", f.path, info.Mode().Perm())
	}
	source, err := text.ReadFile(f.path)
	if err != nil {
		return nil, err
	}
	return Parse(f.path, source)
}

// Edit lets change alter the values of the file as it is on disk now, and saves
// them unless it fails. The result has been accepted when Edit returns.
func (f *File) Edit(change func(*Document) error) error {
	if err := f.rewrite(change); err != nil {
		return err
	}
	return f.reload(nil)
}

func (f *File) rewrite(change func(*Document) error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	if err := lock(f.path + ".lock"); err != nil {
		return err
	}
	defer os.Remove(f.path + ".lock")
	document, err := f.read()
	if err != nil {
		return err
	}
	if err := change(document); err != nil {
		return err
	}
	source, err := document.render()
	if err == nil && len(source) > text.MaxFileBytes {
		err = fmt.Errorf("it would pass the limit of %d MiB", text.MaxFileBytes>>20)
	}
	if err != nil {
		return fmt.Errorf("%s is left as it was: %w", f.path, err)
	}
	return replace(f.path, source)
}

// replace is renameio.WriteFile, except that it does not inherit the old mode.
func replace(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // A link into someone's dotfiles stays a link.
	}
	beside := renameio.WithTempDir(filepath.Dir(path))
	pending, err := renameio.NewPendingFile(path, beside, renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := pending.Write(content); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// lock creates path exclusively. DeepSeek Harness may share the home, so the lock
// is the file's existence and not flock, which would leave the file behind.
func lock(path string) error {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(lockPoll) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		switch {
		case err == nil:
			return file.Close()
		case !errors.Is(err, fs.ErrExist):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("another writer holds %s: try again, or remove it if no other dsh is running", path)
		}
	}
}
