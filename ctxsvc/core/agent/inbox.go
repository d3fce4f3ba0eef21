package agent

import (
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Queue names one of an inbox's two queues.
type Queue string

// The queues.
const (
	NextTurn Queue = "next-turn"
	NextStep Queue = "next-step"
)

// Inbox is an agent's pending input.
type Inbox struct{ NextTurn, NextStep []*llm.Message }

// Empty reports whether nothing is pending.
func (in Inbox) Empty() bool { return len(in.NextTurn)+len(in.NextStep) == 0 }

// Has reports whether the message with this id is pending.
func (in Inbox) Has(id string) bool {
	is := func(m *llm.Message) bool { return m.ID == id }
	return slices.ContainsFunc(in.NextTurn, is) || slices.ContainsFunc(in.NextStep, is)
}

func (in *Inbox) queue(queue Queue) *[]*llm.Message {
	if queue == NextTurn {
		return &in.NextTurn
	}
	return &in.NextStep
}

// Spliced logs each change of an inbox before it takes effect.
const Spliced session.Type[Splice] = "agent/inbox/spliced"

// Splice is one change of a queue.
type Splice struct {
	Target   Queue          `json:"target"`
	Start    int            `json:"start"`
	Removed  int            `json:"removedCount,omitzero"`
	Inserted []*llm.Message `json:"inserted"`
	Outcome  string         `json:"outcome,omitzero"` // canceled, unless a turn took the removed messages
}

// With returns the inbox after a splice, and what that removed.
func (in Inbox) With(s Splice) (next Inbox, removed []*llm.Message, err error) {
	queue := in.queue(s.Target)
	if s.Start < 0 || s.Removed < 0 || s.Start > len(*queue)-s.Removed {
		return in, nil, fmt.Errorf("cannot remove %d messages at %d from a %s queue of %d",
			s.Removed, s.Start, s.Target, len(*queue))
	}
	removed = slices.Clip((*queue)[s.Start : s.Start+s.Removed])
	*queue = slices.Concat((*queue)[:s.Start], (*queue)[s.Start+s.Removed:])
	for i, m := range s.Inserted {
		if m == nil || m.Source.Kind == "" || in.Has(m.ID) {
			return in, nil, fmt.Errorf("a message for the %s queue has no source or is already pending", s.Target)
		}
		*queue = slices.Insert(*queue, s.Start+i, m)
	}
	return in, removed, nil
}

// Inbox returns the pending input. The caller must not change it.
func (a *Agent) Inbox(*session.Tx) Inbox { return a.inbox }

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

// Splice discards the messages of a queue from start and inserts others there.
func (a *Agent) Splice(tx *session.Tx, queue Queue, start, discard int, inserted ...*llm.Message) error {
	s := Splice{Target: queue, Start: start, Removed: discard, Inserted: inserted}
	if discard > 0 {
		s.Outcome = "canceled"
	}
	_, err := a.splice(tx, s, Discarded)
	return err
}

func (a *Agent) claim(tx *session.Tx, queue Queue, n int) ([]*llm.Message, error) {
	return a.splice(tx, Splice{Target: queue, Removed: min(n, len(*a.inbox.queue(queue)))}, Claimed)
}

func (a *Agent) splice(tx *session.Tx, s Splice, removal cordis.Emit[InboxChange]) ([]*llm.Message, error) {
	if s.Removed+len(s.Inserted) == 0 {
		return nil, nil
	}
	inbox, removed, err := a.inbox.With(s)
	if err == nil {
		_, err = Spliced.Add(tx, s)
	}
	if err != nil {
		return nil, err
	}
	a.inbox = inbox
	tx.After(func() {
		for _, m := range removed {
			removal.Notify(a.Context(), InboxChange{a, s.Target, m})
		}
		for _, m := range s.Inserted {
			Inserted.Notify(a.Context(), InboxChange{a, s.Target, m})
		}
	})
	return removed, nil
}

// restoreInbox rebuilds the inbox from the session's own events, so that a resumed
// agent keeps its pending input and a fork inherits none.
func (a *Agent) restoreInbox(tx *session.Tx) error {
	for _, seq := range tx.Seqs(string(Spliced)) {
		if seq < a.session.Header().SeedLength {
			continue
		}
		s, err := Spliced.Read(tx.Events()[seq])
		if err == nil {
			a.inbox, _, err = a.inbox.With(s)
		}
		if err != nil {
			return session.Corrupt.Errorf("session %s is damaged at event %d: %w", a.ID(), seq, err)
		}
	}
	return nil
}
