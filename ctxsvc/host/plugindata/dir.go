package plugindata

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	maxPathBytes = 1024
	// draftName is where a file is written before it takes its place. The lock makes one name enough.
	draftName = ".dsh-draft"

	ownFile, ownDir = 0o600, 0o700
)

// Dir is a plugin's private directory.
type Dir struct {
	Place
	usage Place // It holds an upper bound on the bytes in use, which spares each write a walk.
	quota int64
}

// DirOf returns a plugin's directory, which may hold quota bytes.
func DirOf(c *cordis.Context, plugin string, quota int64) Dir {
	return Dir{At(c, plugin, ".data"), At(c, plugin, ".usage"), quota}
}

// use runs work on the directory, which no name can lead out of.
func (d Dir) use(name string, work func(root *os.Root, name string) error) error {
	name = path.Clean(name)
	if !fs.ValidPath(name) || len(name) > maxPathBytes || strings.HasPrefix(strings.ToLower(name), draftName) {
		return fmt.Errorf("%.80q is not a relative path of at most %d bytes within the plugin's data directory",
			name, maxPathBytes)
	}
	if err := os.MkdirAll(d.Path, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	if err = work(root, name); errors.Is(err, fs.ErrNotExist) {
		return wire.NoSuchFile.Errorf("%s does not exist in the plugin's data directory", name)
	}
	return err
}

// change is use under the lock.
func (d Dir) change(ctx context.Context, name string, work func(root *os.Root, name string) error) error {
	if path.Clean(name) == "." {
		return errors.New("name a file within the plugin's data directory")
	}
	unlock, err := d.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return d.use(name, work)
}

// Open opens a file for reading.
func (d Dir) Open(name string) (file fs.File, err error) {
	err = d.use(name, func(root *os.Root, name string) (err error) {
		file, err = root.FS().Open(name)
		return err
	})
	return file, err
}

// List returns the entries of a directory, by name.
func (d Dir) List(name string) (listed []wire.DirEntry, err error) {
	err = d.use(name, func(root *os.Root, name string) error {
		entries, err := fs.ReadDir(root.FS(), name)
		for _, entry := range entries {
			if path.Join(name, entry.Name()) != draftName {
				listed = append(listed, wire.DirEntry{Name: entry.Name(), Dir: entry.IsDir()})
			}
		}
		return err
	})
	return listed, err
}

// Stat describes a file or a directory.
func (d Dir) Stat(name string) (described wire.FileInfo, err error) {
	err = d.use(name, func(root *os.Root, name string) error {
		info, err := root.Stat(name)
		if err != nil {
			return err
		}
		kind := syscall.S_IFREG
		if info.IsDir() {
			kind = syscall.S_IFDIR
		}
		described = wire.FileInfo{
			Path: name, Dir: info.IsDir(), Size: info.Size(),
			ModifiedMs: info.ModTime().UnixMilli(), Mode: kind | int(info.Mode().Perm()),
		}
		return nil
	})
	return described, err
}

// Write replaces a file atomically. One that was there keeps its permissions.
func (d Dir) Write(ctx context.Context, file wire.File) error {
	return d.change(ctx, file.Path, func(root *os.Root, name string) error {
		if err := d.makeRoom(root, name, func(int64) int64 { return int64(len(file.Data)) }); err != nil {
			return err
		}
		_ = root.Remove(draftName)   // One that a crash left would pass its permissions on.
		defer root.Remove(draftName) //nolint:errcheck // It is there only after a failure.
		if err := appendSynced(root, draftName, file); err != nil {
			return err
		}
		if old, err := root.Stat(name); err == nil {
			if err := root.Chmod(draftName, old.Mode().Perm()); err != nil {
				return err
			}
		}
		return root.Rename(draftName, name)
	})
}

// Append adds to the end of a file, and leaves it as it was if that fails.
func (d Dir) Append(ctx context.Context, file wire.File) error {
	return d.change(ctx, file.Path, func(root *os.Root, name string) error {
		if err := d.makeRoom(root, name, func(old int64) int64 { return old + int64(len(file.Data)) }); err != nil {
			return err
		}
		return appendSynced(root, name, file)
	})
}

// WriteAt writes a part of a file that exists.
func (d Dir) WriteAt(ctx context.Context, part wire.FilePart) error {
	return d.change(ctx, part.Path, func(root *os.Root, name string) error {
		file, err := root.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		end := part.Offset + int64(len(part.Data))
		if err := d.makeRoom(root, name, func(old int64) int64 { return max(old, end) }); err != nil {
			return err
		}
		if _, err := file.WriteAt(part.Data, part.Offset); err != nil {
			return err
		}
		return file.Sync()
	})
}

// MakeDir makes a directory and those that are missing above it, and says how many it made.
func (d Dir) MakeDir(ctx context.Context, name string, mode int) (made int, err error) {
	err = d.change(ctx, name, func(root *os.Root, name string) error {
		if made = countMissing(root, name); made == 0 {
			return fmt.Errorf("%s: %w", name, syscall.EEXIST)
		}
		if err := d.reserve(root, int64(made)*blockBytes); err != nil {
			return err
		}
		return root.MkdirAll(name, permissions(mode, ownDir))
	})
	return made, err
}

// Chmod sets the permissions of a file or a directory.
func (d Dir) Chmod(ctx context.Context, name string, mode int) error {
	return d.change(ctx, name, func(root *os.Root, name string) error {
		if info, err := root.Stat(name); err == nil && info.IsDir() {
			return root.Chmod(name, permissions(mode, ownDir))
		}
		return root.Chmod(name, permissions(mode, ownFile))
	})
}

// permissions keeps those of the owner, without which the directory could not be counted or removed.
func permissions(mode int, owner fs.FileMode) fs.FileMode { return fs.FileMode(mode).Perm() | owner }

// Remove removes a file, or a directory with all that it holds.
func (d Dir) Remove(ctx context.Context, name string) error {
	return d.change(ctx, name, func(root *os.Root, name string) error {
		if _, err := root.Lstat(name); err != nil {
			return err
		}
		return root.RemoveAll(name)
	})
}

func appendSynced(root *os.Root, name string, content wire.File) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, permissions(content.Mode, ownFile))
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err := file.Write(content.Data); err != nil {
		return errors.Join(err, file.Truncate(before.Size()))
	}
	return file.Sync()
}
