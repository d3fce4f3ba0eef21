package goal

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Claim completes a goal on a model's word, unless the user's check command says
// otherwise: then it fails with [CheckFailed], and the goal stays as it was.
func (s *Service) Claim(ctx context.Context, a *agent.Agent, ref Ref) (view *View, err error) {
	var command string
	err = s.update(a, func(_ *session.Tx, st *state) (err error) {
		command, err = st.mayClaim(ref)
		return err
	})
	if err != nil {
		return nil, err
	}
	var check *wire.Check
	if command != "" { // The check may take minutes, so no lock is held.
		if check, err = verify.Check(ctx, a, command); err != nil {
			return nil, err
		}
	}
	err = s.update(a, func(tx *session.Tx, st *state) error {
		if st.Goal == nil || !st.accepts(Finish, ref) || st.Goal.Verify != command {
			return StaleRevision.Errorf("the goal changed while it was being checked: read it again")
		}
		if err := st.noteCheck(tx, check); err != nil {
			return err
		}
		err := st.change(tx, Change{Verb: Finish, Ref: ref})
		view = st.view()
		return err
	})
	return view, err
}

// mayClaim returns the command, if any, that must pass before the goal is complete.
func (st *state) mayClaim(ref Ref) (command string, _ error) {
	next, err := st.next(Change{Verb: Finish, Ref: ref})
	if err != nil {
		return "", err
	}
	// Otherwise a model could trade a spent budget for a new goal that has none.
	if next.Verify == "" && !st.armed && next.checkBudget() != nil {
		return "", InvalidTransition.Errorf("the goal has spent its budget, " +
			"so only the user can go on with it (/goal budget TOKENS) or end it (/goal clear)")
	}
	return next.Verify, nil
}

// noteCheck logs a check, if there was one, and fails if it did.
func (st *state) noteCheck(tx *session.Tx, check *wire.Check) error {
	if check == nil {
		return nil
	}
	account := st.Goal.GoalAccount
	account.Check, account.Verified = check, check.Passed
	if err := st.logAccount(tx, Accounted, account); err != nil || check.Passed {
		return err
	}
	return CheckFailed.Errorf("the goal is not complete, because the user's check failed (%s). "+
		"Fix the cause, not the check.\nCommand: %s\nOutput:\n%s",
		check.Ending, check.Command, check.Output)
}
