package goal

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	DefaultMaxGoalRounds int    `json:"defaultMaxGoalRounds,omitzero" min:"1" doc:"the round limit of a goal that is given none"`
	TokenBudget          int    `json:"tokenBudget,omitzero" min:"0" doc:"the budget of a goal that is given none; 0 is no limit"`
	Verify               string `json:"verify,omitzero" doc:"the check command of a goal that is given none"`
}

// Service keeps the goals of live agents.
type Service struct {
	config
	c      *cordis.Context
	agents *agent.Service
	states sync.Map // *agent.Agent to *state
	driver atomic.Pointer[Driver]
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Define("goal", config{DefaultMaxGoalRounds: 256}, func(c *cordis.Context, config config) error {
		s := &Service{config: config, c: c, agents: agent.Key.Use(c)}
		return errors.Join(
			agent.PreStep.On(c, s.admit, cordis.Prepend),
			agent.PreStep.On(c, s.hold, cordis.Prepend),
			agent.TurnEnded.On(c, s.afterTurn),
			agent.StatusChanged.On(c, func(change agent.StatusChange) error { return s.refresh(change.Agent) }),
			agent.OutstandingChanged.On(c, s.refresh),
			agent.Disposed.On(c, func(a *agent.Agent) error {
				defer s.states.Delete(a)
				return s.refresh(a)
			}),
			budget.Meter(c, s.account),
			Key.Provide(c, s),
		)
	}, agent.Key)
}

// Get returns the agent's goal, or nil if it has none.
func (s *Service) Get(a *agent.Agent) (view *View, err error) {
	err = s.update(a, func(_ *session.Tx, st *state) error {
		view = st.view()
		return nil
	})
	return view, err
}

// Change applies a verb and returns the new goal, which is nil after a clear. It
// adds nothing to the model's context. Pausing or clearing an unfinished goal stops
// the turn and the children that work on it, and does not wait for them.
func (s *Service) Change(a *agent.Agent, change Change) (view *View, err error) {
	if change.Verb == Create {
		change.MaxGoalRounds = cmp.Or(change.MaxGoalRounds, &s.DefaultMaxGoalRounds)
		change.TokenBudget = cmp.Or(change.TokenBudget, &s.TokenBudget)
		change.Verify = cmp.Or(change.Verify, &s.Verify)
	}
	err = s.update(a, func(tx *session.Tx, st *state) error {
		atWork := st.unattended && st.Goal != nil && st.Goal.Phase != Complete
		if err := st.change(tx, change); err != nil {
			return err
		}
		if atWork && (change.Verb == Pause || change.Verb == Clear) {
			st.stopWork(tx, change.ByModel)
		}
		view = st.view()
		return nil
	})
	return view, err
}

func (s *Service) update(a *agent.Agent, fn func(*session.Tx, *state) error) error {
	return a.Session().Update(func(tx *session.Tx) error { return s.updateIn(tx, a, fn) })
}

// updateIn runs fn on the agent's state, brought up to date before and acted on after.
func (s *Service) updateIn(tx *session.Tx, a *agent.Agent, fn func(*session.Tx, *state) error) error {
	if s.agents.Get(a.ID()) != a {
		return AgentNotLive.Errorf("agent %s is not live", a.ID())
	}
	found, _ := s.states.LoadOrStore(a, &state{agent: a})
	st := found.(*state)
	defer s.react(tx, st)
	if err := st.catchUp(tx); err != nil {
		return err
	}
	return fn(tx, st)
}

// refresh acts on whatever has happened to an agent whose goal has been looked at.
func (s *Service) refresh(a *agent.Agent) error {
	if found, ok := s.states.Load(a); ok {
		a.Session().Mutate(func(tx *session.Tx) {
			st := found.(*state)
			_ = st.catchUp(tx) // A failure disarms the goal, and every reader gets the error.
			s.react(tx, st)
		})
	}
	return nil
}
