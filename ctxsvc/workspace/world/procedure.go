package world

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Procedure is work that a plugin has its like on an agent's machine do, in one round trip where
// the world's services would take many. The plugin must be among those that the far end runs.
type Procedure[In, Out any] string

// Invocation is a call of a procedure, as it crosses.
type Invocation struct {
	Name  string
	Input []byte
	// Ahead says that later calls to the machine wait for this one.
	Ahead bool
}

// Invoker is the Processes of another machine.
type Invoker interface {
	// Invoke sends a call. Its outcome need not be waited for.
	Invoke(ctx context.Context, a *agent.Agent, call Invocation) (wait func() ([]byte, error))
}

// Invoked is how the far end hands a call to the plugin that serves it. The context has the caller's stand-in.
const Invoked cordis.Waterfall[Invocation, []byte] = "world/invoked"

// Serve answers the procedure, as an effect of c.
func (p Procedure[In, Out]) Serve(c *cordis.Context, do func(context.Context, *agent.Agent, In) Out) error {
	return Invoked.On(c, func(ctx context.Context, call Invocation, next cordis.Next[[]byte]) ([]byte, error) {
		if call.Name != string(p) {
			return next(ctx)
		}
		in, err := jsonx.Decode[In](call.Input)
		if err != nil {
			return nil, err
		}
		return jsonx.Marshal(do(ctx, agent.From(ctx), in))
	})
}

// Call runs the procedure for an agent that works on another machine.
func (p Procedure[In, Out]) Call(ctx context.Context, c *cordis.Context, a *agent.Agent, in In) (Out, error) {
	return p.send(ctx, c, a, in, false)()
}

// Ahead is for quick work that must come before the agent's next call. The outcome arrives with
// that call's, and so costs no round trip.
func (p Procedure[In, Out]) Ahead(ctx context.Context, c *cordis.Context, a *agent.Agent, in In) func() (Out, error) {
	return p.send(ctx, c, a, in, true)
}

func (p Procedure[In, Out]) send(
	ctx context.Context, c *cordis.Context, a *agent.Agent, in In, ahead bool,
) func() (Out, error) {
	var nothing Out
	far, ok := Of(c, a).Processes.(Invoker)
	if !ok {
		return func() (Out, error) { return nothing, Incomplete.Errorf("this agent's machine cannot run %s", p) }
	}
	wait := far.Invoke(ctx, a, Invocation{string(p), jsonx.Must(in), ahead})
	return func() (Out, error) {
		out, err := wait()
		if err != nil {
			return nothing, err
		}
		return jsonx.Decode[Out](out)
	}
}
