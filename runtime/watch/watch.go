// Package watch says when files may have changed. It watches directories, not
// files, so it survives saves by rename and paths that do not exist yet. It
// never says what changed: callers read again and compare.
package watch

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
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
// changes to a path or, for a directory, to its entries. It may also call when nothing
// has changed. It returns when ctx ends. The paths are asked for anew after each call.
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
	// A run that ends at once need not look again.
	if !sleep(ctx, 5*quiet) {
		return
	}
	var w watcher
	defer w.close()
	var gone map[string]bool // the files that were asked about, and whether each has stayed away
	for ctx.Err() == nil {
		watched := locate(paths())
		w.arm(watched)
		before := gone
		gone = map[string]bool{}
		changed(func(path string) bool {
			gone[path] = before[path]
			return gone[path]
		})
		inDoubt := slices.Contains(slices.Collect(maps.Values(gone)), false)
		var expired bool
		switch {
		case w.err != nil && inDoubt:
			expired = sleep(ctx, grace)
		case w.err != nil:
			sleep(ctx, pollEvery)
		case !watched.equal(locate(paths())):
		case w.system != nil:
			expired = awaitBurst(ctx, w.system, watched, nil, inDoubt)
		default:
			if touched := w.growUp(ctx, paths); touched != nil && w.err == nil {
				awaitBurst(ctx, w.system, locate(paths()), touched, false)
			}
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

// awaitBurst returns after a burst of changes or, if limited, after the grace has expired without one.
// Unless touched is nil, the burst has begun with those files.
func awaitBurst(
	ctx context.Context, watcher *fsnotify.Watcher, watched places, touched map[string]bool, limited bool,
) (expired bool) {
	var settled, overdue, limit <-chan time.Time
	if limited {
		limit = time.After(grace)
	}
	if touched == nil {
		touched = map[string]bool{}
	} else {
		settled = time.After(quiet)
	}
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
