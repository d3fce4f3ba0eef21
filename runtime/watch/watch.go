// Package watch says when files may have changed. It watches directories, not
// files, so it survives saves by rename and paths that do not exist yet. It
// never says what changed: callers read again and compare.
package watch

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/dsh-go/dsh/runtime/internal/links"
)

const (
	quiet = 20 * time.Millisecond // A burst of events has ended.
	// An editor that truncates before it writes leaves an empty file for a moment.
	emptyQuiet = 500 * time.Millisecond
	maxDelay   = 2 * time.Second // A steady writer cannot put off the report for ever.
	// Polling stands in when the system has no watches left to give.
	pollEvery = time.Second
	// A file that stays away this long was removed on purpose, and is not being saved.
	grace = 3 * time.Second
)

// Run calls changed once when watching has begun, and again after each burst of
// changes to a path or, for a directory, to its entries. It returns when ctx
// ends. The paths are asked for anew after each call.
func Run(ctx context.Context, paths func() []string, changed func()) {
	RunWithGrace(ctx, paths, func(Removed) { changed() })
}

// Removed is asked about a file that has been found missing or empty. It reports
// whether the file has stayed so for longer than a save takes.
type Removed func(path string) bool

// RunWithGrace is [Run] for files that must not count as removed during a save.
// When removed says no, changed should keep what it has: it is called again once
// the file is back, or has stayed away for three seconds in which nothing changed.
func RunWithGrace(ctx context.Context, paths func() []string, changed func(removed Removed)) {
	// A run that ends at once need not pay for watches.
	if !sleep(ctx, 5*quiet) {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		// Closing inotify waits for the kernel, which nobody else needs to.
		defer func() { go watcher.Close() }()
	}
	var gone map[string]bool // the files that were asked about, and whether each has stayed away
	for ctx.Err() == nil {
		var watched places
		if err == nil {
			watched = locate(paths())
			err = watched.arm(watcher)
		}
		before := gone
		gone = map[string]bool{}
		changed(func(path string) bool {
			gone[path] = before[path]
			return gone[path]
		})
		inDoubt := slices.Contains(slices.Collect(maps.Values(gone)), false)
		var expired bool
		switch {
		case err != nil && inDoubt:
			expired = sleep(ctx, grace)
		case err != nil:
			sleep(ctx, pollEvery)
		case watched.equal(locate(paths())):
			expired = awaitBurst(ctx, watcher, watched, inDoubt)
		}
		for path := range gone {
			gone[path] = gone[path] || expired
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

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

// awaitBurst returns after a burst of changes or, if limited, after the grace has expired without one.
func awaitBurst(ctx context.Context, watcher *fsnotify.Watcher, watched places, limited bool) (expired bool) {
	var settled, overdue, limit <-chan time.Time
	if limited {
		limit = time.After(grace)
	}
	touched := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-limit:
			return true
		case <-overdue:
			return false
		case <-watcher.Errors: // Events were lost.
			return false
		case <-settled:
			if !anyEmpty(touched) {
				return false
			}
			clear(touched)
			settled = time.After(emptyQuiet)
		case event := <-watcher.Events:
			if !watched.concern(event.Name) {
				continue
			}
			touched[event.Name] = true
			limit = nil
			if settled = time.After(quiet); overdue == nil {
				overdue = time.After(maxDelay)
			}
		}
	}
}

func anyEmpty(paths map[string]bool) bool {
	for path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			return true
		}
	}
	return false
}
