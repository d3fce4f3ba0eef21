package goal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func budgetRig(t *testing.T) *rig {
	r := newRig(t, dshtest.Options{Model: modeltest.Steps(modeltest.Reply{Text: "ok", PromptTokens: 90})}, nil)
	require.NoError(t, r.try(goal.Change{Verb: goal.Create, Objective: new("ship"), TokenBudget: new(50)}))
	return r
}

// delegate runs a child, and returns why it failed.
func (r *rig) delegate() error {
	child, err := dshtest.Service(r.Tree, subagent.Key).Start(r.t.Context(), "spawn", r.agent, subagent.Request{Prompt: "help"})
	require.NoError(r.t, err)
	result, err := child.Wait()
	require.NoError(r.t, err)
	require.NoError(r.t, child.Dispose())
	if result.Cause == nil {
		return nil
	}
	return result.Cause
}

func TestModelCannotCompleteAGoalToShedItsSpentBudget(t *testing.T) {
	r := budgetRig(t)
	require.NoError(t, r.delegate())
	require.ErrorIs(t, r.delegate(), budget.Spent)
	_, err := r.goals.Claim(t.Context(), r.agent, r.view().Ref())
	assert.ErrorContains(t, err, "only the user")
}

func TestChildrenLeftAtWorkStayWithinTheBudget(t *testing.T) {
	r := budgetRig(t)
	_, err := r.goals.Claim(t.Context(), r.agent, r.view().Ref())
	require.NoError(t, err)
	require.NoError(t, r.delegate())
	require.ErrorIs(t, r.delegate(), budget.Spent)
	r.Ask(r.agent, "something else now")
	assert.NoError(t, r.delegate())
}

func TestAQuotaErrorBlocksTheGoalUntilItIsResumed(t *testing.T) {
	r := newRig(t, dshtest.Options{Model: modeltest.Steps(modeltest.Reply{Status: 402, Text: "Insufficient Balance"})}, alwaysGoOn)
	r.create(9)
	for rounds := 1; rounds <= 2; rounds++ {
		r.Wait(r.agent)
		require.Equal(t, []any{"quota", rounds}, []any{r.view().BlockedReason.Code, len(r.Model.Requests())})
		require.NoError(t, r.try(goal.Change{Verb: goal.Resume}))
	}
	r.Wait(r.agent)
}

func TestModelCannotSetABudgetOrACheck(t *testing.T) {
	create := modeltest.Use("create_goal", `{"objective": "ship", "token_budget": 5, "tokenBudget": 5, "verify": "true"}`)
	r := newRig(t, dshtest.Options{Model: modeltest.Steps(create, modeltest.Say("ok"))}, nil)
	r.Ask(r.agent, "make a goal")
	assert.Zero(t, r.view().GoalAccount)
}
