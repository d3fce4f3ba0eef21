package local

import (
	"context"
	"errors"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// walk visits the files of a tree on every core and gathers what is found in them.
type walk[T any] struct {
	reader
	fs.Query
	ignoring bool // pass over hidden and ignored entries
	// newVisitor is called once for each goroutine.
	newVisitor func() func(context.Context, entry) ([]T, error)

	size    atomic.Int64 // of the results so far
	mu      sync.Mutex
	changed sync.Cond
	stack   []entry // last in, first out, which keeps few directories open
	busy    int
	found   fs.Found[T]
}

// directory stays open until all of its entries have been visited.
type directory struct {
	file    *os.File
	handle  handle
	ignores *ignores
	pending atomic.Int64
}

func (d *directory) release() {
	if d.pending.Add(-1) == 0 {
		d.file.Close()
	}
}

type entry struct {
	parent     *directory
	name, path string
	isDir      bool
}

func (w *walk[T]) run(ctx context.Context) (fs.Found[T], error) {
	root, err := w.openDir(w.Root)
	if err != nil {
		return w.found, err
	}
	var inherited *ignores
	if w.ignoring {
		inherited = w.ignoresAbove(w.Root.Key)
	}
	if w.stack, err = w.expand(root, inherited); err != nil {
		return w.found, failure(w.Root.Path, err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w.changed.L = &w.mu
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() { w.work(ctx, stop) })
	}
	workers.Wait()
	slices.Sort(w.found.Skipped)
	return w.found, context.Cause(ctx)
}

// work goes on after the walk is stopped, to close what is on the stack.
func (w *walk[T]) work(ctx context.Context, stop context.CancelCauseFunc) {
	visit := w.newVisitor()
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.stack) > 0 || w.busy > 0 {
		if len(w.stack) == 0 {
			w.changed.Wait()
			continue
		}
		e := w.stack[len(w.stack)-1]
		w.stack, w.busy = w.stack[:len(w.stack)-1], w.busy+1
		w.mu.Unlock()
		children, items, err := w.take(ctx, e, visit)
		w.mu.Lock()
		w.stack, w.found.Items, w.busy = append(w.stack, children...), append(w.found.Items, items...), w.busy-1
		switch {
		case errors.Is(err, fs.SearchOverflow):
			stop(err)
		case err == nil, errors.Is(err, unix.ENOENT), errors.Is(err, errBinary), errors.Is(err, fs.SandboxDenied):
		default:
			w.found.Skipped = append(w.found.Skipped, w.label(e.path)+": "+err.Error())
		}
		w.changed.Broadcast()
	}
}

func (w *walk[T]) take(ctx context.Context, e entry, visit func(context.Context, entry) ([]T, error)) (children []entry, items []T, err error) {
	defer cordis.Recover(&err)
	defer e.parent.release()
	switch {
	case ctx.Err() != nil:
	case e.isDir:
		var file *os.File
		if file, err = e.parent.handle.list(e.name, e.path); err == nil {
			children, err = w.expand(file, e.parent.ignores)
		}
	default:
		items, err = visit(ctx, e)
	}
	return children, items, err
}

// expand takes over an open directory and returns the entries to visit.
func (w *walk[T]) expand(file *os.File, inherited *ignores) ([]entry, error) {
	dir := &directory{file: file, handle: handle(file.Fd())}
	dir.pending.Store(1)
	defer dir.release()
	listed, err := file.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	prefix := withSlash(file.Name())
	if w.ignoring {
		dir.ignores = w.ignoresOf(prefix, inherited, func(name string) bool {
			return slices.ContainsFunc(listed, func(e os.DirEntry) bool { return e.Name() == name })
		})
	}
	entries := make([]entry, 0, len(listed))
	for _, l := range listed {
		if e := (entry{dir, l.Name(), prefix + l.Name(), l.IsDir()}); (e.isDir || l.Type().IsRegular()) && w.wants(e) {
			entries = append(entries, e)
		}
	}
	dir.pending.Add(int64(len(entries)))
	return entries, nil
}

func (w *walk[T]) wants(e entry) bool {
	switch e.name {
	case ".git", ".svn", ".hg", ".bzr", ".jj", ".sl":
		return false
	}
	if glob, inverted := strings.CutPrefix(w.Glob, "!"); glob != "" && (!e.isDir || w.ignoring || inverted) {
		if selected := w.selects(glob, e); selected || !e.isDir {
			return selected != inverted && w.policy.CanRead(e.path)
		}
	}
	return w.policy.CanRead(e.path) && (!w.ignoring || !e.parent.ignores.hide(e))
}

func (w *walk[T]) selects(glob string, e entry) bool {
	if !strings.Contains(glob, "/") {
		return matchGlob(glob, e.name)
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	return matchGlob(glob, w.below(e.path)) || w.Label != "" && matchGlob(glob, w.label(e.path))
}

func matchGlob(glob, name string) bool { return doublestar.MatchUnvalidated(glob, name) }

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

func (w *walk[T]) below(file string) string {
	return strings.TrimPrefix(file[len(w.Root.Key):], "/")
}

func (w *walk[T]) label(file string) string { return path.Join(w.Label, w.below(file)) }

// charge counts a result of n bytes against the limit.
func (w *walk[T]) charge(n int) error {
	const overhead = 32
	if w.size.Add(int64(n+overhead)) > int64(w.MaxBytes) {
		return fs.SearchOverflow.Errorf("the results exceed %d bytes: narrow the pattern or the path", w.MaxBytes)
	}
	return nil
}
