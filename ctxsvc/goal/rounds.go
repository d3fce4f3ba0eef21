package goal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/budget"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Driver is the policy that decides whether an idle agent takes another round.
// It may take its time: its context ends, and its answer is void, as soon as
// anything that it was told changes. An error disarms the goal.
type Driver func(context.Context, wire.GoalQuestion) (wire.GoalDecision, error)

// Drive installs the driver as an effect of c. Without one nothing continues. No
// goal stays armed across a change of driver, and removing it cancels the rounds
// that it started.
func (s *Service) Drive(c *cordis.Context, driver Driver) error {
	if s.driver.Load() == nil {
		s.disarmAll()
	}
	if !s.driver.CompareAndSwap(nil, &driver) {
		return errors.New("goals already have a driver")
	}
	return c.Defer("goal driver", func() error {
		s.driver.Store(nil)
		s.disarmAll()
		return nil
	})
}

func (s *Service) disarmAll() {
	var stopping []*agent.Agent
	for a := range s.states.Range {
		_ = s.update(a.(*agent.Agent), func(tx *session.Tx, st *state) error { // an agent that has gone needs nothing
			if st.armed = false; st.attempt != nil {
				st.agent.CancelIn(tx, session.Cause{Kind: agent.ByParent}, true)
				stopping = append(stopping, st.agent)
			}
			return nil
		})
	}
	for _, a := range stopping {
		_ = a.WhenIdle(context.Background())
	}
}

// poke acts on whatever has happened to an agent whose goal has been looked at.
func (s *Service) poke(a *agent.Agent) error {
	if found, ok := s.states.Load(a); ok {
		a.Session().View(func(tx *session.Tx) {
			st := found.(*state)
			_ = st.catchUp(tx) // it disarms, and every reader gets the error
			s.react(tx, st)
		})
	}
	return nil
}

// catchUp folds the events since the last look, and draws the consequences of
// turns that have ended and of cancellations. Doing so under the lock, before
// each use, leaves no moment at which the state lags behind the log.
func (st *state) catchUp(tx *session.Tx) error {
	if st.broken != nil {
		return st.broken
	}
	wasRound, unrelated := st.attempt != nil, !st.agent.Quiet(tx)
	var rejected *Round
	var failure llm.Failure
	for _, e := range tx.Events()[st.folded:] {
		if st.broken = st.Fold(e); st.broken != nil {
			st.armed = false
			return st.broken
		}
		st.armed = st.armed && !Logged.Is(e) // the service folds its own at once
		if session.TurnEnd.Is(e) && (st.armed || st.attempt != nil) {
			ended, _ := session.TurnEnd.Read(e)
			kind := ended.Reason.Kind
			unrelated = unrelated || kind == session.Aborted
			if st.armed && ended.Reason.Error != nil {
				failure = *ended.Reason.Error
			}
			st.armed = st.armed && kind != session.Errored && kind != session.MaxTokens
			if st.attempt != nil && st.attempt.open {
				rejected = &st.attempt.round
			}
			st.attempt = nil
		}
	}
	cancelled := st.agent.Cancels(tx) != st.cancels
	st.folded, st.cancels = len(tx.Events()), st.agent.Cancels(tx)
	due, _ := st.nextRound()
	switch halt := budget.Halt(failure.Code); {
	case halt != "" && st.Goal != nil && st.Goal.Phase == Active:
		return st.block(tx, halt, fmt.Sprintf("%s: %s", failure.Code, failure.Message))
	case !st.armed:
	case st.agent.Closing(tx), cancelled && unrelated && !wasRound:
		st.armed = false
	case cancelled:
		return st.stop(tx, Change{Verb: Pause})
	case rejected != nil && *rejected == due:
		return st.block(tx, "prompt-rejected", "A policy refused the round's prompt.")
	}
	return nil
}

// stop pauses or blocks the current goal, and disarms it even if that fails.
func (st *state) stop(tx *session.Tx, change Change) error {
	change.Ref, st.armed = st.Goal.Ref(), false
	return st.change(tx, change)
}

func (st *state) block(tx *session.Tx, code, message string) error {
	return st.stop(tx, Change{Verb: Block, Blocker: &wire.Blocker{Code: code, Message: message}})
}

