package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	defaultTimeout = 30 * time.Second
	maxTimeout     = 10 * time.Minute
)

func timeoutOf(ms int64) time.Duration {
	return cmp.Or(time.Duration(min(max(ms, 0), maxTimeout.Milliseconds()))*time.Millisecond, defaultTimeout)
}

// listener is a guest's callback that something waits for, and so has a time limit.
type listener[P, R any] struct {
	wasm.Caller
	wire.Listener
	event string
	call  func(context.Context, P) (R, error)
}

// bindListener exposes an event. One that is filtered insists on a list of names.
func bindListener[P, R any](hook abi.Hook[wire.Listener, P, R], access wasm.Access, filtered bool, attach func(listener[P, R]) error) wasm.Binding {
	return wasm.BindHook(hook, access, func(guest wasm.Caller, spec wire.Listener, call func(context.Context, P) (R, error)) error {
		switch {
		case filtered && len(spec.Only) == 0:
			return wasm.BadMessage.Errorf(`a listener of %s must list the names that it hears in "only", or "*" for all`, hook)
		case !filtered && len(spec.Only) > 0:
			return wasm.BadMessage.Errorf(`a listener of %s cannot have "only"`, hook)
		}
		return attach(listener[P, R]{guest, spec, string(hook), call})
	})
}

func (l listener[P, R]) hears(name string) bool {
	return slices.Contains(l.Only, name) || slices.Contains(l.Only, "*")
}

func (l listener[P, R]) options() []cordis.Option {
	if l.Prepend {
		return []cordis.Option{cordis.Prepend}
	}
	return nil
}

func (l listener[P, R]) ask(ctx context.Context, payload P) (R, error) {
	return l.around(ctx, payload, nil)
}

type nextKey struct{}

// continuation is the rest of a waterfall, which only its listener may run.
type continuation struct {
	owner *cordis.Instance
	run   cordis.Next[json.RawMessage] // nil outside a waterfall
}

// around asks the guest, which may run next once. Its clock stops meanwhile.
func (l listener[P, R]) around(ctx context.Context, payload P, next cordis.Next[R]) (reply R, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := timeoutOf(l.TimeoutMs)
	deadline := time.Now().Add(limit)
	clock := time.AfterFunc(limit, func() {
		cancel(wasm.TimedOut.Errorf("plugin %s did not answer %s within %d ms", l.Module, l.event, limit.Milliseconds()))
	})
	defer clock.Stop()
	rest := continuation{owner: l.Context.Instance()}
	var used atomic.Bool
	var inner error
	if next != nil {
		rest.run = func(ctx context.Context) (json.RawMessage, error) {
			if used.Swap(true) || !clock.Stop() {
				return nil, wasm.BadMessage.Errorf("%s can be called once, before the listener's time is up", wire.Next)
			}
			defer clock.Reset(time.Until(deadline))
			var reply R
			if reply, inner = next(ctx); inner != nil {
				return nil, inner
			}
			return jsonx.Marshal(reply)
		}
	}
	reply, err = l.call(context.WithValue(ctx, nextKey{}, rest), payload)
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, wasm.TimedOut): // whatever a guest says once it is told to stop is no answer
		return *new(R), cause
	case err != nil && inner != nil && err.Error() == inner.Error(): // passed on, and errors.Is should still work
		return reply, inner
	}
	return reply, err
}

func runNext(ctx context.Context, guest wasm.Caller, _ abi.None) (json.RawMessage, error) {
	rest, _ := ctx.Value(nextKey{}).(continuation)
	if rest.run == nil || rest.owner != guest.Context.Instance() {
		return nil, wasm.BadMessage.Errorf("%s is for the listener of a waterfall", wire.Next)
	}
	return rest.run(ctx)
}

// notifier returns the function that queues a notice. Its payload is made only
// when its turn comes; of the origin, only the agent and the depth count.
func (l listener[P, R]) notifier(rs *rows) (func(origin context.Context, bytes int, payload func() P), error) {
	r, err := rs.hold(l.Context)
	return func(origin context.Context, bytes int, payload func() P) {
		a, depth := agent.From(origin), depthOf(origin)
		r.notices.add(l.Context, notice{bytes, func(ctx context.Context) {
			err := func() (err error) {
				defer cordis.Recover(&err)
				_, err = l.ask(context.WithValue(agent.With(ctx, a), depthKey{}, depth), payload())
				return err
			}()
			report(ctx, l.Caller, "listener of "+l.event, err)
		}})
	}, err
}

// bindNotice exposes an event that has no filter and takes no answer.
func bindNotice[E, P any](rs *rows, hook abi.Hook[wire.Listener, P, abi.None], grant string, event cordis.Emit[E], convert func(E) (*agent.Agent, P)) wasm.Binding {
	return bindListener(hook, wasm.Access{Grant: grant}, false, func(l listener[P, abi.None]) error {
		notify, err := l.notifier(rs)
		return cmp.Or(err, event.On(l.Context, func(e E) error {
			a, payload := convert(e)
			notify(agent.With(context.Background(), a), 0, func() P { return payload })
			return nil
		}, l.options()...))
	})
}

// report logs a failure that has no caller to go to. A guest that is paused has been reported already.
func report(ctx context.Context, guest wasm.Caller, what string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, wasm.BackingOff) {
		guest.Context.Logger().Error(fmt.Sprintf("its %s failed: %v", what, err))
	}
}
