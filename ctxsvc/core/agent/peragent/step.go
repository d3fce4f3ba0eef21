package peragent

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Amendment adds to the entry of a step.
type Amendment func(context.Context, agent.Step, *agent.Entry)

// Amend lets amend add to each step that is going to run, as an effect of c. A turn
// that began without input is left alone, since a message would make it ask the model.
func Amend(c *cordis.Context, amend Amendment, options ...cordis.Option) error {
	preStep := func(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
		entry, err := next(ctx)
		if err != nil || entry.Reject {
			return entry, err
		}
		hasInput := len(step.Input) > 0 && len(entry.Messages) > 0
		if step.Step.Step > 1 || hasInput {
			amend(ctx, step, &entry)
		}
		return entry, nil
	}
	return agent.PreStep.On(c, preStep, options...)
}

// KeepInView is [Amend] for what the model must always see: amend also runs when a
// compaction comes in the middle of a step.
func KeepInView(c *cordis.Context, amend Amendment, options ...cordis.Option) error {
	remind := func(ctx context.Context, step agent.Step, next cordis.Next[[]*llm.Message]) ([]*llm.Message, error) {
		messages, err := next(ctx)
		entry := agent.Entry{Messages: messages}
		amend(ctx, step, &entry)
		return entry.Messages, err
	}
	return errors.Join(Amend(c, amend, options...), agent.Remind.On(c, remind, options...))
}

// Cursor follows what a model can see, at a cost that does not grow with it.
type Cursor struct {
	started          bool
	generation, seen int
}

// Advance returns the messages that are new since the last call. At first, and after
// a compaction, it returns them all and sets restarted.
func (c *Cursor) Advance(a *agent.Agent) (fresh []*llm.Message, restarted bool) {
	surface := a.Session().Surface()
	restarted = !c.started || surface.Generation != c.generation
	if restarted {
		*c = Cursor{started: true, generation: surface.Generation}
	}
	fresh, c.seen = surface.Messages[c.seen:], len(surface.Messages)
	return fresh, restarted
}
