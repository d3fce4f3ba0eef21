package questionstool_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/person/questions"
	"github.com/dsh-go/dsh/ctxsvc/person/questions/questionstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestAskUserQuestion(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{questions.Plugin(), questionstool.Plugin()}})
	service, a := dshtest.Service(tree, questions.Key), tree.Agent()
	const ask = `{"questions":[{"id":"one","question":"Which?","options":[{"label":"x"}]},{"id":"many","question":"And?","multi_select":true}]}`
	assert.ErrorIs(t, tree.Call(a, "ask_user_question", ask).Err, questions.NoProvider)

	ctx, withdraw := context.WithCancel(t.Context())
	provider := func(context.Context, *agent.Agent, []questions.Question) ([]questions.Answer, error) {
		withdraw()
		return []questions.Answer{{ID: "many", Selected: []string{"x"}, Custom: "y"}, {ID: "one", Selected: []string{"x"}, Custom: "y"}}, nil
	}
	require.NoError(t, service.Register(tree.Context, provider))
	assert.ErrorIs(t, service.Register(tree.Context, provider), questions.DuplicateProvider)
	_, err := service.Ask(ctx, a, questions.Question{ID: "one"})
	assert.ErrorIs(t, err, questions.Aborted)
	_, err = service.Ask(t.Context(), a, questions.Question{Intent: questions.PlanReview})
	assert.ErrorIs(t, err, questions.BadIntent)

	assert.Equal(t, `{"answers":[{"id":"one","selected":[],"custom":"y"},{"id":"many","selected":["x"],"custom":"y"}]}`, tree.Call(a, "ask_user_question", ask).Text)
	assert.ErrorIs(t, tree.Call(a, "ask_user_question", `{"questions":[]}`).Err, questions.Empty)
	assert.ErrorIs(t, tree.Call(tree.Start(agent.Spec{Owner: a}), "ask_user_question", ask).Err, questions.DelegatedCaller)
	a.Dispose()
	_, err = service.Ask(t.Context(), a, questions.Question{ID: "one"})
	assert.ErrorIs(t, err, questions.CallerNotLive)
}
