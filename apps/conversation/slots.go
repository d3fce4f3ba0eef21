package conversation

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

const sceneTurns = 50

// Look returns what plugins show beside a view, which is nil on a screen that has no session.
func (ctl *Controller) Look(viewer *slots.Viewer, view *View, panel string) slots.Screen {
	focus := slots.Focus{Panel: panel}
	if view != nil {
		focus.Session, focus.Usage = view.ID(), view.sceneUsage
	}
	service, _ := slots.Key.Get(ctl.c())
	return viewer.Look(service, focus)
}

func (v *View) sceneUsage() *wire.SceneUsage {
	status := v.Status()
	usage := &wire.SceneUsage{
		Total:         spending(0, status.Usage),
		ContextTokens: status.Context.TotalTokens,
		ContextWindow: status.Context.ContextWindow,
	}
	for _, item := range slices.Backward(v.Transcript().Items) {
		if len(usage.Turns) == sceneTurns {
			break
		} else if item.Kind == transcript.TurnEnd && item.Usage != nil {
			usage.Turns = append(usage.Turns, spending(item.Turn, *item.Usage))
		}
	}
	slices.Reverse(usage.Turns)
	return usage
}

func spending(turn int, usage llm.Usage) wire.Spending {
	spent := wire.Spending{
		Turn:         turn,
		InputTokens:  usage.Total() - usage.OutputTokens,
		CachedTokens: usage.CacheReadTokens,
		OutputTokens: usage.OutputTokens,
	}
	if usage.Cost != nil {
		spent.Cost = new(*usage.Cost)
	}
	return spent
}

// Press calls the action of a panel's button, for the agent of the session on the screen.
// If that cannot be opened, as a subagent's cannot, the action has no calling agent.
func (ctl *Controller) Press(ctx context.Context, viewer *slots.Viewer, press slots.Press) (said string, err error) {
	if press.Session != "" {
		if conv, err := ctl.acquire(Target{Mode: Resume, ID: press.Session}); err == nil {
			defer ctl.release(conv)
			ctx = agent.With(ctx, conv.agent)
		}
	}
	return viewer.Press(ctx, press)
}
