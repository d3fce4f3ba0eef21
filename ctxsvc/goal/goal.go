// Package goal keeps one objective in an agent's own session, and continues the
// conversation in rounds until it is met. The log is a goal's only durable
// source; permission to continue, being armed, is never stored.
package goal

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/budget"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "goals"

// Changed announces each verb, in the agent's scope.
const Changed cordis.Emit[Notice] = "goal/changed"

// Notice is a verb that took effect.
type Notice struct {
	Agent *agent.Agent
	Verb  Verb
	Ref   Ref
	Goal  *View // nil after a clear
}

// The codes of goals.
const (
	AgentNotLive       fault.Code = "GOAL_AGENT_NOT_LIVE"
	NotFound           fault.Code = "GOAL_NOT_FOUND"
	StaleRevision      fault.Code = "GOAL_STALE_REVISION"
	AlreadyExists      fault.Code = "GOAL_ALREADY_EXISTS"
	InvalidObjective   fault.Code = "GOAL_INVALID_OBJECTIVE"
	InvalidMaxRounds   fault.Code = "GOAL_INVALID_MAX_ROUNDS"
	InvalidEdit        fault.Code = "GOAL_INVALID_EDIT"
	InvalidBlockReason fault.Code = "GOAL_INVALID_BLOCK_REASON"
	InvalidTransition  fault.Code = "GOAL_INVALID_TRANSITION"
	InvalidBudget      fault.Code = "GOAL_INVALID_BUDGET"
	CheckFailed        fault.Code = "GOAL_CHECK_FAILED"
)

// The phases of a goal.
const (
	Active   = "active"
	Paused   = "paused"
	Blocked  = "blocked"
	Complete = "complete"
)

// Verb is a way to change a goal.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Edit   Verb = "edit"
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Finish Verb = "complete"
	Block  Verb = "block"
	Clear  Verb = "clear"
)

// Ref names a goal at one revision.
type Ref struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
}

// View is a goal as it is now.
type View struct {
	wire.Goal
	wire.GoalAccount
	RoundsStarted int   `json:"roundsStarted"`
	CreatedAt     int64 `json:"createdAt"` // Unix milliseconds
	UpdatedAt     int64 `json:"updatedAt"`
	Armed         bool  `json:"armed"`
}

// Ref returns what a verb needs in order to change this revision.
func (v *View) Ref() Ref { return Ref{v.ID, v.Revision} }

// Change is a verb with its input. The service checks no authority: its callers do.
type Change struct {
	Verb          Verb
	Ref           Ref           // for all but Create, the revision that the caller saw
	Objective     *string       // Create, Edit
	MaxGoalRounds *int          // Create, Edit
	Blocker       *wire.Blocker // Block
	// These are for Create and Edit, and only on a person's own word. Zero removes
	// one. An edit of nothing else keeps the revision.
	TokenBudget *int
	Verify      *string
}

