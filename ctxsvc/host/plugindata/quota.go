package plugindata

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// blockBytes is the least that an entry takes of the quota, so that empty files are not free.
const blockBytes = 4096

func footprint(size int64) int64 { return max((size+blockBytes-1)/blockBytes, 1) * blockBytes }

// makeRoom counts a file's new size against the quota, and makes the directories above it.
func (d Dir) makeRoom(root *os.Root, name string, resize func(old int64) int64) error {
	growth := footprint(resize(0))
	if old, err := root.Stat(name); err == nil && old.IsDir() {
		return fmt.Errorf("%s %w", name, syscall.EISDIR)
	} else if err == nil {
		growth = footprint(resize(old.Size())) - footprint(old.Size())
	}
	growth += int64(countMissing(root, path.Dir(name))) * blockBytes
	if err := d.reserve(root, growth); err != nil {
		return err
	}
	return root.MkdirAll(path.Dir(name), ownDir)
}

// countMissing counts the directories that must be made for one to exist.
func countMissing(root *os.Root, dir string) (missing int) {
	for ; dir != "."; dir = path.Dir(dir) {
		if _, err := root.Stat(dir); err == nil {
			break
		}
		missing++
	}
	return missing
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
