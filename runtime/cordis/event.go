package cordis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// An event is a constant of one of the five types in this file, which fixes its
// mode and payload. A dispatch through a scoped context reaches the unscoped
// listeners and those of that scope and its ancestors, in registration order. It
// works on a snapshot, so a listener may be called just after it was removed.

// Option changes how a listener is registered.
type Option int

// The listener options.
const (
	Prepend Option = iota // run before the listeners registered so far
	Once                  // remove the listener before its first call
	Global                // hear every scope, whatever the context's own
)

type listener[F any] struct {
	fn    F
	owner *Instance
	once  *atomic.Pointer[Effect]
	spent atomic.Bool
}

// claim reports whether the listener should be called.
func (l *listener[F]) claim() bool {
	if l.once == nil {
		return true
	}
	if l.spent.Swap(true) {
		return false
	}
	if effect := l.once.Load(); effect != nil {
		effect.Dispose()
	}
	return true
}

func listen[F any](c *Context, event string, fn F, options []Option) error {
	found, _ := c.tree().topics.LoadOrStore(event, new(Registry[*listener[F]]))
	topic, ok := found.(*Registry[*listener[F]])
	if !ok {
		return fmt.Errorf("event %q is declared elsewhere with another mode or payload", event)
	}
	l := &listener[F]{fn: fn, owner: c.Instance()}
	if slices.Contains(options, Once) {
		l.once = new(atomic.Pointer[Effect])
	}
	if slices.Contains(options, Global) {
		c = c.In(nil)
	}
	effect, err := topic.add(c, "listener "+event, "", l, slices.Contains(options, Prepend))
	if err == nil && l.once != nil {
		if l.once.Store(effect); l.spent.Load() {
			effect.Dispose()
		}
	}
	return err
}

func listeners[F any](c *Context, event string) []*entry[*listener[F]] {
	found, ok := c.tree().topics.Load(event)
	if !ok {
		return nil
	}
	entries, layered := found.(*Registry[*listener[F]]).chain(c.scope)
	if layered {
		slices.SortFunc(entries, func(a, b *entry[*listener[F]]) int { return cmp.Compare(a.order, b.order) })
	}
	return entries
}

// Emit is an event whose listeners run in order and return no result.
type Emit[P any] string

// On adds a listener as an effect of c.
func (e Emit[P]) On(c *Context, fn func(P) error, options ...Option) error {
	return listen(c, string(e), fn, options)
}

// Heard reports whether a dispatch through c would reach any listener.
func (e Emit[P]) Heard(c *Context) bool { return len(listeners[func(P) error](c, string(e))) > 0 }

// Emit stops at the first listener that fails and returns its error.
func (e Emit[P]) Emit(c *Context, payload P) (err error) {
	defer Recover(&err)
	for _, l := range listeners[func(P) error](c, string(e)) {
		if l.value.claim() {
			if err := l.value.fn(payload); err != nil {
				return err
			}
		}
	}
	return nil
}

// Notify calls every listener and logs their failures.
func (e Emit[P]) Notify(c *Context, payload P) {
	for _, l := range listeners[func(P) error](c, string(e)) {
		if l.value.claim() {
			if err := attempt(func() error { return l.value.fn(payload) }); err != nil {
				l.value.owner.report("listener "+string(e), err)
			}
		}
	}
}

// Parallel is an event whose listeners all run at once.
type Parallel[P any] string

// On adds a listener as an effect of c.
func (e Parallel[P]) On(c *Context, fn func(context.Context, P) error, options ...Option) error {
	return listen(c, string(e), fn, options)
}

// Run waits for every listener and joins their errors.
func (e Parallel[P]) Run(ctx context.Context, c *Context, payload P) error {
	all := listeners[func(context.Context, P) error](c, string(e))
	errs := make([]error, len(all))
	var running sync.WaitGroup
	for i, l := range all {
		if l.value.claim() {
			running.Go(func() { errs[i] = attempt(func() error { return l.value.fn(ctx, payload) }) })
		}
	}
	running.Wait()
	return errors.Join(errs...)
}

// Serial is an event whose listeners are asked in order until one answers. They
// may block.
type Serial[P, R any] string

// On adds a listener as an effect of c. A nil result passes the question on.
func (e Serial[P, R]) On(c *Context, fn func(context.Context, P) (*R, error), options ...Option) error {
	return listen(c, string(e), fn, options)
}

// Run returns the first answer or error, or nil if no listener answers.
func (e Serial[P, R]) Run(ctx context.Context, c *Context, payload P) (*R, error) {
	return firstAnswer(c, string(e), func(fn func(context.Context, P) (*R, error)) (*R, error) { return fn(ctx, payload) })
}

// Bail is [Serial] for listeners that answer at once and so cannot be cancelled.
type Bail[P, R any] string

// On adds a listener as an effect of c. A nil result passes the question on.
func (e Bail[P, R]) On(c *Context, fn func(P) (*R, error), options ...Option) error {
	return listen(c, string(e), fn, options)
}

// Run returns the first answer or error, or nil if no listener answers.
func (e Bail[P, R]) Run(c *Context, payload P) (*R, error) {
	return firstAnswer(c, string(e), func(fn func(P) (*R, error)) (*R, error) { return fn(payload) })
}

func firstAnswer[F, R any](c *Context, event string, ask func(F) (*R, error)) (answer *R, err error) {
	defer Recover(&err)
	for _, l := range listeners[F](c, event) {
		if l.value.claim() {
			if answer, err = ask(l.value.fn); answer != nil || err != nil {
				break
			}
		}
	}
	return answer, err
}

// Waterfall is an event whose listeners wrap one another around a default, the
// first outermost.
type Waterfall[P, R any] string

// Next runs the remaining listeners of a waterfall and then its default.
type Next[R any] = func(context.Context) (R, error)

// On adds a listener as an effect of c. One that only observes calls next once;
// one that returns without calling it takes the decision.
func (e Waterfall[P, R]) On(c *Context, fn func(context.Context, P, Next[R]) (R, error), options ...Option) error {
	return listen(c, string(e), fn, options)
}

// Run returns what the outermost listener returns.
func (e Waterfall[P, R]) Run(ctx context.Context, c *Context, payload P, fallback Next[R]) (R, error) {
	entries := listeners[func(context.Context, P, Next[R]) (R, error)](c, string(e))
	return (&descent[P, R]{entries, payload, fallback}).from(ctx, 0)
}

// descent is one dispatch of a waterfall. Sharing it keeps each listener's next small.
type descent[P, R any] struct {
	entries  []*entry[*listener[func(context.Context, P, Next[R]) (R, error)]]
	payload  P
	fallback Next[R]
}

func (d *descent[P, R]) from(ctx context.Context, first int) (_ R, err error) {
	defer Recover(&err)
	for i, l := range d.entries[first:] {
		if l.value.claim() {
			inner := first + i + 1
			return l.value.fn(ctx, d.payload, func(ctx context.Context) (R, error) { return d.from(ctx, inner) })
		}
	}
	return d.fallback(ctx)
}
