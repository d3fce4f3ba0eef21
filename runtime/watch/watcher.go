package watch

import (
	"context"
	"maps"
	"time"

	"github.com/fsnotify/fsnotify"
)

// A process that has used inotify takes about 10 ms longer to end. So a watcher
// polls at first, and asks the system only once the run has lasted or a file has changed.
const (
	youth     = time.Second
	youthPoll = 2 * quiet
)

type watcher struct {
	system *fsnotify.Watcher // nil during its youth
	known  map[string]stamp  // what it compares with meanwhile
	err    error             // why the system cannot watch
}

func (w *watcher) arm(watched places) {
	switch {
	case w.err != nil:
	case w.system == nil:
		w.known = watched.stamps()
	default:
		w.err = watched.arm(w.system)
	}
}

// growUp ends the watcher's youth when that is due, and returns the files that have changed in it.
func (w *watcher) growUp(ctx context.Context, paths func() []string) (touched map[string]bool) {
	for range youth / youthPoll {
		if !sleep(ctx, youthPoll) {
			return nil
		}
		if !maps.Equal(w.known, locate(paths()).stamps()) {
			break
		}
	}
	watched := locate(paths())
	if w.system, w.err = fsnotify.NewWatcher(); w.err == nil {
		w.arm(watched)
	}
	touched = map[string]bool{}
	for path, now := range watched.stamps() {
		if now != w.known[path] {
			touched[path] = true
		}
	}
	return touched
}

func (w *watcher) close() {
	if w.system != nil {
		go w.system.Close() // It waits for the kernel, which nobody else needs to.
	}
}
