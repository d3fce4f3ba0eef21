package conversation

import (
	"context"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// StartCaller starts an agent that takes no turn, for tools that are called by hand to
// act for. It sees run_code too, whatever the mode that models are in. In a profile
// without agents it is nil, which [CallTool] accepts.
func StartCaller(c *cordis.Context) (*agent.Agent, error) {
	registry, err := apps.Need(c, tools.Key)
	if err != nil {
		return nil, err
	}
	if _, canRun := agent.LoopKey.Get(c); !canRun && world.Launched(c).Host == "" {
		return nil, nil
	}
	return StartAgent(c, agent.Spec{
		Header: session.Header{Origin: session.OriginToolCall},
		Setup:  func(a *agent.Agent) error { return registry.SetMode(a.Context(), tools.Both) },
	})
}

// CallTool takes a person's call through the same pipeline and sandbox as a model's.
// Code Mode does not confine it to run_code.
func CallTool(ctx context.Context, c *cordis.Context, caller *agent.Agent, name, arguments string) tools.Result {
	registry, err := apps.Need(c, tools.Key)
	if err != nil {
		return tools.Failure(err)
	}
	call := tools.NewCall(caller, uuid.NewString(), name, arguments)
	call.ByPerson = true
	return registry.Run(ctx, call)
}
