package goal

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// change applies a verb, and announces it.
func (st *state) change(tx *session.Tx, change Change) error {
	next, err := st.next(change)
	if err != nil {
		return err
	}
	// An edit of the budget or the check alone is no new revision.
	if st.Goal == nil || next.Ref() != st.Goal.Ref() {
		if err := write(tx, st, Logged, newRecord(change.Verb, next)); err != nil {
			return err
		}
	}
	if change.Verb == Create || change.Verb == Edit {
		if err := st.setBudgetAndCheck(tx, change); err != nil {
			return err
		}
	}
	if change.Verb != Edit {
		st.armed = change.Verb == Create || change.Verb == Resume
		if st.armed {
			st.unattended = true
			st.held = false
			st.armedByTurn = change.ByModel
		}
		st.progress = &progress{round: next.RoundsStarted}
	}
	notice := Notice{st.agent, change.Verb, next.Ref(), st.view()}
	tx.After(func() { Changed.Notify(st.agent.Context(), notice) })
	return nil
}

// stop pauses or blocks the current goal, and disarms it even if that fails.
func (st *state) stop(tx *session.Tx, change Change) error {
	st.armed = false
	change.Ref = st.Goal.Ref()
	return st.change(tx, change)
}

func (st *state) block(tx *session.Tx, code, message string) error {
	return st.stop(tx, Change{Verb: Block, Blocker: &wire.Blocker{Code: code, Message: message}})
}

// next checks a change and returns the goal that it leads to.
func (st *state) next(change Change) (View, error) {
	switch {
	case change.TokenBudget != nil && *change.TokenBudget < 0:
		return View{}, InvalidBudget.Errorf("a budget cannot be negative")
	case change.Verb == Create:
		return st.created(change)
	case st.Goal == nil:
		return View{}, NotFound.Errorf("there is no goal")
	case !st.accepts(change.Verb, change.Ref):
		return View{}, StaleRevision.Errorf("that is not the current goal and revision: read the goal again")
	case change.Verb == Resume && st.armed:
		return View{}, InvalidTransition.Errorf("the goal is already running")
	case change.Verb == Resume && st.Goal.checkBudget() != nil:
		return View{}, InvalidTransition.Errorf("the goal has spent its budget of %d tokens, "+
			"which only the user can raise, with /goal budget TOKENS", st.Goal.TokenBudget)
	case change.Verb == Edit && change.Objective == nil && change.MaxGoalRounds == nil:
		if change.TokenBudget == nil && change.Verify == nil {
			return View{}, InvalidEdit.Errorf("an edit needs a new objective or a new round limit (maxGoalRounds)")
		}
		return *st.Goal, nil
	}
	next, err := st.Goal.after(change.Verb)
	if err != nil {
		return View{}, err
	}
	next.UpdatedAt = max(time.Now().UnixMilli(), next.UpdatedAt)
	err = change.fill(&next.Goal)
	return next, err
}

func (st *state) created(change Change) (View, error) {
	now := time.Now().UnixMilli()
	next := View{
		Goal:      wire.Goal{ID: "goal-" + uuid.NewString(), Revision: 1, Phase: Active},
		CreatedAt: now,
		UpdatedAt: now,
	}
	if err := change.fill(&next.Goal); err != nil {
		return View{}, err
	}
	if st.Goal != nil && st.Goal.Phase != Complete {
		return View{}, AlreadyExists.Errorf("there is already an unfinished goal: edit, complete or clear it first")
	}
	return next, nil
}

// fill gives a goal what the change says, and checks the result.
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
