package goal

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// attempt is the round whose turn is running.
type attempt struct {
	round  Round
	prompt *llm.Message
	open   bool // it has been neither admitted nor withdrawn
}

func startsRound(m *llm.Message) bool { return m != nil && m.Source.Kind == sourceKind }

// admit lets a round's prompt into the log only while its reservation holds. The
// last check and the append are one critical section, so no pause, edit or human
// message can fall between them.
func (s *Service) admit(ctx context.Context, step agent.Step, next cordis.Next[agent.Entry]) (agent.Entry, error) {
	a, claimed := step.Agent, slices.ContainsFunc(step.Input, startsRound)
	holds := true
	if claimed {
		a.Session().Mutate(func(tx *session.Tx) { holds = s.checkReservation(tx, step, step.Input, false) })
	}
	if !holds {
		return agent.Entry{Reject: true}, nil
	}
	entry, err := next(ctx)
	if err == nil && entry.Reject && claimed {
		err = a.Session().Update(func(tx *session.Tx) error { return restore(tx, step) })
	}
	if inner := entry.Admit; slices.ContainsFunc(entry.Messages, startsRound) {
		entry.Admit = func(tx *session.Tx, messages []*llm.Message) bool {
			return (inner == nil || inner(tx, messages)) && s.checkReservation(tx, step, messages, true)
		}
	}
	return entry, err
}

// checkReservation reports whether messages carry exactly the reserved prompt, and its
// round is still due. If not, what was claimed with it goes back to the inbox.
func (s *Service) checkReservation(tx *session.Tx, step agent.Step, messages []*llm.Message, final bool) (holds bool) {
	a := step.Agent
	_ = s.updateIn(tx, a, func(tx *session.Tx, st *state) error { // After an error, holds stays false.
		holds = st.checkAttempt(tx, messages, final)
		return nil
	})
	if !holds && restore(tx, step) == nil {
		waking := func(m *llm.Message) bool { return m.Source.Kind != llm.FromPlugin }
		if inbox := a.Inbox(tx); len(inbox.NextTurn) > 0 || slices.ContainsFunc(inbox.NextStep, waking) {
			_ = a.Wake(tx) // It fails only once the session is closed.
		}
	}
	return holds
}

// checkAttempt closes the attempt if it is admitted, or withdrawn at no cost. One whose
// prompt a listener changed stays open, and so counts as rejected.
func (st *state) checkAttempt(tx *session.Tx, messages []*llm.Message, final bool) (holds bool) {
	attempt := st.attempt
	if attempt == nil || !attempt.open {
		return false
	}
	prompts := slices.DeleteFunc(slices.Clone(messages), func(m *llm.Message) bool { return !startsRound(m) })
	due, _ := st.nextRound()
	stillWanted := attempt.round == due && st.armed && st.roundPending && len(st.agent.Inbox(tx).NextTurn) == 0
	holds = stillWanted && slices.Equal(prompts, []*llm.Message{attempt.prompt})
	if slices.Contains(prompts, attempt.prompt) && (final || !holds) {
		attempt.open = false
	}
	return holds
}

// restore puts back what was claimed along with a prompt that does not enter.
func restore(tx *session.Tx, step agent.Step) error {
	inbox := step.Agent.Inbox(tx)
	leaveOut := func(m *llm.Message) bool { return startsRound(m) || inbox.Has(m.ID) }
	others := slices.DeleteFunc(slices.Clone(step.Input), leaveOut)
	return step.Agent.Splice(tx, agent.NextStep, 0, 0, others...)
}
