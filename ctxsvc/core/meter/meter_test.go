package meter_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, model modeltest.Script) (*dshtest.Tree, *agent.Agent, *meter.Service) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{meter.Plugin()}, Model: model})
	return tree, tree.Agent(), dshtest.Service(tree, meter.Key)
}

// The counts are those of DeepSeek's tokenizer.
func TestEstimateHoldsForProseChineseCodeAndJSON(t *testing.T) {
	for text, tokens := range map[string]int{
		"The session log is the only record of a conversation, so nothing that the model has seen may be missing from it.": 24,
		"会话日志是对话的唯一记录，因此模型看到的任何内容都不能从中丢失。压缩只是隐藏旧的消息，并不会删除它们。":                                                              26,
		"func (s *Store) Close() error {\n\tif s.db == nil {\n\t\treturn nil\n\t}\n\treturn s.db.Close()\n}\n":             28,
		`{"id":48213,"tags":["a","b"],"price":19.99,"created":"2024-05-17T09:30:00Z","ok":true}`:                           40,
	} {
		assert.InEpsilon(t, tokens, meter.Estimate(text), 0.4, text)
	}
}

func TestReportedUsageCorrectsTheEstimate(t *testing.T) {
	tree, a, m := boot(t, modeltest.Steps(modeltest.Reply{Text: "a", PromptTokens: 5000}, modeltest.Reply{Text: "b", PromptTokens: 1}))
	assert.Zero(t, m.Measure(a.Session()).TotalTokens)
	tree.Ask(a, strings.Repeat("word ", 500))
	before := m.Measure(a.Session())
	assert.Equal(t, []int{5010, 1_000_000}, []int{before.TotalTokens, before.ContextWindow})

	message := dshtest.Human("more")
	require.NoError(t, session.UserMessage.Append(a.Session(), message))
	assert.Equal(t, 5010+meter.EstimateMessage(message), m.Measure(a.Session()).TotalTokens)

	tree.Ask(a, "usage that is too small to believe is ignored")
	after := m.Measure(a.Session())
	assert.Equal(t, after.HeaderTokens+after.SurfaceTokens, after.TotalTokens)
}

func TestMeasuringOftenGivesWhatMeasuringOnceDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tree, a, m := boot(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "ok", PromptTokens: len(r.Body) / (1 + len(r.Body)%20)}
	})
	tree.Ask(a, "begin")
	for range 60 {
		if random.IntN(3) > 0 {
			tree.Ask(a, strings.Repeat("word ", 1+random.IntN(200)))
		} else {
			require.NoError(t, a.Session().Update(func(tx *session.Tx) error {
				nodes := tx.Surface().Nodes
				seq := nodes[random.IntN(len(nodes))].Seq
				_, err := session.UserMessage.Replace(tx, llm.NewText(llm.Source{Kind: llm.FromPlugin}, "gist"), seq, seq, []int{seq})
				return err
			}))
		}
		if random.IntN(2) == 0 {
			live, stored := m.Measure(a.Session()), meter.Stored(a.Session().Events())
			require.Equal(t, stored.Nodes, live.Nodes)
			require.Equal(t, stored.TotalTokens, live.TotalTokens)
		}
	}
}
