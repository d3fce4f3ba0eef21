package cordis

import "context"

// An event is a constant of one of the five types in this file, which fixes its
// mode and payload. A dispatch through a scoped context reaches the unscoped
// listeners and those of that scope and its ancestors, in registration order. It
// works on a snapshot, so a listener may be called just after it was removed.

// Option changes how a listener is registered.
type Option int

// The listener options.
const (
	Prepend Option = iota // It runs before the listeners registered so far.
	Once                  // It is removed before its first call.
	Global                // It hears every scope, whatever the context's own.
)

// Emit is an event whose listeners run in order and return no result.
type Emit[P any] string

// On adds a listener as an effect of c.
func (e Emit[P]) On(c *Context, fn func(P) error, options ...Option) error {
	return c.listen(string(e), fn, options)
}

// Heard reports whether a dispatch through c would reach any listener.
func (e Emit[P]) Heard(c *Context) bool { return len(c.audience(string(e))) > 0 }

// Emit stops at the first listener that fails and returns its error.
func (e Emit[P]) Emit(c *Context, payload P) error {
	return c.audience(string(e)).askInTurn(func(fn any) (bool, error) { return false, fn.(func(P) error)(payload) })
}

// Notify calls every listener and logs their failures.
func (e Emit[P]) Notify(c *Context, payload P) {
	c.audience(string(e)).tellInTurn(func(fn any) error { return fn.(func(P) error)(payload) })
}

// Parallel is an event whose listeners all run at once.
type Parallel[P any] string

// On adds a listener as an effect of c.
func (e Parallel[P]) On(c *Context, fn func(context.Context, P) error, options ...Option) error {
	return c.listen(string(e), fn, options)
}

// Run waits for every listener and joins their errors.
func (e Parallel[P]) Run(ctx context.Context, c *Context, payload P) error {
	return c.audience(string(e)).tellAtOnce(func(fn any) error {
		return fn.(func(context.Context, P) error)(ctx, payload)
	})
}

// Serial is an event whose listeners are asked in order until one answers. They
// may block.
type Serial[P, R any] string

// On adds a listener as an effect of c. A nil result passes the question on.
func (e Serial[P, R]) On(c *Context, fn func(context.Context, P) (*R, error), options ...Option) error {
	return c.listen(string(e), fn, options)
}

// Run returns the first answer or error, or nil if no listener answers.
func (e Serial[P, R]) Run(ctx context.Context, c *Context, payload P) (answer *R, _ error) {
	err := c.audience(string(e)).askInTurn(func(fn any) (_ bool, err error) {
		answer, err = fn.(func(context.Context, P) (*R, error))(ctx, payload)
		return answer != nil, err
	})
	return answer, err
}

// Bail is [Serial] for listeners that answer at once and so cannot be cancelled.
type Bail[P, R any] string

// On adds a listener as an effect of c. A nil result passes the question on.
func (e Bail[P, R]) On(c *Context, fn func(P) (*R, error), options ...Option) error {
	return c.listen(string(e), fn, options)
}

// Run returns the first answer or error, or nil if no listener answers.
func (e Bail[P, R]) Run(c *Context, payload P) (answer *R, _ error) {
	err := c.audience(string(e)).askInTurn(func(fn any) (_ bool, err error) {
		answer, err = fn.(func(P) (*R, error))(payload)
		return answer != nil, err
	})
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
	return c.listen(string(e), fn, options)
}

// Run returns what the outermost listener returns.
func (e Waterfall[P, R]) Run(ctx context.Context, c *Context, payload P, fallback Next[R]) (R, error) {
	return (&descent[P, R]{payload, fallback}).through(ctx, c.audience(string(e)))
}

// descent is one dispatch of a waterfall. Sharing it keeps each listener's next small.
type descent[P, R any] struct {
	payload  P
	fallback Next[R]
}

func (d *descent[P, R]) through(ctx context.Context, listeners audience) (_ R, err error) {
	defer Recover(&err)
	outer, inner := listeners.next()
	if outer == nil {
		return d.fallback(ctx)
	}
	wrap := outer.fn.(func(context.Context, P, Next[R]) (R, error))
	return wrap(ctx, d.payload, func(ctx context.Context) (R, error) { return d.through(ctx, inner) })
}
