package cost

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Plugin logs [Delegated] and registers /cost.
func Plugin() plugin.Definition {
	return plugin.Simple("cost", func(c *cordis.Context) error {
		aside := func(s Spending) error {
			charge(s.Agent, &s.Usage)
			return nil
		}
		if err := errors.Join(llm.Streaming.On(c.In(nil), chargeAncestors), SpentAside.On(c.In(nil), aside)); err != nil {
			return err
		}
		return commands.Key.Use(c).Register(c, commands.Command{
			Name:        "cost",
			Description: "Show the tokens and money that this conversation has used",
			Run:         show,
		})
	}, commands.Key)
}

func chargeAncestors(ctx context.Context, _ *llm.Request, next cordis.Next[llm.Stream]) (llm.Stream, error) {
	a := agent.From(ctx)
	stream, err := next(ctx)
	if err != nil || a == nil || a.Owner() == nil {
		return stream, err
	}
	return func(yield func(llm.Chunk) bool) {
		for chunk := range stream {
			if chunk.Usage != nil {
				charge(a.Owner(), chunk.Usage)
			}
			if !yield(chunk) {
				return
			}
		}
	}, nil
}

// charge logs a request for an agent and its ancestors.
func charge(first *agent.Agent, usage *llm.Usage) {
	for owner := first; owner != nil; owner = owner.Owner() {
		if err := Delegated.Append(owner.Session(), Charge{usage}); err != nil {
			owner.Context().Logger().Debug("a cost was not logged", "error", err)
		}
	}
}

func show(_ context.Context, a *agent.Agent, _ string) (string, error) {
	tally := Of(a.Session().Events())
	if tally.Total.Total() == 0 {
		return "No tokens have been reported yet.", nil
	}
	lines := "Total: " + Line(tally.Total)
	if tally.Delegated.Total() > 0 {
		lines += "\nOf that, subagents and searches: " + Line(tally.Delegated)
	}
	if tally.Total.Cost == nil {
		lines += "\nThe cost is unknown: a model had no price. Set one under its provider's models in settings.yaml."
	}
	return lines, nil
}
