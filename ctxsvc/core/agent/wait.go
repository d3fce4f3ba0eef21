package agent

import (
	"context"
	"maps"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Debt is a kind of work that an idle agent may still be owed.
type Debt string

// The kinds of debt.
const (
	OwedChild Debt = "child" // a background subagent
	OwedJob   Debt = "job"   // a background command, which need never end
	OwedRound Debt = "round" // an armed goal
)

// Owe adds n, which may be negative, to the work that the agent is owed.
func (a *Agent) Owe(tx *session.Tx, kind Debt, n int) {
	a.owed[kind] += n
	a.owedChanged(tx)
}

func (a *Agent) owedChanged(tx *session.Tx) {
	a.signal()
	tx.After(func() { OwedChanged.Notify(a.Context(), a) })
}

// Owed counts the work that the agent is owed.
func (a *Agent) Owed(*session.Tx) map[Debt]int { return maps.Clone(a.owed) }

// Settled reports whether the agent is idle and no child or goal round is left
// to wake it.
func (a *Agent) Settled(tx *session.Tx) bool {
	return a.Quiet(tx) && (a.disposed || a.owed[OwedChild]+a.owed[OwedRound] == 0)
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
		a.session.View(func(tx *session.Tx) {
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
