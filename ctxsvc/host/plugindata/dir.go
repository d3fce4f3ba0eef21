package plugindata

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	// blockBytes is the least that an entry takes of the quota, so that empty files are not free.
	blockBytes   = 4096
	maxPathBytes = 1024
	// draftName is where a file is written before it takes its place. The lock makes one name enough.
	draftName = ".dsh-draft"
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

// Write replaces a file atomically.
func (d Dir) Write(ctx context.Context, name string, data []byte) error {
	return d.change(ctx, name, func(root *os.Root, name string) error {
		if err := d.makeRoom(root, name, func(int64) int64 { return int64(len(data)) }); err != nil {
			return err
		}
		defer root.Remove(draftName) //nolint:errcheck // It is there only after a failure.
		if err := writeSynced(root, draftName, os.O_TRUNC, data); err != nil {
			return err
		}
		return root.Rename(draftName, name)
	})
}

// Append adds to the end of a file, and leaves it as it was if that fails.
func (d Dir) Append(ctx context.Context, name string, data []byte) error {
	return d.change(ctx, name, func(root *os.Root, name string) error {
		if err := d.makeRoom(root, name, func(old int64) int64 { return old + int64(len(data)) }); err != nil {
			return err
		}
		return writeSynced(root, name, os.O_APPEND, data)
	})
}

// Remove removes a file, or a directory with all that it holds.
func (d Dir) Remove(ctx context.Context, name string) error {
	return d.change(ctx, name, func(root *os.Root, name string) error {
		if _, err := root.Lstat(name); err != nil {
			return err
		}
		return root.RemoveAll(name)
	})
}

func writeSynced(root *os.Root, name string, flag int, data []byte) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return errors.Join(err, file.Truncate(before.Size()))
	}
	return file.Sync()
}

func footprint(size int64) int64 { return max((size+blockBytes-1)/blockBytes, 1) * blockBytes }

// makeRoom counts a file's new size against the quota, and makes the directories above it.
func (d Dir) makeRoom(root *os.Root, name string, resize func(old int64) int64) error {
	growth := footprint(resize(0))
	if old, err := root.Stat(name); err == nil && old.IsDir() {
		return fmt.Errorf("%s is a directory", name)
	} else if err == nil {
		growth = footprint(resize(old.Size())) - footprint(old.Size())
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, err := root.Stat(dir); err == nil {
			break
		}
		growth += blockBytes
	}
	if err := d.reserve(root, growth); err != nil {
		return err
	}
	return root.MkdirAll(path.Dir(name), 0o700)
}

// reserve raises the bound before the write, and nothing lowers it but a new count, so a crash cannot hide bytes.
func (d Dir) reserve(root *os.Root, growth int64) error {
	if growth <= 0 {
		return nil
	}
	used, err := Read[int64](d.usage)
	if err != nil || used <= 0 || used+growth > d.quota {
		if used, err = count(root); err != nil {
			return err
		}
	}
	if used+growth > d.quota {
		return wire.OverLimit.Errorf("the plugin's data would pass its quota of %d MiB (the grant data:%[1]d), "+
			"and is left as it was", d.quota>>20)
	}
	return d.usage.write(used + growth)
}

func count(root *os.Root) (used int64, _ error) {
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || name == draftName {
			return err
		}
		info, err := entry.Info()
		if err == nil && entry.IsDir() {
			used += blockBytes
		} else if err == nil {
			used += footprint(info.Size())
		}
		return err
	})
	return used, err
}
