// Package checkpoint stores a session before anything happens that depends on it.
package checkpoint

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Plugin commits the log before each step, model request and tool call, none of
// which runs if that fails. It also syncs the disk before a tool that can have
// side effects and at the end of a top-level turn.
func Plugin() plugin.Definition {
	return plugin.Simple("session-checkpoint-policy", func(c *cordis.Context) error {
		sessions := session.Key.Use(c)
		beforeRequest := func(ctx context.Context, r *llm.Request, next cordis.Next[llm.Stream]) (llm.Stream, error) {
			if s := sessions.Get(r.SessionID); s != nil {
				if err := s.Flush(); err != nil {
					return nil, err
				}
			}
			return next(ctx)
		}
		return errors.Join(
			agent.PreStep.On(c, beforeStep, cordis.Prepend),
			llm.Streaming.On(c, beforeRequest),
			tools.Execute.On(c, beforeTool, cordis.Prepend),
			agent.TurnEnded.On(c, afterTurn),
		)
	}, session.Key)
}

func beforeStep(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	if step.Agent.Owner() != nil && step.Step == (session.Step{Turn: 1, Step: 1}) {
		return next(ctx) // A new child has done nothing yet, and its request is about to commit its task.
	}
	if err := step.Agent.Session().Flush(); err != nil {
		return agent.Entry{}, err
	}
	return next(ctx)
}

func beforeTool(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
	if call.Agent == nil || call.Parent != nil {
		return next(ctx)
	}
	store := call.Agent.Session().Sync
	if call.Tool == nil || call.Tool.ReadOnly {
		store = call.Agent.Session().Flush
	}
	if err := store(); err != nil {
		return tools.Output{}, err
	}
	return next(ctx)
}

func afterTurn(_ context.Context, turn *agent.Turn) error {
	if turn.Agent.Owner() != nil {
		return nil
	}
	return turn.Agent.Session().Save(true)
}
