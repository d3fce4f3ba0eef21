package cluster

import (
	"context"
	"sync"
)

// batcher runs one command at a time, for all who have asked since the last one began. A connection
// to a remote costs much more than one more ref on it.
type batcher[T any] struct {
	run func(items []T) error

	running sync.Mutex
	mu      sync.Mutex
	waiting []request[T]
}

type request[T any] struct {
	items []T
	done  chan error
}

// do returns once the items have been run, or ctx has ended.
func (b *batcher[T]) do(ctx context.Context, items ...T) error {
	done := make(chan error, 1)
	b.mu.Lock()
	b.waiting = append(b.waiting, request[T]{items, done})
	b.mu.Unlock()
	go b.flush()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// flush returns once all that has been asked for has been run.
func (b *batcher[T]) flush() {
	b.running.Lock()
	defer b.running.Unlock()
	b.mu.Lock()
	requests := b.waiting
	b.waiting = nil
	b.mu.Unlock()
	var all []T
	for _, r := range requests {
		all = append(all, r.items...)
	}
	together := len(requests) > 1 && b.run(all) == nil
	for _, r := range requests {
		if together {
			r.done <- nil
		} else { // One bad item must not fail the others.
			r.done <- b.run(r.items)
		}
	}
}
