package wasm

import (
	"context"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// tenure is the time for which a row is active with the same grants.
type tenure struct {
	row    *cordis.Context
	grants []string

	mu     sync.Mutex
	c      *cordis.Context // It is nil until something needs it.
	effect *cordis.Effect
	ended  bool
}

// Tenure returns the context for what a method starts on the strength of the grants. It
// outlives the call and swaps, and is undone when the row's grants change or the row stops.
func (c Caller) Tenure() (_ *cordis.Context, err error) {
	t := c.tenure
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return nil, Denied.Errorf("the plugin's grants have changed since this call began")
	}
	if t.effect == nil {
		t.effect, err = t.row.Effect("granted", func(c *cordis.Context) error {
			t.c = c
			return nil
		})
	}
	return t.c, err
}

// renewed returns t if it holds for the row and the grants, and otherwise the one to follow it.
func (t *tenure) renewed(row *cordis.Context, grants []string) *tenure {
	if t != nil && t.row == row && slices.Equal(t.grants, grants) {
		return t
	}
	return &tenure{row: row, grants: grants}
}

// giveWayTo ends t, unless it is next.
func (t *tenure) giveWayTo(next *tenure) *tenure {
	if t == nil || t == next {
		return next
	}
	t.mu.Lock()
	t.ended = true
	effect := t.effect
	t.mu.Unlock()
	if effect != nil {
		effect.Dispose()
	}
	return next
}

type replacedKey struct{}

// OnReplaced returns the context for a call to a guest that does not end by itself, and would keep a
// replaced instance running. If that instance stops taking new calls meanwhile, replaced is called,
// perhaps more than once. It must not block.
func OnReplaced(ctx context.Context, replaced func()) context.Context {
	return context.WithValue(ctx, replacedKey{}, replaced)
}

// takeReplaced returns what [OnReplaced] was given, or nil, and keeps it from the calls nested in this one.
func takeReplaced(ctx context.Context) (_ context.Context, replaced func()) {
	if replaced, _ = ctx.Value(replacedKey{}).(func()); replaced != nil {
		ctx = context.WithValue(ctx, replacedKey{}, nil)
	}
	return ctx, replaced
}
