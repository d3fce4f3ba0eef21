package title_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func titles(t *testing.T, a *agent.Agent) (all []string) {
	for _, logged := range dshtest.Logged(t, a.Session(), title.Logged) {
		all = append(all, logged.Title)
	}
	return all
}

func TestFirstMessageGivesTheTitle(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{title.Plugin()}})
	for message, want := range map[string]string{
		"\n Fix the\r\nfailing test in the parser": "Fix the failing test in",
		"请帮我修复解析器里那个一直失败的测试用例":                     "请帮我修复解析器里那个一直",
		"\x1b[2Jclear": "\ufffd[2Jclear",
	} {
		a := tree.Agent()
		tree.Ask(a, message)
		tree.Ask(a, "and then")
		assert.Equal(t, []string{want}, titles(t, a))
	}
	child := tree.Start(agent.Spec{Header: session.Header{Origin: session.OriginSubagent}})
	tree.Ask(child, "a task")
	assert.Empty(t, titles(t, child))
	assert.Len(t, tree.Model.Requests(), 7)
}

func withModel(t *testing.T, write modeltest.Script) (*dshtest.Tree, *agent.Agent) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{title.Plugin(), title.ModelPlugin()},
		Model: func(r *modeltest.Request) modeltest.Reply {
			if dshtest.IsTitle(r) {
				return write(r)
			}
			return modeltest.Say("done")
		}})
	a := tree.Agent()
	assert.Equal(t, session.Completed, tree.Ask(a, "fix it").Kind)
	dshtest.Eventually(t, func() bool { return len(tree.Model.Requests()) == 2 }, "the title is asked for")
	return tree, a
}

func TestModelImprovesTheTitle(t *testing.T) {
	_, a := withModel(t, modeltest.Steps(modeltest.Say("\"Parser repair\"\nI hope that helps.")))
	dshtest.Eventually(t, func() bool { return len(titles(t, a)) == 2 }, "the title is logged")
	assert.Equal(t, []string{"fix it", "Parser repair"}, titles(t, a))
}

func TestSilentModelHoldsUpNothing(t *testing.T) {
	tree, a := withModel(t, modeltest.Steps(modeltest.Reply{Text: "Par", Hang: true}))
	service := dshtest.Service(tree, title.Key)
	require.Error(t, service.Rename(a.Session(), " \n"))
	require.NoError(t, service.Rename(a.Session(), "My\nname"))
	a.Dispose()
	assert.Equal(t, []string{"fix it", "My name"}, titles(t, a))
}
