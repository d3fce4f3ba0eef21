package loop

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

const (
	contextSender = "runtime-context"
	contextLead   = "Current runtime context. It replaces any earlier runtime context.\n\n"
	noContext     = "The earlier runtime context no longer applies, and there is none now."
)

// shownContext is the runtime context that an agent's model can see.
type shownContext struct {
	cursor peragent.Cursor
	text   string
}

// withRuntimeContext adds the changeable facts to a step's input when they are
// not what the model last saw.
func (l *loop) withRuntimeContext(a *agent.Agent, input []*llm.Message, facts string) []*llm.Message {
	shown, unlock := l.shown.Lock(a)
	defer unlock()
	fresh, restarted := shown.cursor.Advance(a)
	if restarted {
		shown.text = noContext
	}
	for _, m := range fresh {
		if m.Source.Plugin == contextSender {
			shown.text = m.Text()
		}
	}
	current := noContext
	if facts != "" {
		current = contextLead + facts
	}
	if current == shown.text {
		return slices.Clone(input)
	}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: contextSender, Form: "snapshot"}
	return append(slices.Clip(input), llm.NewText(source, current))
}

// remind logs again what a compaction in the middle of a step has hidden.
func (l *loop) remind(ctx context.Context, step agent.Step) error {
	a := step.Agent
	step.Input = nil
	messages, err := agent.Remind.Run(ctx, a.Context(), step, func(ctx context.Context) ([]*llm.Message, error) {
		assembled, err := l.assemble(ctx, a)
		return l.withRuntimeContext(a, nil, assembled.Context), err
	})
	if err != nil {
		return err
	}
	return a.Session().Update(func(tx *session.Tx) error { return logInput(tx, messages) })
}
