package goal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Driver is the policy that decides whether an idle agent takes another round.
// It may take its time: its context ends, and its answer is ignored, as soon as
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
		_ = s.update(a.(*agent.Agent), func(tx *session.Tx, st *state) error { // An agent that has gone needs nothing.
			st.armed = false
			if st.attempt != nil {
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

// question is a decision that the driver has been asked for.
type question struct {
	about  situation
	cancel context.CancelFunc
}

// situation differs whenever the goal, the inbox or the agent's other work does.
type situation struct{ logLength, children, jobs int }

func (st *state) situation(tx *session.Tx) situation {
	work := st.agent.Outstanding(tx)
	return situation{len(tx.Events()), work[agent.ChildWork], work[agent.JobWork]}
}

// react keeps the agent's outstanding work and the question to the driver in step with the state.
func (s *Service) react(tx *session.Tx, st *state) {
	a, driver := st.agent, s.driver.Load()
	st.budgeted.Store(st.Goal != nil && st.Goal.TokenBudget > 0)
	st.setRoundPending(tx, st.armed && driver != nil)
	if st.roundPending && a.Quiet(tx) && len(a.Inbox(tx).NextTurn) > 0 {
		_ = a.Wake(tx) // Input that an earlier failure left waiting goes first.
	}
	ready := st.roundPending && a.Quiet(tx)
	if q := st.question; q != nil && (!ready || q.about != st.situation(tx)) {
		st.dropQuestion()
	}
	if ready && st.question == nil {
		s.ask(tx, st, *driver)
	}
}

// setRoundPending tells the agent whether a round is to come, so that it does not look finished.
func (st *state) setRoundPending(tx *session.Tx, pending bool) {
	switch {
	case pending && !st.roundPending:
		st.agent.AddOutstanding(tx, agent.RoundWork, 1)
	case !pending && st.roundPending:
		st.agent.AddOutstanding(tx, agent.RoundWork, -1)
	}
	st.roundPending = pending
}

func (st *state) dropQuestion() {
	st.question.cancel()
	st.question = nil
}

// idleWait is how soon a driver that waits for nothing in particular is asked again.
const idleWait = time.Second

// ask puts a question to the driver, which answers outside the lock.
func (s *Service) ask(tx *session.Tx, st *state, driver Driver) {
	ctx, cancel := context.WithCancel(context.Background())
	about, view := st.situation(tx), st.view()
	st.question = &question{about, cancel}
	q := wire.GoalQuestion{
		Goal:          view.Goal,
		GoalAccount:   view.GoalAccount,
		RoundsStarted: view.RoundsStarted,
		Children:      about.children,
		Jobs:          about.jobs,
	}
	progress, latestRound := st.progress, tx.Events()[st.roundFrom:]
	go func() {
		if q.Children == 0 {
			q.Unchanged = progress.after(ctx, st.agent, q.RoundsStarted, latestRound)
		}
		decision, err := callDriver(ctx, st.agent, driver, q)
		if err == nil && decision == (wire.GoalDecision{}) {
			if q.Children+q.Jobs > 0 {
				return // The driver is asked again when one of them ends.
			}
			select {
			case <-time.After(idleWait):
			case <-ctx.Done():
			}
		}
		s.answer(ctx, st.agent, decision, err)
	}()
}

func callDriver(ctx context.Context, a *agent.Agent, drive Driver, q wire.GoalQuestion) (
	_ wire.GoalDecision, err error,
) {
	defer cordis.Recover(&err)
	// A finished round is stored before the next is reserved.
	if err := a.Session().Flush(); err != nil {
		return wire.GoalDecision{}, err
	}
	if err := ctx.Err(); err != nil {
		return wire.GoalDecision{}, err
	}
	return drive(ctx, q)
}

// answer acts on the driver's decision or failure, unless ctx says that the question is out of date.
func (s *Service) answer(ctx context.Context, a *agent.Agent, decision wire.GoalDecision, failure error) {
	err := s.update(a, func(tx *session.Tx, st *state) error {
		s.react(tx, st)
		if ctx.Err() != nil {
			return nil
		}
		st.dropQuestion()
		if failure == nil {
			failure = st.applyDecision(tx, decision)
		}
		if failure != nil {
			st.armed = false
		}
		return failure
	})
	if err != nil && !errors.Is(err, AgentNotLive) {
		s.c.Logger().Error("a goal was disarmed and waits to be resumed", "error", err)
	}
}

// applyDecision carries out a decision. Reserving a round starts its turn at once, but
// only its admission spends it.
func (st *state) applyDecision(tx *session.Tx, decision wire.GoalDecision) error {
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
	view := st.view()
	subject := fmt.Sprintf("%d/%d: %s", round.Round, view.MaxGoalRounds, view.Objective)
	prompt.Source.Display = &wire.Display{Kind: wire.ShowRound, Subject: subject}
	if err := st.agent.Send(tx, agent.NextTurn, prompt, true); err != nil {
		return st.block(tx, "queue-failed", "The round could not be queued: "+err.Error())
	}
	st.attempt = &attempt{round: round, prompt: prompt, open: true}
	return nil
}