// question is a decision that the driver has been asked for.
type question struct {
	about  situation
	cancel context.CancelFunc
}

// situation differs whenever the goal, the inbox or the agent's other work does.
type situation struct{ logLength, children, jobs int }

func (st *state) situation(tx *session.Tx) situation {
	owed := st.agent.Owed(tx)
	return situation{len(tx.Events()), owed[agent.OwedChild], owed[agent.OwedJob]}
}

// react keeps the agent's debt and the question to the driver in step with the state.
func (s *Service) react(tx *session.Tx, st *state) {
	a, driver := st.agent, s.driver.Load()
	st.budgeted.Store(st.Goal != nil && st.Goal.TokenBudget > 0)
	if owed := st.armed && driver != nil; owed != st.owing {
		if st.owing = owed; owed {
			a.Owe(tx, agent.OwedRound, 1)
		} else {
			a.Owe(tx, agent.OwedRound, -1)
		}
	}
	if st.owing && a.Quiet(tx) && len(a.Inbox(tx).NextTurn) > 0 {
		_ = a.Wake(tx) // input that an earlier failure left waiting goes first
	}
	ready := st.owing && a.Quiet(tx)
	if q := st.question; q != nil && (!ready || q.about != st.situation(tx)) {
		q.cancel()
		st.question = nil
	}
	if ready && st.question == nil {
		ctx, cancel := context.WithCancel(context.Background())
		st.question = &question{st.situation(tx), cancel}
		view, about, progress, latest := st.view(), st.question.about, st.progress, tx.Events()[st.roundFrom:]
		q := wire.GoalQuestion{Goal: view.Goal, GoalAccount: view.GoalAccount, RoundsStarted: view.RoundsStarted, Children: about.children, Jobs: about.jobs}
		go func() {
			if q.Children == 0 {
				q.Unchanged = progress.after(ctx, a, q.RoundsStarted, latest)
			}
			s.ask(ctx, st, *driver, q)
		}()
	}
}

// idleWait is how soon a driver that waits for nothing in particular is asked again.
const idleWait = time.Second

func (s *Service) ask(ctx context.Context, st *state, driver Driver, q wire.GoalQuestion) {
	decision, err := func() (_ wire.GoalDecision, err error) {
		defer cordis.Recover(&err)
		// A finished round is stored before the next is reserved.
		if err := cmp.Or(st.agent.Session().Flush(), ctx.Err()); err != nil {
			return wire.GoalDecision{}, err
		}
		return driver(ctx, q)
	}()
	if err == nil && decision == (wire.GoalDecision{}) {
		if q.Children+q.Jobs > 0 {
			return
		}
		select {
		case <-time.After(idleWait):
		case <-ctx.Done():
		}
	}
	failure := s.update(st.agent, func(tx *session.Tx, st *state) error {
		if s.react(tx, st); ctx.Err() != nil {
			return nil
		}
		st.question.cancel()
		if st.question = nil; err == nil {
			err = st.obey(tx, decision)
		}
		st.armed = st.armed && err == nil
		return err
	})
	if failure != nil && !errors.Is(failure, AgentNotLive) {
		s.c.Logger().Error("a goal was disarmed and waits to be resumed", "error", failure)
	}
}

// obey carries out a decision. Reserving a round starts its turn at once, but
// only its admission spends it.
func (st *state) obey(tx *session.Tx, decision wire.GoalDecision) error {
	round, due := st.nextRound()
	switch {
	case decision.Block != nil:
		return st.stop(tx, Change{Verb: Block, Blocker: decision.Block})
	case decision.Prompt == "":
		return nil
	case !due:
		return st.block(tx, "round-limit", "The goal has used all its rounds.")
	}
	st.roundFrom = len(tx.Events())
	prompt := llm.NewText(round.source(), decision.Prompt)
	if err := st.agent.Send(tx, agent.NextTurn, prompt, true); err != nil {
		return st.block(tx, "queue-failed", "The round could not be queued: "+err.Error())
	}
	st.attempt = &attempt{round: round, prompt: prompt, open: true}
	return nil
}
