// Package watch says when files may have changed. It watches directories, not
// files, so it survives saves by rename and paths that do not exist yet. It
// never says what changed: callers read again and compare.
package watch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	quiet = 20 * time.Millisecond // a burst of events has ended
	// An editor that truncates before it writes leaves an empty file for a moment.
	emptyQuiet = 500 * time.Millisecond
	maxDelay   = 2 * time.Second // a steady writer cannot put off the report for ever
	// Polling stands in when the system has no watches left to give.
	pollEvery = time.Second
)

// Run calls changed once when watching has begun, and again after each burst of
// changes to a path or, for a directory, to its entries. It returns when ctx
// ends. The paths are asked for anew after each call.
func Run(ctx context.Context, paths func() []string, changed func()) {
	// A run that ends at once need not pay for watches.
	if !sleep(ctx, 5*quiet) {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		// Closing inotify waits for the kernel, which nobody else needs to.
		defer func() { go watcher.Close() }()
	}
	for {
		var targets []string
		if err == nil {
			targets = withLinkTargets(paths())
			err = arm(watcher, targets)
		}
		changed()
		if err != nil {
			if !sleep(ctx, pollEvery) {
				return
			}
		} else if slices.Equal(targets, withLinkTargets(paths())) && !awaitBurst(ctx, watcher, targets) {
			return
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

func withLinkTargets(paths []string) []string {
	targets := slices.Clone(paths)
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			targets = append(targets, target)
		}
	}
	return targets
}

// arm watches each target that is a directory, and the nearest existing
// directory above each target.
func arm(watcher *fsnotify.Watcher, targets []string) error {
	for _, target := range targets {
		for dir := filepath.Dir(target); ; dir = filepath.Dir(dir) {
			err := watcher.Add(dir)
			if err == nil {
				break
			}
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) || dir == filepath.Dir(dir) {
				return err
			}
		}
		if info, err := os.Stat(target); err == nil && info.IsDir() {
			if err := watcher.Add(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func awaitBurst(ctx context.Context, watcher *fsnotify.Watcher, targets []string) bool {
	var settled, overdue <-chan time.Time
	touched := map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-overdue:
			return true
		case <-watcher.Errors: // events were lost
			return true
		case <-settled:
			if !anyEmpty(touched) {
				return true
			}
			clear(touched)
			settled = time.After(emptyQuiet)
		case event := <-watcher.Events:
			if !slices.ContainsFunc(targets, func(target string) bool { return concerns(event.Name, target) }) {
				continue
			}
			touched[event.Name] = true
			if settled = time.After(quiet); overdue == nil {
				overdue = time.After(maxDelay)
			}
		}
	}
}

// concerns reports whether path is the target, an entry of it, or on the way to it.
func concerns(path, target string) bool {
	below, err := filepath.Rel(path, target)
	return filepath.Dir(path) == target || err == nil && filepath.IsLocal(below)
}

func anyEmpty(paths map[string]bool) bool {
	for path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			return true
		}
	}
	return false
}
