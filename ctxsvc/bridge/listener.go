package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// listener is a guest's callback that something waits for, and so has a time limit.
type listener[P, R any] struct {
	subscription
	call func(context.Context, P) (R, error)
}

// subscription says who listens to what, and how.
type subscription struct {
	wasm.Caller
	wire.Listener
	event string
}

// filtering says whether an event's listeners list the names that they hear.
type filtering bool

const (
	hearsAll   filtering = false
	hearsNamed filtering = true
)

// bindListener exposes an event.
func bindListener[P, R any](
	hook abi.Hook[wire.Listener, P, R], filter filtering, attach func(listener[P, R]) error,
) wasm.Binding {
	register := func(guest wasm.Caller, spec wire.Listener, call func(context.Context, P) (R, error)) error {
		l := listener[P, R]{subscription{guest, spec, string(hook)}, call}
		if err := l.check(filter); err != nil {
			return err
		}
		return attach(l)
	}
	return bindHook(hook, register)
}

func (s subscription) check(filter filtering) error {
	switch {
	case filter == hearsNamed && len(s.Only) == 0:
		const message = `a listener of %s must list the names that it hears in "only", or "*" for all`
		return wasm.BadMessage.Errorf(message, s.event)
	case filter == hearsAll && len(s.Only) > 0:
		return wasm.BadMessage.Errorf(`a listener of %s cannot have "only"`, s.event)
	}
	return nil
}

func (s subscription) hears(name string) bool {
	return slices.Contains(s.Only, name) || slices.Contains(s.Only, "*")
}

func (s subscription) options() []cordis.Option {
	if s.Prepend {
		return []cordis.Option{cordis.Prepend}
	}
	return nil
}

func (l listener[P, R]) ask(ctx context.Context, payload P) (R, error) {
	return l.around(ctx, payload, nil)
}

// around asks the guest, which may run next once.
func (l listener[P, R]) around(ctx context.Context, payload P, next cordis.Next[R]) (none R, _ error) {
	var rest cordis.Next[any]
	if next != nil {
		rest = func(ctx context.Context) (any, error) { return next(ctx) }
	}
	var reply R
	ask := func(ctx context.Context) (err error) {
		reply, err = l.call(ctx, payload)
		return err
	}
	if err := l.timed(ctx, rest, ask); err != nil {
		return none, err
	}
	return reply, nil
}

type nextKey struct{}

// continuation is the rest of a waterfall, which only its listener may run.
type continuation struct {
	owner *cordis.Instance
	run   cordis.Next[json.RawMessage] // nil outside a waterfall
}

// timed runs ask against the listener's clock, which stops while the guest runs next.
func (s subscription) timed(ctx context.Context, next cordis.Next[any], ask func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := timeoutOf(s.TimeoutMs)
	deadline := time.Now().Add(limit)
	clock := time.AfterFunc(limit, func() {
		const message = "plugin %s did not answer %s within %d ms"
		cancel(wasm.TimedOut.Errorf(message, s.Module, s.event, limit.Milliseconds()))
	})
	defer clock.Stop()
	rest := continuation{owner: s.Context.Instance()}
	var used atomic.Bool
	var nextErr error
	if next != nil {
		rest.run = func(ctx context.Context) (json.RawMessage, error) {
			if used.Swap(true) || !clock.Stop() {
				return nil, wasm.BadMessage.Errorf("%s can be called once, before the listener's time is up", wire.Next)
			}
			defer clock.Reset(time.Until(deadline)) // The clock goes on with the time that is left now.
			var reply any
			if reply, nextErr = next(ctx); nextErr != nil {
				return nil, nextErr
			}
			return jsonx.Marshal(reply)
		}
	}
	err := ask(context.WithValue(ctx, nextKey{}, rest))
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, wasm.TimedOut): // Whatever a guest says once it is told to stop is no answer.
		return cause
	case err != nil && nextErr != nil && err.Error() == nextErr.Error():
		// The guest passed the error on, so errors.Is should still work on it.
		return nextErr
	}
	return err
}

func runNext(ctx context.Context, guest wasm.Caller, _ abi.None) (json.RawMessage, error) {
	rest, _ := ctx.Value(nextKey{}).(continuation)
	if rest.run == nil || rest.owner != guest.Context.Instance() {
		return nil, wasm.BadMessage.Errorf("%s is for the listener of a waterfall", wire.Next)
	}
	return rest.run(ctx)
}
