package goal

import (
	"cmp"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

func (v *View) checkBudget() error { return budget.Check(v.Tokens, v.TokenBudget) }

func (st *state) logAccount(tx *session.Tx, kind session.Type[Account], account wire.GoalAccount) error {
	return write(tx, st, kind, Account{st.Goal.ID, account})
}

// setBudgetAndCheck logs the budget and check command of a change, if they are new.
func (st *state) setBudgetAndCheck(tx *session.Tx, change Change) error {
	account := st.Goal.GoalAccount
	if change.TokenBudget != nil {
		account.TokenBudget = *change.TokenBudget
	}
	command := strings.TrimSpace(*cmp.Or(change.Verify, &account.Verify))
	if command != account.Verify {
		account.Verify = command
		account.Check, account.Verified = nil, false // The old result says nothing about a new command.
	}
	if account == st.Goal.GoalAccount {
		return nil
	}
	return st.logAccount(tx, Accounted, account)
}

// account charges a goal for the requests of its agent and of all that agent's
// descendants, and refuses them once the budget is spent. However a goal stops, that
// goes on until a person next speaks to the agent, which a person always can.
func (s *Service) account(a *agent.Agent) (charge func(int), refusal error) {
	child := a.Owner() != nil
	for a.Owner() != nil {
		a = a.Owner()
	}
	if found, ok := s.states.Load(a); !ok || !found.(*state).budgeted.Load() {
		return nil, nil
	}
	human := authority.Human(a)
	_ = s.update(a, func(tx *session.Tx, st *state) error { // A goal that cannot be read is disarmed.
		goal := st.Goal
		if goal == nil {
			return nil
		}
		inForce := goal.Phase == Active || goal.Phase == Blocked && goal.BlockedReason.Code == wire.HaltBudget
		if !st.unattended && (human || !inForce) {
			return nil
		}
		charge = func(tokens int) { s.charge(a, goal.ID, tokens) }
		if !child && !inForce && goal.Phase != Paused { // The goal has ended, and the agent may say how.
			return nil
		}
		refusal = goal.checkBudget()
		if refusal != nil && st.armed {
			return st.block(tx, wire.HaltBudget, refusal.Error())
		}
		return nil
	})
	return charge, refusal
}

func (s *Service) charge(a *agent.Agent, goalID string, tokens int) {
	_ = s.update(a, func(tx *session.Tx, st *state) error { // It fails only once the agent has gone.
		if st.Goal == nil || st.Goal.ID != goalID {
			return nil
		}
		return st.logAccount(tx, Spent, wire.GoalAccount{Tokens: st.Goal.Tokens + tokens})
	})
}
