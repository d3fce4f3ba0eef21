package plan_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/person/plan"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, model modeltest.Script) *dshtest.Tree {
	return dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{plan.Plugin(), questions.Plugin()}, Model: model})
}

// modes says, for each request, whether it was in plan mode and how many notices it had.
func modes(tree *dshtest.Tree) (active []bool, notices []int) {
	for _, r := range tree.Model.Requests() {
		active = append(active, strings.Contains(r.Texts("system")[0], "You are in plan mode"))
		notices = append(notices, strings.Count(strings.Join(r.Texts("user"), ""), "turned plan mode"))
	}
	return active, notices
}

func TestOnlyAPlainApprovalEndsPlanMode(t *testing.T) {
	submit := modeltest.Use("exit_plan_mode", `{"plan":"# Plan"}`)
	tree := boot(t, modeltest.Steps(modeltest.Use("exit_plan_mode", `{"plan":"no heading"}`), submit, submit, submit, submit, submit, modeltest.Say("done")))
	answers := []questions.Answer{{Selected: []string{"Approve"}, Custom: "but add tests"}, {Selected: []string{"Keep planning"}}, {}, {Selected: []string{"Approve"}}}
	require.NoError(t, dshtest.Service(tree, questions.Key).Register(tree.Context, func(_ context.Context, _ *agent.Agent, asked []questions.Question) ([]questions.Answer, error) {
		assert.Equal(t, "# Plan", asked[0].Detail)
		answer := answers[0]
		if answers, answer.ID = answers[1:], asked[0].ID; answer.Selected == nil {
			return nil, questions.Cancelled
		}
		return []questions.Answer{answer}, nil
	}))
	a := tree.Agent()
	_, err := dshtest.Service(tree, commands.Key).Run(t.Context(), a, "/plan add a flag")
	require.NoError(t, err)
	tree.Wait(a)

	active, notices := modes(tree)
	require.Equal(t, []bool{true, true, true, true, true, false, false}, active)
	assert.Zero(t, notices[6])
	last := tree.Model.Requests()[6]
	assert.True(t, last.Mentions("add a flag"))
	for i, want := range []string{"# heading", "but add tests", "keep planning", "wait for", "is approved", "only available in plan mode"} {
		assert.Contains(t, last.Texts("tool")[i], want)
	}
	assert.Equal(t, []plan.Mode{{Active: true}, {Active: false}}, dshtest.Logged(t, a.Session(), plan.ModeSet))
}

func TestASwitchDuringATurnWaitsForTheNextStep(t *testing.T) {
	asked, answer := make(chan struct{}), make(chan struct{})
	tree := boot(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			close(asked)
			<-answer
		}
		return modeltest.Say("done")
	})
	a := tree.Agent()
	set := func(active bool, want plan.Outcome) {
		t.Helper()
		outcome, err := dshtest.Service(tree, plan.Key).Set(a, active)
		assert.NoError(t, err)
		assert.Equal(t, want, outcome)
	}
	require.NoError(t, a.Followup(dshtest.Human("first")))
	<-asked
	set(false, plan.Noop)
	set(true, plan.Queued)
	set(false, plan.Cancelled)
	set(true, plan.Queued)
	set(true, plan.Noop)
	assert.Empty(t, dshtest.Logged(t, a.Session(), plan.ModeSet))
	close(answer)
	tree.Wait(a)
	tree.Ask(a, "second")
	set(false, plan.Committed)
	set(true, plan.Committed)
	a.Dispose()
	a = tree.Resume(a.ID())
	tree.Ask(a, "third")
	set(false, plan.Committed)
	tree.Ask(a, "fourth")

	active, notices := modes(tree)
	assert.Equal(t, []bool{false, true, true, false}, active)
	assert.Equal(t, []int{0, 1, 1, 2}, notices)
}
