package goal

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
)

// state is one agent's goal. The lock of the agent's session guards it.
type state struct {
	Ledger
	agent  *agent.Agent
	folded int   // how much of the log the ledger has seen
	broken error // why the log cannot be replayed

	armed        bool
	cancels      int  // the agent's count when it was last looked at
	roundPending bool // a round counts among the agent's outstanding work
	question     *question
	attempt      *attempt

	armedByTurn bool // the model armed the goal in the open turn, which thus works on it
	stopping    bool // the open turn was cancelled, and its children are to follow
	held        bool // the work was stopped, and only a person can start it again

	budgeted   atomic.Bool // lets requests pass without the lock
	unattended bool        // it has been armed, and no person has spoken to the agent since it stopped
	progress   *progress
	roundFrom  int // where the latest round starts in the log
}

func (st *state) view() *View {
	if st.Goal == nil {
		return nil
	}
	view := *st.Goal
	view.Armed = st.armed
	if view.BlockedReason != nil {
		view.BlockedReason = new(*view.BlockedReason)
	}
	if view.Check != nil {
		view.Check = new(*view.Check)
	}
	return &view
}

// catchUp folds the events since the last look, and draws the consequences of
// turns that have ended and of cancellations. Doing so under the lock, before
// each use, leaves no moment at which the state lags behind the log.
func (st *state) catchUp(tx *session.Tx) error {
	if st.broken != nil {
		return st.broken
	}
	wasInRound := st.attempt != nil
	var ended endings
	for _, e := range tx.Events()[st.folded:] {
		if err := st.Fold(e); err != nil {
			st.broken, st.armed = err, false
			return err
		}
		switch {
		case Logged.Is(e): // Someone else logged it, since the service folds its own at once.
			st.armed = false
		case session.TurnEnd.Is(e) && (st.armed || st.attempt != nil):
			st.turnEnded(e, &ended)
		case session.TurnStart.Is(e):
			st.armedByTurn = false
		case st.unattended && !st.armed && spokenByPerson(e):
			st.unattended, st.held = false, false
		}
	}
	cancels := st.agent.Cancels(tx)
	cancelled := cancels != st.cancels
	st.cancels = cancels
	st.folded = len(tx.Events())

	wasOnOtherWork := !wasInRound && (ended.aborted || !st.agent.Quiet(tx))
	due, _ := st.nextRound()
	switch halt := budget.Halt(ended.failure.Code); {
	case halt != "" && st.Goal != nil && st.Goal.Phase == Active:
		return st.block(tx, halt, fmt.Sprintf("%s: %s", ended.failure.Code, ended.failure.Message))
	case !st.armed:
	case st.agent.Closing(tx), cancelled && wasOnOtherWork:
		st.armed = false
	case cancelled:
		st.held = true
		st.stopChildren(tx, time.Now())
		return st.stop(tx, Change{Verb: Pause})
	case ended.rejected != nil && *ended.rejected == due:
		return st.block(tx, "prompt-rejected", "A policy refused the round's prompt.")
	}
	return nil
}

// endings sums up the turns that have ended since the last look.
type endings struct {
	aborted  bool
	failure  llm.Failure // of one that ended while the goal was armed
	rejected *Round      // reserved, and then neither admitted nor withdrawn
}

func (st *state) turnEnded(e session.Event, ended *endings) {
	turn, _ := session.TurnEnd.Read(e)
	if st.armed && turn.Reason.Error != nil {
		ended.failure = *turn.Reason.Error
	}
	switch turn.Reason.Kind {
	case session.Aborted:
		ended.aborted = true
	case session.Errored, session.MaxTokens:
		st.armed = false
	}
	if st.attempt != nil && st.attempt.open {
		ended.rejected = &st.attempt.round
	}
	st.attempt = nil
}

// write logs an event of the goal's own, and folds it at once.
func write[T any](tx *session.Tx, st *state, kind session.Type[T], payload T) error {
	seq, err := kind.Add(tx, payload)
	if err != nil {
		return err
	}
	st.folded = seq + 1
	return st.Fold(tx.Events()[seq])
}
