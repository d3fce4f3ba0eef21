package fslocal

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// visitor returns what it finds in a file. It serves one goroutine.
type visitor[T any] func(context.Context, entry) ([]T, error)

// walk is what the goroutines of a search share.
type walk[T any] struct {
	*search
	stop context.CancelCauseFunc

	mu      sync.Mutex
	changed sync.Cond
	stack   []entry // Taking the newest first keeps few directories open.
	busy    int
	found   fs.Found[T]
}

// walkTree visits the files of a search on every core, and gathers what is found in no order.
func walkTree[T any](ctx context.Context, s *search, newVisitor func() visitor[T]) (fs.Found[T], error) {
	entries, err := s.begin(ctx)
	if err != nil {
		return fs.Found[T]{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &walk[T]{search: s, stop: stop, stack: entries}
	w.changed.L = &w.mu
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			visit := newVisitor()
			// This goes on after the walk is stopped, to close what is on the stack.
			for e, ok := w.take(); ok; e, ok = w.take() {
				children, items, err := w.process(ctx, e, visit)
				w.report(e, children, items, err)
			}
		})
	}
	workers.Wait()
	slices.Sort(w.found.Skipped)
	w.found.Ignored = s.ignored.Load()
	return w.found, context.Cause(ctx)
}

// take waits for an entry, unless none can come any more.
func (w *walk[T]) take() (e entry, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.stack) == 0 {
		if w.busy == 0 {
			return e, false
		}
		w.changed.Wait()
	}
	last := len(w.stack) - 1
	e, w.stack = w.stack[last], w.stack[:last]
	w.busy++
	return e, true
}

func (w *walk[T]) process(ctx context.Context, e entry, visit visitor[T]) (children []entry, items []T, err error) {
	defer cordis.Recover(&err)
	defer e.parent.release()
	switch {
	case ctx.Err() != nil:
	case e.isDir:
		children, err = w.enter(ctx, e)
	default:
		items, err = visit(ctx, e)
	}
	return children, items, err
}

func (w *walk[T]) report(e entry, children []entry, items []T, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stack = append(w.stack, children...)
	w.found.Items = append(w.found.Items, items...)
	w.busy--
	switch {
	case err == nil, errors.Is(err, unix.ENOENT), errors.Is(err, errBinary), errors.Is(err, fs.SandboxDenied):
	case errors.Is(err, fs.SearchOverflow):
		w.stop(err)
	default:
		w.found.Skipped = append(w.found.Skipped, w.label(e.path)+": "+err.Error())
	}
	w.changed.Broadcast()
}
