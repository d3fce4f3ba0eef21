// Package bridge is the whole of the host API that the agent services offer to
// WASM guests. A guest acts only for the agent whose call it is serving.
//
// Each file binds one family of the descriptors in package wire to its service:
// it converts the data, and checks whatever grant depends on the request.
// listener.go and notices.go say how guests hear events.
package bridge

//go:generate go run ../../internal/apigen
//go:generate go test ../../apps/launcher -run TestAPIReference -update

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxDepth       = 16 // stops guests that call themselves or one another without end
	defaultTimeout = 30 * time.Second
	maxTimeout     = 10 * time.Minute
)

// family is what one file adds to the host API: the handlers of some descriptors, and the kinds of grant that they need.
type family struct {
	bindings []wasm.Binding
	grants   []GrantKind
}

func families() []family {
	all := &guests{held: map[*cordis.Instance]*shared{}}
	spenders := &owners{held: map[*cordis.Context]*owner{}}
	return []family{
		agentAPI(all),
		approvalAPI(),
		dataAPI(),
		dutyAPI(spenders),
		compactionAPI(),
		fileAPI(),
		grantAPI(),
		historyAPI(),
		httpAPI(),
		modelAPI(),
		ownedAPI(spenders),
		peerAPI(all),
		policyAPI(all),
		promptAPI(),
		searchAPI(),
		sessionAPI(all),
		skillAPI(),
		slotAPI(),
		stateAPI(),
		subagentAPI(all),
		timerAPI(),
		toolAPI(),
		workflowAPI(),
	}
}

// Bindings returns the host API, for one host.
func Bindings() (bindings []wasm.Binding) {
	for _, f := range families() {
		for _, binding := range f.bindings {
			binding.Vetoes = slices.ContainsFunc(f.grants, func(k GrantKind) bool {
				return k.vetoes && k.Syntax == binding.Grant
			})
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

func callingAgent(ctx context.Context) (*agent.Agent, error) {
	if a := agent.From(ctx); a != nil {
		return a, nil
	}
	return nil, errors.New("this needs a calling agent, and there is none")
}

type depthKey struct{}

func depthOf(ctx context.Context) int {
	depth, _ := ctx.Value(depthKey{}).(int)
	return depth
}

// deeper returns the context for a call that may lead back to a guest.
func deeper(ctx context.Context) (context.Context, error) {
	if depthOf(ctx) >= maxDepth {
		return nil, wire.OverLimit.Errorf("plugins' calls and events are nested more than %d deep", maxDepth)
	}
	return context.WithValue(ctx, depthKey{}, depthOf(ctx)+1), nil
}

// milliseconds converts a guest's number, however large.
func milliseconds(ms int64) time.Duration {
	return time.Duration(min(max(ms, 0), 1<<40)) * time.Millisecond
}

// timeoutOf reads a timeoutMs, which may be left out.
func timeoutOf(ms int64) time.Duration {
	return cmp.Or(min(milliseconds(ms), maxTimeout), defaultTimeout)
}

// report logs a failure that has no caller to go to. A guest that is paused has been reported already.
func report(ctx context.Context, guest wasm.Caller, what string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, wasm.BackingOff) {
		guest.Context.Logger().Error(fmt.Sprintf("its %s failed: %v", what, err))
	}
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// limiter bounds how many calls of one kind each module has under way.
type limiter struct {
	width int
	slots sync.Map // module name to chan struct{}
}

func (l *limiter) enter(ctx context.Context, guest wasm.Caller) (leave func(), _ error) {
	found, _ := l.slots.LoadOrStore(guest.Module, make(chan struct{}, l.width))
	slots := found.(chan struct{})
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// bindLimited is [bind] for a method whose calls wait until the limiter lets them in.
func bindLimited[Request, Reply any](
	l *limiter, method abi.Method[Request, Reply], serve func(context.Context, wasm.Caller, Request) (Reply, error),
) wasm.Binding {
	limited := func(ctx context.Context, guest wasm.Caller, request Request) (none Reply, _ error) {
		leave, err := l.enter(ctx, guest)
		if err != nil {
			return none, err
		}
		defer leave()
		return serve(ctx, guest, request)
	}
	return bind(method, limited)
}
