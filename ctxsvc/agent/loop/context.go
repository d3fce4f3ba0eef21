package loop

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
)

const (
	contextSender = "runtime-context"
	contextLead   = "Current runtime context. It replaces any earlier runtime context.\n\n"
	noContext     = "The earlier runtime context no longer applies, and there is none now."
)

// remind logs again what a compaction in the middle of a step has hidden.
func (l *loop) remind(ctx context.Context, step agent.Step) error {
	a := step.Agent
	step.Input = nil
	messages, err := agent.Remind.Run(ctx, a.Context(), step, func(ctx context.Context) ([]*llm.Message, error) {
		assembled, err := l.assemble(ctx, a)
		return withRuntimeContext(a, nil, assembled.Context), err
	})
	for _, m := range messages {
		if err == nil {
			err = session.UserMessage.Append(a.Session(), m)
		}
	}
	return err
}

// withRuntimeContext adds the changeable facts to a step's input when they are
// not what the model last saw.
func withRuntimeContext(a *agent.Agent, input []*llm.Message, facts string) []*llm.Message {
	shown, current := noContext, noContext
	for _, m := range slices.Backward(a.Session().Surface().Messages) {
		if m.Source.Plugin == contextSender {
			shown = m.Text()
			break
		}
	}
	if facts != "" {
		current = contextLead + facts
	}
	if current == shown {
		return slices.Clone(input)
	}
	return append(slices.Clip(input), llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: contextSender, Form: "snapshot"}, current))
}
