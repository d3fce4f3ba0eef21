package agent

import (
	"context"
	"maps"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// WorkKind is a kind of work that may still wake an idle agent.
type WorkKind string

// The kinds of outstanding work.
const (
	ChildWork WorkKind = "child" // a background subagent
	JobWork   WorkKind = "job"   // a background command, which need never end
	RoundWork WorkKind = "round" // an armed goal
)

// AddOutstanding adds n, which may be negative, to the agent's outstanding work.
func (a *Agent) AddOutstanding(tx *session.Tx, kind WorkKind, n int) {
	a.outstanding[kind] += n
	a.outstandingChanged(tx)
}

func (a *Agent) outstandingChanged(tx *session.Tx) {
	a.signal()
	tx.After(func() { OutstandingChanged.Notify(a.Context(), a) })
}

// Outstanding counts the work that may still wake the agent.
func (a *Agent) Outstanding(*session.Tx) map[WorkKind]int { return maps.Clone(a.outstanding) }

// Settled reports whether the agent is idle and no child or goal round is left
// to wake it.
func (a *Agent) Settled(tx *session.Tx) bool {
	return a.Quiet(tx) && (a.disposed || a.outstanding[ChildWork]+a.outstanding[RoundWork] == 0)
}

// Quiet reports whether the agent is in neither a turn nor maintenance.
func (a *Agent) Quiet(*session.Tx) bool { return a.turn == nil && a.maintenance == nil }

// WhenIdle waits until [Agent.Quiet].
func (a *Agent) WhenIdle(ctx context.Context) error { return a.await(ctx, a.Quiet) }

// WhenSettled waits until [Agent.Settled].
func (a *Agent) WhenSettled(ctx context.Context) error { return a.await(ctx, a.Settled) }

func (a *Agent) await(ctx context.Context, done func(*session.Tx) bool) error {
	for {
		var changed chan struct{}
		a.session.Mutate(func(tx *session.Tx) {
			if done(tx) {
				return
			}
			if a.changed == nil {
				a.changed = make(chan struct{})
			}
			changed = a.changed
		})
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// signal makes those who wait look again.
func (a *Agent) signal() {
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}
