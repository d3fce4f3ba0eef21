package goal

import (
	"context"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/halt"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const haltReason = "the goal was stopped"

func fromPerson(m *llm.Message) bool { return m != nil && m.Source.Kind == llm.FromUser }

// spokenByPerson reports whether an event is a person's message.
func spokenByPerson(e session.Event) bool {
	if !session.UserMessage.Is(e) {
		return false
	}
	m, err := session.UserMessage.Read(e)
	return err == nil && fromPerson(m)
}

// stopWork ends what is being done for a goal that has just been paused or cleared.
// A turn that only answers a person goes on, with the children that it has started.
func (st *state) stopWork(tx *session.Tx, byModel bool) {
	start, open := tx.OpenTurn()
	turn := tx.Events()[start:]
	switch {
	case !open || !slices.ContainsFunc(turn, session.StepStart.Is):
		// A turn that has yet to take a step will be stopped by [Service.hold].
		st.held = true
		st.stopChildren(tx, time.Now())
	case byModel, st.attempt == nil && !st.armedByTurn && slices.ContainsFunc(turn, spokenByPerson):
		st.stopChildren(tx, time.UnixMilli(turn[0].Time-1))
	default:
		st.held, st.stopping = true, true
		st.agent.CancelIn(tx, session.Cause{Kind: agent.ByUser}, true)
		wakeForPerson(tx, st.agent)
	}
}

func (st *state) stopChildren(tx *session.Tx, until time.Time) {
	tx.After(func() { halt.Children(st.agent, until, haltReason) })
}

// afterTurn stops the children of a turn that a pause cancelled. Any sooner, the
// turn could still start another.
func (s *Service) afterTurn(_ context.Context, turn *agent.Turn) error {
	found, ok := s.states.Load(turn.Agent)
	if !ok {
		return nil
	}
	st := found.(*state)
	var stopping bool
	turn.Agent.Session().Mutate(func(*session.Tx) {
		stopping = st.stopping
		st.stopping = false
	})
	if stopping {
		halt.Children(turn.Agent, time.Now(), haltReason)
	}
	return nil
}

// hold keeps a notice, such as that of a background command, from putting an agent back
// to work on its paused goal. The notice waits in the inbox for the next turn.
func (s *Service) hold(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	entry, err := next(ctx)
	found, ok := s.states.Load(step.Agent)
	if !ok || step.Step.Step > 1 || slices.ContainsFunc(step.Input, fromPerson) {
		return entry, err
	}
	st, inner := found.(*state), entry.Admit
	entry.Admit = func(tx *session.Tx, messages []*llm.Message) bool {
		_ = st.catchUp(tx) // A failure disarms the goal, and every reader gets the error.
		if !st.held || st.Goal == nil || st.Goal.Phase != Paused || slices.ContainsFunc(messages, startsRound) {
			return inner == nil || inner(tx, messages)
		}
		_ = restore(tx, step) // It fails only once the session is closed.
		wakeForPerson(tx, step.Agent)
		return false
	}
	return entry, err
}

// wakeForPerson lets a person's queued message have its turn after one that is cut short.
func wakeForPerson(tx *session.Tx, a *agent.Agent) {
	if inbox := a.Inbox(tx); slices.ContainsFunc(slices.Concat(inbox.NextStep, inbox.NextTurn), fromPerson) {
		_ = a.Wake(tx) // It fails only once the session is closed.
	}
}
