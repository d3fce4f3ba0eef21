package remote

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const invoke method[world.Invocation, []byte] = "procedure.invoke"

// Invoke implements [world.Invoker].
func (p processes) Invoke(ctx context.Context, a *agent.Agent, call world.Invocation) func() ([]byte, error) {
	if call.Ahead {
		return invoke.ahead(ctx, p.machine, a, call)
	}
	out, err := invoke.call(ctx, p.machine, a, call)
	return func() ([]byte, error) { return out, err }
}

func serveProcedures(s *server) {
	invoke.serve(s, func(r *request, call world.Invocation) ([]byte, error) {
		return world.Invoked.Run(r, s.c, call, func(context.Context) ([]byte, error) {
			return nil, world.Incomplete.Errorf("%s was not enabled when the connection was made", call.Name)
		})
	})
}
