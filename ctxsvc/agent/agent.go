// Package agent defines agents: a session, an inbox and a scope, which a loop
// plugin drives one turn at a time.
package agent

import (
	"context"
	"maps"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Status says whether an agent is in a turn.
type Status string

// The statuses.
const (
	Idle    Status = "idle"
	Running Status = "running"
)

// The kinds of [session.Cause].
const (
	ByUser     = "user"
	ByParent   = "parent"
	ByHook     = "hook"
	ByDisposal = "disposed"
)

// Agent is one live conversation. Methods that take a [session.Tx] are for use
// inside a critical section of the agent's own session.
type Agent struct {
	session *session.Session
	scope   *cordis.Scope // what plugins register for this agent
	life    *cordis.Scope // everything, in teardown order
	loop    *Loop
	owner   *Agent

	// Guarded by the session's lock.
	selection   llm.Config
	preamble    *session.Preamble // the last that this agent logged
	inbox       Inbox
	turn        *Turn // nil while idle
	turns       int
	cancels     int
	wakeAgain   bool // start another turn when this turn, or maintenance, ends
	maintenance context.CancelCauseFunc
	disposed    bool
	owed        map[Debt]int
	changed     chan struct{} // closed at the next change; nil while nobody waits
}

// ID returns the id of the agent and of its session.
func (a *Agent) ID() string { return a.session.ID() }

// Session returns the agent's log.
func (a *Agent) Session() *session.Session { return a.session }

// Context returns the agent's scope: what is registered through it is seen by
// this agent only, and events dispatched through it concern this agent.
func (a *Agent) Context() *cordis.Context { return a.scope.Context() }

// Cwd returns the directory that relative paths start from.
func (a *Agent) Cwd() string { return a.session.Header().Cwd }

// Owner returns the live agent that delegated to this one, or nil for a root.
func (a *Agent) Owner() *Agent { return a.owner }

// Dispose cancels the agent, waits until it has stopped and closes its session.
// Every caller waits for the one teardown, so the agent's own turn must not call it.
func (a *Agent) Dispose() { a.life.Dispose() }

// Status returns whether the agent is in a turn.
func (a *Agent) Status() (status Status) {
	a.session.View(func(tx *session.Tx) { status = a.StatusIn(tx) })
	return status
}

// StatusIn is [Agent.Status] inside a critical section.
func (a *Agent) StatusIn(*session.Tx) Status {
	if a.turn != nil {
		return Running
	}
	return Idle
}

// Closing reports whether the agent's teardown has begun.
func (a *Agent) Closing(*session.Tx) bool { return a.disposed }

// Followup queues a message for a turn of its own, and wakes the agent.
func (a *Agent) Followup(m *llm.Message) error { return a.send(NextTurn, m, true) }

// Steer queues a message for the next step, and wakes the agent.
func (a *Agent) Steer(m *llm.Message) error { return a.send(NextStep, m, true) }

// Inject queues a message for the next step without waking the agent.
func (a *Agent) Inject(m *llm.Message) error { return a.send(NextStep, m, false) }

func (a *Agent) send(queue Queue, m *llm.Message, wake bool) error {
	return a.session.Update(func(tx *session.Tx) error { return a.Send(tx, queue, m, wake) })
}

// Send queues a message and, if asked, wakes the agent.
func (a *Agent) Send(tx *session.Tx, queue Queue, m *llm.Message, wake bool) error {
	if a.disposed {
		return NotLive.Errorf("agent %s has been disposed", a.ID())
	}
	// Input for a turn that can no longer take it gets the next one.
	late := a.turn != nil && (a.turn.ended || a.turn.ctx.Err() != nil)
	if wake && late {
		queue = NextTurn
	}
	if err := a.Splice(tx, queue, len(*a.inbox.queue(queue)), 0, m); err != nil {
		return err
	}
	if wake && (late || a.turn == nil) {
		return a.Wake(tx)
	}
	return nil
}

// Wake starts a turn for the pending input: now if the agent is idle, and
// otherwise after the present turn, however that ends.
func (a *Agent) Wake(tx *session.Tx) error {
	if a.turn != nil || a.maintenance != nil {
		a.wakeAgain = true
		return nil
	}
	if a.wakeAgain = false; a.disposed || a.inbox.Empty() {
		return nil
	}
	a.announce(tx, Running)
	turn, err := a.beginTurn(tx)
	if err == nil {
		go a.run(turn)
	}
	return err
}

// Cancel signals the present turn or maintenance, and empties the inbox unless
// told to keep it. It does not wait and never affects a later turn.
func (a *Agent) Cancel(cause session.Cause, keepInbox bool) {
	a.session.View(func(tx *session.Tx) { a.CancelIn(tx, cause, keepInbox) })
}

// CancelIn is [Agent.Cancel] inside a critical section.
func (a *Agent) CancelIn(tx *session.Tx, cause session.Cause, keepInbox bool) {
	if a.wakeAgain = false; cause.Kind != ByDisposal {
		a.cancels++
		a.owedChanged(tx)
	}
	if !keepInbox {
		for _, queue := range []Queue{NextStep, NextTurn} {
			_ = a.Splice(tx, queue, 0, len(*a.inbox.queue(queue))) // fails only once the session is closed
		}
	}
	if a.turn != nil {
		a.turn.cancel(cause)
	}
	if a.maintenance != nil {
		a.maintenance(cause)
	}
}

// Cancels counts the agent's cancellations, those that found it idle included.
func (a *Agent) Cancels(*session.Tx) int { return a.cancels }

// Maintain runs work on an idle agent and holds back new turns until it returns.
func (a *Agent) Maintain(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(With(ctx, a))
	defer cancel(nil)
	err := a.session.Update(func(*session.Tx) error {
		if a.turn != nil || a.maintenance != nil || a.disposed {
			return Busy.Errorf("the agent is busy: try again when it is idle")
		}
		a.maintenance = cancel
		return nil
	})
	if err != nil {
		return err
	}
	defer a.session.View(func(tx *session.Tx) {
		if a.maintenance = nil; a.wakeAgain {
			_ = a.Wake(tx) // fails only once the session is closed
		}
		a.owedChanged(tx)
	})
	return work(ctx)
}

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

func (a *Agent) signal() {
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

func (a *Agent) announce(tx *session.Tx, status Status) {
	a.signal()
	tx.After(func() { StatusChanged.Notify(a.Context(), StatusChange{a, status}) })
}

type initiatorKey struct{}

// With marks ctx as work that is done on behalf of a.
func With(ctx context.Context, a *Agent) context.Context {
	return context.WithValue(ctx, initiatorKey{}, a)
}

// From returns the agent on whose behalf ctx works, or nil.
func From(ctx context.Context) *Agent {
	a, _ := ctx.Value(initiatorKey{}).(*Agent)
	return a
}
