// Package bridge is the whole of the host API that the agent services offer to
// WASM guests. A guest acts only for the agent whose call it is serving.
package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// maxDepth stops guests that call themselves or one another without end.
const maxDepth = 16

// Bindings returns the host API, for one host.
func Bindings() []wasm.Binding {
	rows := new(rows)
	return slices.Concat(
		grantBindings(), toolBindings(rows), agentBindings(rows), promptBindings(), sessionBindings(rows),
		peerBindings(rows), stateBindings(), timerBindings(), fileBindings(), httpBindings(), workBindings(),
	)
}

// open is access for any guest that injects the service.
func open(service fmt.Stringer) wasm.Access { return wasm.Access{Service: service.String()} }

// granted is access that also takes a grant of the service's name.
func granted(service fmt.Stringer) wasm.Access {
	return wasm.Access{Service: service.String(), Grant: service.String()}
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

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// turnstile bounds how many calls of one kind each module has under way.
type turnstile struct {
	width int
	slots sync.Map // module name to chan struct{}
}

// gated makes each call of a method wait for its turn.
func gated[Request, Reply any](t *turnstile, serve func(context.Context, wasm.Caller, Request) (Reply, error)) func(context.Context, wasm.Caller, Request) (Reply, error) {
	return func(ctx context.Context, guest wasm.Caller, request Request) (none Reply, _ error) {
		found, _ := t.slots.LoadOrStore(guest.Module, make(chan struct{}, t.width))
		slots := found.(chan struct{})
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return serve(ctx, guest, request)
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}
