// Package agent defines agents: a session, an inbox and a scope, which a loop
// plugin drives one turn at a time.
//
// Input goes into the [Inbox] and wakes the agent, which begins a [Turn] and has
// the [Loop] run it. Plugins shape the turn through the events of events.go. All of
// an agent's state is guarded by its session's lock.
package agent

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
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
	// cache lets the adapter encode only what each request adds to the last.
	cache llm.Cache

	// Guarded by the session's lock.
	selection   llm.Config
	inbox       Inbox
	turn        *Turn                   // nil while idle
	maintenance context.CancelCauseFunc // nil unless Maintain is at work
	wakeAgain   bool                    // start a turn when this turn, or maintenance, ends
	cancels     int
	disposed    bool
	outstanding map[WorkKind]int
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
func (a *Agent) Cwd() string {
	_, dir := launch.SplitPlace(a.Place())
	return dir
}

// Host returns the machine that the agent works on, or "" for this one.
func (a *Agent) Host() string {
	host, _ := launch.SplitPlace(a.Place())
	return host
}

// Place returns the machine and the directory together, as the session's header has them.
func (a *Agent) Place() string { return a.session.Header().Cwd }

// Owner returns the live agent that delegated to this one, or nil for a root.
func (a *Agent) Owner() *Agent { return a.owner }

// Dispose cancels the agent, waits until it has stopped and closes its session.
// Every caller waits for the one teardown, so neither the agent's own turn nor a
// listener to its notices may call it.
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

// Wake starts a turn for the pending input: now if the agent is idle, and
// otherwise after the present turn, however that ends.
func (a *Agent) Wake(tx *session.Tx) error {
	if !a.Quiet(tx) {
		a.wakeAgain = true
		return nil
	}
	a.wakeAgain = false
	if a.disposed || a.inbox.Empty() {
		return nil
	}
	a.announce(tx, Running)
	turn, err := a.beginTurn(tx)
	if err == nil {
		go func() {
			cordis.ReserveStack()
			a.run(turn)
		}()
	}
	return err
}

// Cancel signals the present turn or maintenance, and empties the inbox unless
// told to keep it. It does not wait and never affects a later turn.
func (a *Agent) Cancel(cause session.Cause, keepInbox bool) {
	a.session.Mutate(func(tx *session.Tx) { a.CancelIn(tx, cause, keepInbox) })
}

// CancelIn is [Agent.Cancel] inside a critical section.
func (a *Agent) CancelIn(tx *session.Tx, cause session.Cause, keepInbox bool) {
	a.wakeAgain = false
	if cause.Kind != ByDisposal {
		a.cancels++
		a.outstandingChanged(tx)
	}
	if !keepInbox {
		for _, queue := range []Queue{NextStep, NextTurn} {
			pending := len(*a.inbox.queue(queue))
			_ = a.Splice(tx, queue, 0, pending) // It fails only once the session is closed.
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
	err := a.session.Update(func(tx *session.Tx) error {
		if !a.Quiet(tx) || a.disposed {
			return Busy.Errorf("the agent is busy: try again when it is idle")
		}
		a.maintenance = cancel
		return nil
	})
	if err != nil {
		return err
	}
	defer a.session.Mutate(func(tx *session.Tx) {
		a.maintenance = nil
		if a.wakeAgain {
			_ = a.Wake(tx) // It fails only once the session is closed.
		}
		a.outstandingChanged(tx)
	})
	return work(ctx)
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
