package agent

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// LoopKey is the service that runs turns.
const LoopKey cordis.Key[*Loop] = "agentLoop"

// Loop is how agents take their turns.
type Loop struct {
	// Context owns the agents: unloading the loop disposes them.
	Context *cordis.Context
	// Run takes one turn. It either ends it with [Turn.Finish], or returns an
	// error, which ends the turn as failed or cancelled.
	Run func(context.Context, *Turn) error
}

// Turn is an agent's work from taking input until the model has answered it.
type Turn struct {
	Agent  *Agent
	Number int
	Input  []*llm.Message // what the first step claimed
	// Truncated is set by the loop once a step has run out of output tokens, after
	// which the turn cannot end as completed.
	Truncated bool

	ctx    context.Context
	cancel context.CancelCauseFunc
	ended  bool
}

// beginTurn logs the start of a turn, which takes all the steering and one prompt.
func (a *Agent) beginTurn(tx *session.Tx) (*Turn, error) {
	turn := &Turn{Agent: a, Number: len(tx.Seqs(string(session.TurnStart))) + 1}
	if _, err := session.TurnStart.Add(tx, session.Turn{Turn: turn.Number}); err != nil {
		return nil, err
	}
	// With the turn logged the session is open, so the claims cannot fail.
	steering, _ := a.claim(tx, NextStep, math.MaxInt)
	prompt, _ := a.claim(tx, NextTurn, 1)
	turn.Input = slices.Concat(steering, prompt)
	turn.ctx, turn.cancel = context.WithCancelCause(With(context.Background(), a))
	a.turn, a.wakeAgain = turn, false
	return turn, nil
}

// Claim takes the input for a step after the first.
func (t *Turn) Claim() (input []*llm.Message, err error) {
	err = t.Agent.session.Update(func(tx *session.Tx) error {
		if err = context.Cause(t.ctx); err == nil {
			input, err = t.Agent.claim(tx, NextStep, math.MaxInt)
		}
		return err
	})
	return input, err
}

// Finish ends a turn that ran to its end, unless input is waiting for a next
// step. Input for later turns then starts the next one.
func (t *Turn) Finish(kind string) (finished bool, err error) {
	a := t.Agent
	err = a.session.Update(func(tx *session.Tx) error {
		if len(a.inbox.NextStep) > 0 {
			return nil
		}
		finished = true
		if len(a.inbox.NextTurn) > 0 && t.ctx.Err() == nil {
			a.wakeAgain = true
		}
		return t.End(tx, session.Ending{Kind: kind})
	})
	return finished, err
}

// End ends the turn whatever is pending, which waits for the next wake-up.
func (t *Turn) End(tx *session.Tx, reason session.Ending) error {
	t.ended = true
	_, err := session.TurnEnd.Add(tx, session.TurnEnded{Turn: t.Number, Reason: reason})
	return err
}

// run is the agent's goroutine. It lasts for as long as one turn follows another.
func (a *Agent) run(turn *Turn) {
	for turn != nil {
		turn.close(turn.take())
		if err := TurnEnded.Run(context.WithoutCancel(turn.ctx), a.Context(), turn); err != nil {
			a.Context().Logger().Error("the end of a turn failed", "error", err)
		}
		a.session.Mutate(func(tx *session.Tx) { turn = a.nextTurn(tx) })
	}
}

func (t *Turn) take() (err error) {
	defer cordis.Recover(&err)
	return t.Agent.loop.Run(t.ctx, t)
}

// close ends a turn that the loop has not, as cancelled or as failed with err.
func (t *Turn) close(err error) {
	a := t.Agent
	a.session.Mutate(func(tx *session.Tx) {
		if t.ended {
			return
		}
		// The session outlives the turn, so logging its end cannot fail.
		if cause, cancelled := errors.AsType[session.Cause](context.Cause(t.ctx)); cancelled {
			_ = t.End(tx, session.Ending{Kind: session.Aborted, Cause: &cause})
			return
		}
		if err == nil {
			err = errors.New("the agent loop left its turn open")
		}
		tx.After(func() { Failed.Notify(a.Context(), Failure{a, t.Number, err}) })
		_ = t.End(tx, session.Ending{Kind: session.Errored, Error: llm.FailureOf(err)})
	})
}

// nextTurn leaves the turn that has ended and begins another, or else goes idle
// and returns nil.
func (a *Agent) nextTurn(tx *session.Tx) *Turn {
	a.turn.cancel(nil)
	a.turn = nil
	if a.wakeAgain && !a.disposed && !a.inbox.Empty() {
		if turn, err := a.beginTurn(tx); err == nil { // It fails only once the session is closed.
			return turn
		}
	}
	a.wakeAgain = false
	a.announce(tx, Idle)
	return nil
}
