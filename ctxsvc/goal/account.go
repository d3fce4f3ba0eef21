package goal

import (
	"cmp"
	"context"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/budget"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/verify"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// The events of a goal's account, which change no revision.
const (
	Accounted session.Type[Account] = "goal/account" // all of it, when its terms or its check change
	Spent     session.Type[Account] = "goal/spent"   // its tokens alone
)

// Account is a goal's budget and check.
type Account struct {
	GoalID string `json:"goalId"`
	wire.GoalAccount
}

func (l *Ledger) foldAccount(e session.Event) error {
	account, err := Accounted.Read(e)
	switch {
	case err != nil || l.Goal == nil || l.Goal.ID != account.GoalID:
	case Spent.Is(e):
		l.Goal.Tokens = account.Tokens
	default:
		l.Goal.GoalAccount = account.GoalAccount
	}
	return err
}

func (st *state) logAccount(tx *session.Tx, event session.Type[Account], account wire.GoalAccount) error {
	seq, err := event.Add(tx, Account{st.Goal.ID, account})
	if err != nil {
		return err
	}
	st.folded = seq + 1
	return st.Fold(tx.Events()[seq])
}

// setTerms logs the budget and check command of a change, if they are new.
func (st *state) setTerms(tx *session.Tx, change Change) error {
	account := st.Goal.GoalAccount
	account.TokenBudget = *cmp.Or(change.TokenBudget, &account.TokenBudget)
	if command := strings.TrimSpace(*cmp.Or(change.Verify, &account.Verify)); command != account.Verify {
		account.Verify, account.Check, account.Verified = command, nil, false
	}
	if account == st.Goal.GoalAccount {
		return nil
	}
	return st.logAccount(tx, Accounted, account)
}

// account charges a goal for the requests of its agent and of all that agent's
// descendants, and refuses them once the budget is spent. A person can still talk
// to an agent whose goal has stopped. Until one does, the children that it left at
// work stay within its budget, however it ended.
func (s *Service) account(a *agent.Agent) (charge func(int), refusal error) {
	child := a.Owner() != nil
	for a.Owner() != nil {
		a = a.Owner()
	}
	if found, ok := s.states.Load(a); !ok || !found.(*state).budgeted.Load() {
		return nil, nil
	}
	human := authority.Human(a)
	_ = s.update(a, func(tx *session.Tx, st *state) error { // a goal that cannot be read is disarmed
		goal := st.Goal
		if goal == nil || human && !st.armed {
			st.unheard = false
			return nil
		}
		open := goal.Phase == Active || goal.Phase == Blocked && goal.BlockedReason.Code == wire.HaltBudget
		if !open && (!child || !st.unheard) {
			return nil
		}
		charge = func(tokens int) { s.charge(a, goal.ID, tokens) }
		if refusal = budget.Check(goal.Tokens, goal.TokenBudget); refusal != nil && st.armed {
			return st.block(tx, wire.HaltBudget, refusal.Error())
		}
		return nil
	})
	return charge, refusal
}

func (s *Service) charge(a *agent.Agent, goalID string, tokens int) {
	_ = s.update(a, func(tx *session.Tx, st *state) error { // fails only once the agent has gone
		if st.Goal == nil || st.Goal.ID != goalID {
			return nil
		}
		return st.logAccount(tx, Spent, wire.GoalAccount{Tokens: st.Goal.Tokens + tokens})
	})
}

// Claim completes a goal on a model's word, unless the user's check command says
// otherwise: then it fails with [CheckFailed], and the goal stays as it was.
func (s *Service) Claim(ctx context.Context, a *agent.Agent, ref Ref) (view *View, err error) {
	finish := Change{Verb: Finish, Ref: ref}
	var command string
	err = s.update(a, func(_ *session.Tx, st *state) error {
		next, err := st.next(finish)
		// Otherwise a model could trade a spent budget for a new goal that has none.
		if command = next.Verify; err == nil && command == "" && !st.armed && budget.Check(next.Tokens, next.TokenBudget) != nil {
			return InvalidTransition.Errorf("the goal has spent its budget, so only the user can go on with it (/goal budget TOKENS) or end it (/goal clear)")
		}
		return err
	})
	var check *wire.Check
	if err == nil && command != "" {
		check, err = verify.Check(ctx, a, command)
	}
	if err != nil {
		return nil, err
	}
	err = s.update(a, func(tx *session.Tx, st *state) error {
		if st.Goal == nil || st.Goal.Ref() != ref || st.Goal.Verify != command {
			return StaleRevision.Errorf("the goal changed while it was being checked: read it again")
		}
		if account := st.Goal.GoalAccount; check != nil {
			account.Check, account.Verified = check, check.Passed
			if err := st.logAccount(tx, Accounted, account); err != nil {
				return err
			}
			if !check.Passed {
				return CheckFailed.Errorf("the goal is not complete, because the user's check failed (%s). Fix the cause, not the check.\nCommand: %s\nOutput:\n%s", check.Ending, command, check.Output)
			}
		}
		err := st.change(tx, finish)
		view = st.view()
		return err
	})
	return view, err
}