type config struct {
	DefaultMaxGoalRounds int    `json:"defaultMaxGoalRounds,omitzero" min:"1"`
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
			agent.StatusChanged.On(c, func(change agent.StatusChange) error { return s.poke(change.Agent) }),
			agent.OwedChanged.On(c, s.poke),
			agent.Disposed.On(c, func(a *agent.Agent) error {
				defer s.states.Delete(a)
				return s.poke(a)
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

// Disarm withdraws permission to continue, and logs nothing.
func (s *Service) Disarm(a *agent.Agent) error {
	return s.update(a, func(_ *session.Tx, st *state) error {
		st.armed = false
		return nil
	})
}

// Change applies a verb and returns the new goal, which is nil after a clear. It
// adds nothing to the model's context and cancels no turn.
func (s *Service) Change(a *agent.Agent, change Change) (view *View, err error) {
	if change.Verb == Create {
		change.MaxGoalRounds = cmp.Or(change.MaxGoalRounds, &s.DefaultMaxGoalRounds)
		change.TokenBudget, change.Verify = cmp.Or(change.TokenBudget, &s.TokenBudget), cmp.Or(change.Verify, &s.Verify)
	}
	err = s.update(a, func(tx *session.Tx, st *state) error {
		if err := st.change(tx, change); err != nil {
			return err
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

// state is one agent's goal. The lock of the agent's session guards it.
type state struct {
	Ledger
	agent  *agent.Agent
	folded int   // how much of the log the ledger has seen
	broken error // why the log cannot be replayed

	armed    bool
	cancels  int  // the agent's count when it was last looked at
	owing    bool // the agent has been told that it is owed a round
	question *question
	attempt  *attempt

	budgeted  atomic.Bool // lets requests pass without the lock
	unheard   bool        // no person has spoken since it was last armed and then stopped
	progress  *progress
	roundFrom int // where the latest round starts in the log
}

func (st *state) view() *View {
	if st.Goal == nil {
		return nil
	}
	view := *st.Goal
	if view.Armed = st.armed; view.BlockedReason != nil {
		view.BlockedReason = new(*view.BlockedReason)
	}
	if view.Check != nil {
		view.Check = new(*view.Check)
	}
	return &view
}

func (st *state) change(tx *session.Tx, change Change) error {
	next, err := st.next(change)
	if err != nil {
		return err
	}
	ref := Ref{next.ID, next.Revision}
	if st.Goal == nil || ref != st.Goal.Ref() {
		err = st.log(tx, change.Verb, next)
	}
	if err == nil && (change.Verb == Create || change.Verb == Edit) {
		err = st.setTerms(tx, change)
	}
	if err != nil {
		return err
	}
	if change.Verb != Edit {
		st.armed, st.progress = change.Verb == Create || change.Verb == Resume, &progress{round: next.RoundsStarted}
		st.unheard = st.unheard || st.armed
	}
	notice := Notice{st.agent, change.Verb, ref, st.view()}
	tx.After(func() { Changed.Notify(st.agent.Context(), notice) })
	return nil
}

func (st *state) log(tx *session.Tx, verb Verb, next View) error {
	record := record{Kind: string(Logged), Version: 1, Operation: verb}
	if verb == Clear {
		record.Cleared, record.ClearedAt = new(next.Ref()), &next.UpdatedAt
	} else {
		record.Goal, record.RoundsStarted, record.CreatedAt, record.UpdatedAt = &next.Goal, &next.RoundsStarted, &next.CreatedAt, &next.UpdatedAt
	}
	seq, err := Logged.Add(tx, record)
	if err == nil {
		st.folded, err = seq+1, st.Fold(tx.Events()[seq])
	}
	return err
}

// next checks a change and returns the goal that it leads to.
func (st *state) next(change Change) (View, error) {
	now := time.Now().UnixMilli()
	if change.TokenBudget != nil && *change.TokenBudget < 0 {
		return View{}, InvalidBudget.Errorf("a budget cannot be negative")
	}
	if change.Verb == Create {
		next := View{Goal: wire.Goal{ID: "goal-" + uuid.NewString(), Revision: 1, Phase: Active}, CreatedAt: now, UpdatedAt: now}
		change.Objective = cmp.Or(change.Objective, new(""))
		err := change.fill(&next.Goal)
		if err == nil && st.Goal != nil && st.Goal.Phase != Complete {
			err = AlreadyExists.Errorf("there is already an unfinished goal: edit, complete or clear it first")
		}
		return next, err
	}
	switch {
	case st.Goal == nil:
		return View{}, NotFound.Errorf("there is no goal")
	case st.Goal.Ref() != change.Ref:
		return View{}, StaleRevision.Errorf("that is not the current goal and revision: read the goal again")
	case change.Verb == Resume && st.armed:
		return View{}, InvalidTransition.Errorf("the goal is already running")
	case change.Verb == Resume && budget.Check(st.Goal.Tokens, st.Goal.TokenBudget) != nil:
		return View{}, InvalidTransition.Errorf("the goal has spent its budget of %d tokens, which only the user can raise, with /goal budget TOKENS", st.Goal.TokenBudget)
	}
	next, err := st.Goal.after(change.Verb)
	if next.UpdatedAt = max(now, next.UpdatedAt); err != nil {
		return next, err
	}
	if change.Verb == Edit && change.Objective == nil && change.MaxGoalRounds == nil {
		if change.TokenBudget != nil || change.Verify != nil {
			return *st.Goal, nil
		}
		return next, InvalidEdit.Errorf("an edit needs a new objective or a new round limit (maxGoalRounds)")
	}
	err = change.fill(&next.Goal)
	return next, err
}

func (change Change) fill(goal *wire.Goal) error {
	if change.Verb == Create || change.Verb == Edit {
		goal.Objective = strings.TrimSpace(*cmp.Or(change.Objective, &goal.Objective))
		goal.MaxGoalRounds = *cmp.Or(change.MaxGoalRounds, &goal.MaxGoalRounds)
	}
	if change.Verb == Block {
		blocker := *cmp.Or(change.Blocker, new(wire.Blocker))
		blocker.Message = strings.TrimSpace(blocker.Message)
		goal.BlockedReason = &blocker
	}
	return checkContent(*goal)
}
