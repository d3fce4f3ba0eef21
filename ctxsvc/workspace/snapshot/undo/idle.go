package undo

import (
	"math"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

// stampLagMs allows for the kernel's coarse clock, which dates a write a little before it happened.
const stampLagMs = 50

// idle returns the times at which the recorded agent only waited for its model, so that
// whatever was written then is somebody else's work.
func (r *recorder) idle() (spans []snapshot.Span) {
	if r.crowded || r.root.Host() != "" { // Another machine has its own clock.
		return nil
	}
	var asked int64
	for _, e := range r.root.Session().Events()[max(r.turnStart, 0):] {
		if session.StepStart.Is(e) {
			asked = e.Time
		} else if session.AssistantMessage.Is(e) && e.Time-stampLagMs > asked {
			spans = append(spans, snapshot.Span{From: asked, To: e.Time - stampLagMs})
		}
	}
	return spans
}

// afterWork returns the time since the turn that a log starts in was last surely going on.
func afterWork(log []session.Event) snapshot.Span {
	last := log[0].Time
	for _, e := range log {
		if session.TurnStart.Is(e) {
			break
		}
		if session.StepStart.Is(e) || session.ToolCall.Is(e) || session.AssistantMessage.Is(e) {
			last = e.Time
		}
	}
	return snapshot.Span{From: last, To: math.MaxInt64}
}

func hasBackgroundWork(a *agent.Agent) (found bool) {
	a.Session().View(func(tx *session.Tx) {
		for kind, count := range a.Outstanding(tx) {
			found = found || kind != agent.RoundWork && count > 0
		}
	})
	return found
}
