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
	terms
	call func(context.Context, P) (R, error)
}

// terms says who listens to what, and how.
type terms struct {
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
func bindListener[P, R any](hook abi.Hook[wire.Listener, P, R], access wasm.Access, filter filtering, attach func(listener[P, R]) error) wasm.Binding {
	return wasm.BindHook(hook, access, func(guest wasm.Caller, spec wire.Listener, call func(context.Context, P) (R, error)) error {
		l := listener[P, R]{terms{guest, spec, string(hook)}, call}
		if err := l.check(filter); err != nil {
			return err
		}
		return attach(l)
	})
}

func (t terms) check(filter filtering) error {
	switch {
	case filter == hearsNamed && len(t.Only) == 0:
		return wasm.BadMessage.Errorf(`a listener of %s must list the names that it hears in "only", or "*" for all`, t.event)
	case filter == hearsAll && len(t.Only) > 0:
		return wasm.BadMessage.Errorf(`a listener of %s cannot have "only"`, t.event)
	}
	return nil
}

func (t terms) hears(name string) bool {
	return slices.Contains(t.Only, name) || slices.Contains(t.Only, "*")
}

func (t terms) options() []cordis.Option {
	if t.Prepend {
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
	if err := l.timed(ctx, rest, func(ctx context.Context) (err error) { reply, err = l.call(ctx, payload); return err }); err != nil {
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
func (t terms) timed(ctx context.Context, next cordis.Next[any], ask func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := timeoutOf(t.TimeoutMs)
	deadline := time.Now().Add(limit)
	clock := time.AfterFunc(limit, func() {
		cancel(wasm.TimedOut.Errorf("plugin %s did not answer %s within %d ms", t.Module, t.event, limit.Milliseconds()))
	})
	defer clock.Stop()
	rest := continuation{owner: t.Context.Instance()}
	var used atomic.Bool
	var nextErr error
	if next != nil {
		rest.run = func(ctx context.Context) (json.RawMessage, error) {
			if used.Swap(true) || !clock.Stop() {
				return nil, wasm.BadMessage.Errorf("%s can be called once, before the listener's time is up", wire.Next)
			}
			defer clock.Reset(time.Until(deadline)) // what is left now
			var reply any
			if reply, nextErr = next(ctx); nextErr != nil {
				return nil, nextErr
			}
			return jsonx.Marshal(reply)
		}
	}
	err := ask(context.WithValue(ctx, nextKey{}, rest))
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, wasm.TimedOut): // whatever a guest says once it is told to stop is no answer
		return cause
	case err != nil && nextErr != nil && err.Error() == nextErr.Error(): // passed on, and errors.Is should still work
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
