package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/dsh-go/dsh/runtime/internal/links"
)

// places are where some paths lead, and the links that decide that.
type places struct{ targets, links []string }

func locate(paths []string) (p places) {
	for _, path := range paths {
		target, onTheWay := links.Trace(path)
		p.targets = append(p.targets, target)
		p.links = append(p.links, onTheWay...)
	}
	return p
}

func (p places) equal(other places) bool {
	return slices.Equal(p.targets, other.targets) && slices.Equal(p.links, other.links)
}

// arm watches each target that is a directory, and the nearest existing
// directory above each target and link.
func (p places) arm(watcher *fsnotify.Watcher) error {
	for _, path := range slices.Concat(p.targets, p.links) {
		for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
			err := watcher.Add(dir)
			if err == nil {
				break
			}
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) || dir == filepath.Dir(dir) {
				return err
			}
		}
	}
	for _, target := range p.targets {
		if info, err := os.Stat(target); err == nil && info.IsDir() {
			if err := watcher.Add(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// concern reports whether path is a target or link, on the way to one, or an entry of a target.
func (p places) concern(path string) bool {
	leadsTo := func(place string) bool {
		below, err := filepath.Rel(path, place)
		return err == nil && filepath.IsLocal(below)
	}
	return slices.Contains(p.targets, filepath.Dir(path)) ||
		slices.ContainsFunc(p.targets, leadsTo) || slices.ContainsFunc(p.links, leadsTo)
}

// stamp is what a change to a file usually alters.
type stamp struct{ size, modified int64 }

// stamps describes the targets that exist, and their entries.
func (p places) stamps() map[string]stamp {
	stamps := map[string]stamp{}
	note := func(path string) (isDir bool) {
		info, err := os.Stat(path)
		if err == nil {
			stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
		return err == nil && info.IsDir()
	}
	for _, target := range p.targets {
		if note(target) {
			entries, _ := os.ReadDir(target)
			for _, entry := range entries {
				note(filepath.Join(target, entry.Name()))
			}
		}
	}
	return stamps
}
