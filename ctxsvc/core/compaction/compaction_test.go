package compaction_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/retry"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type reply = modeltest.Reply

func prose(words int) string { return strings.Repeat("word ", words) }

func overflow() reply {
	return reply{Status: 400, Text: "This model's maximum context length is 1000000 tokens."}
}

// inOrder gives the nth request the nth reply, and later ones the last.
func inOrder(replies ...reply) modeltest.Script {
	var n atomic.Int64
	return func(*modeltest.Request) reply { return replies[min(int(n.Add(1)), len(replies))-1] }
}

func boot(t *testing.T, config string, steps, summaries modeltest.Script) (*dshtest.Tree, *agent.Agent) {
	tree := dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{meter.Plugin(), compaction.Plugin(), compaction.PrunerPlugin(), compaction.CommandPlugin(), retry.Plugin()},
		Patch:   "- {id: compaction-basic, config: {" + config + "}}\n- {id: llm-deepseek, config: {maxTokens: 256000, retryPolicy: {backoff: {initialDelayMs: 1}}}}",
		Model: func(r *modeltest.Request) reply {
			if dshtest.IsSummary(r) {
				return summaries(r)
			}
			return steps(r)
		}})
	return tree, tree.Agent()
}

func summaries(tree *dshtest.Tree) []*modeltest.Request {
	return slices.DeleteFunc(tree.Model.Requests(), func(r *modeltest.Request) bool { return !dshtest.IsSummary(r) })
}

func last(tree *dshtest.Tree) *modeltest.Request {
	requests := tree.Model.Requests()
	return requests[len(requests)-1]
}

func command(t *testing.T, tree *dshtest.Tree, a *agent.Agent) (string, error) {
	return dshtest.Service(tree, commands.Key).Run(t.Context(), a, "/compact")
}

// bigResult calls the tool of [offerBig].
func bigResult(promptTokens int) reply {
	return reply{Calls: []modeltest.Call{{Tool: "big", Args: "{}"}}, PromptTokens: promptTokens}
}

func TestWhenPressureCompacts(t *testing.T) {
	for name, c := range map[string]struct {
		config   string
		reported int
		want     int
	}{
		"below the threshold":              {"", 690_000, 0},
		"no room left for the output cap":  {"", 710_000, 1},
		"a lower threshold":                {"thresholdRatio: 0.5,", 510_000, 1},
		"a threshold for this model":       {"modelPolicies: [{provider: deepseek-official, model: deepseek-flash, thresholdRatio: 0.5}],", 510_000, 1},
		"a threshold for some other model": {"modelPolicies: [{provider: deepseek-official, model: other, thresholdRatio: 0.5}],", 510_000, 0},
		"switched off":                     {"auto: false,", 990_000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tree, a := boot(t, c.config+"retainTokens: 1, compactionRetries: 0", inOrder(reply{Text: "ok", PromptTokens: c.reported}), inOrder(modeltest.Say("gist")))
			tree.Ask(a, prose(200))
			assert.Equal(t, session.Completed, tree.Ask(a, "more").Kind)
			assert.Len(t, summaries(tree), c.want)
			assert.Equal(t, c.want == 0, last(tree).Mentions(prose(200)))
		})
	}
}

func TestSummaryReusesTheRequestAndKeepsPairsWhole(t *testing.T) {
	call := reply{Calls: []modeltest.Call{{Tool: "a", Args: "{}"}, {Tool: "b", Args: "{}"}}, PromptTokens: 706_900}
	tree, a := boot(t, "retainTokens: 1", inOrder(call, modeltest.Say("done")), inOrder(reply{Text: "gist", Reasoning: "musing"}))
	tree.Ask(a, prose(500))
	requests := tree.Model.Requests()
	require.Len(t, requests, 3)
	first, summary, next := requests[0], requests[1], requests[2]
	assert.Equal(t, first.Texts("system"), summary.Texts("system"))
	assert.True(t, strings.HasPrefix(summary.Texts("user")[0], first.Texts("user")[0]))
	assert.Contains(t, string(summary.Body), `"max_tokens":256000`, "a summary has no cap of its own")
	assert.True(t, next.Mentions("<compacted-summary>\ngist\n</compacted-summary>"))
	assert.Len(t, next.Texts("tool"), 2)

	var types []string
	for _, e := range a.Session().Events() {
		if strings.HasPrefix(e.Type, "compaction/") || e.SurfaceOp != nil && e.SurfaceOp.Replace {
			types = append(types, e.Type)
		}
	}
	assert.Equal(t, []string{"compaction/start", "compaction/summary", "user/message", "compaction/end"}, types)
	assert.Equal(t, new(1), dshtest.Logged(t, a.Session(), compaction.Ended)[0].Turn)
}

func TestPruningComesFirstAndCanBeEnough(t *testing.T) {
	output := strings.Repeat("头", 4096) + strings.Repeat("x", 40_000) + strings.Repeat("尾", 1024)
	tree, a := boot(t, "retainTokens: 1", inOrder(bigResult(700_000), modeltest.Say("done")), nil)
	offerBig(t, tree, output)
	tree.Ask(a, "go")
	assert.Equal(t, strings.Repeat("头", 4096)+"\n\n[... the middle was pruned ...]\n\n"+strings.Repeat("尾", 1024), last(tree).LastResult())
	require.NoError(t, dshtest.Service(tree, compaction.PrunerKey).Prune(a.Session()))
	assert.Len(t, dshtest.Logged(t, a.Session(), compaction.Pruned), 1)
}

func TestBadSummaryChangesNothing(t *testing.T) {
	for name, bad := range map[string]reply{
		"blank":      {Text: " ", Reasoning: "hm"},
		"truncated":  {Text: "gi", Finish: "length"},
		"too long":   {Text: prose(300)},
		"refused":    {Status: 401, Text: "no"},
		"carries on": {Text: "Let me look.", Calls: []modeltest.Call{{Tool: "a", Args: "{}"}}},
	} {
		t.Run(name, func(t *testing.T) {
			tree, a := boot(t, "retainTokens: 1", inOrder(reply{Text: "ok", PromptTokens: 900_000}), inOrder(bad))
			tree.Ask(a, prose(200))
			assert.Equal(t, session.Completed, tree.Ask(a, "more").Kind)
			assert.Contains(t, tree.Logs(), "was not compacted")
			_, err := command(t, tree, a)
			require.ErrorIs(t, err, compaction.BadSummary)
			assert.Zero(t, a.Session().Surface().Generation)
			ends := dshtest.Logged(t, a.Session(), compaction.Ended)
			require.Len(t, ends, 2)
			assert.NotEmpty(t, ends[0].Error)
		})
	}
}

func TestSummaryIsRetriedAndShortenedUntilItFits(t *testing.T) {
	tree, a := boot(t, "summarizationProvider: deepseek-official, summarizationModel: deepseek-v4-pro", inOrder(modeltest.Say("ok")),
		inOrder(reply{Status: 503, Text: "busy"}, overflow(), modeltest.Say("gist")))
	for i := range 5 {
		tree.Ask(a, fmt.Sprint(i, prose(100)))
	}
	output, err := command(t, tree, a)
	require.NoError(t, err)
	assert.Contains(t, output, "Compacted 4 messages")
	require.Len(t, summaries(tree), 3)
	assert.Equal(t, "deepseek-v4-pro", last(tree).Model)
	assert.Len(t, dshtest.Logged(t, a.Session(), retry.Paused), 1)
}

func TestAReplyCutOffByTheWindowIsCompactedAndAskedForAgain(t *testing.T) {
	ok := modeltest.Say(prose(100))
	full := reply{Text: "hal", Finish: "length", PromptTokens: 999_990}
	tree, a := boot(t, "", inOrder(ok, ok, full, modeltest.Say("whole")), inOrder(full, modeltest.Say("gist")))
	tree.Ask(a, "first")
	tree.Ask(a, "second")
	assert.Equal(t, session.Completed, tree.Ask(a, "third").Kind)
	assert.Len(t, summaries(tree), 2, "a summary that is cut off covers less")
	assert.True(t, last(tree).Mentions("gist"))
	assert.NotContains(t, last(tree).Texts("assistant"), "hal")
}

func TestAReplyCutOffWithRoomToSpareIsNotCompacted(t *testing.T) {
	tree, a := boot(t, "", inOrder(modeltest.Say("ok"), reply{Text: "hal", Finish: "length"}), nil)
	tree.Ask(a, "first")
	assert.Equal(t, session.MaxTokens, tree.Ask(a, "second").Kind)
	assert.Empty(t, summaries(tree))
}

func TestAnOverflowEndsWithTheProvidersRefusalOfTheSummary(t *testing.T) {
	broke := reply{Status: 402, Text: "Insufficient Balance"}
	tree, a := boot(t, "", inOrder(modeltest.Say(prose(100)), overflow()), inOrder(broke))
	tree.Ask(a, "first")
	assert.Equal(t, llm.Quota, tree.Ask(a, "second").Error.Code)
}

func TestOverflowIsRecoveredFromOncePerStep(t *testing.T) {
	ok := modeltest.Say(prose(100))
	tree, a := boot(t, "", inOrder(ok, overflow(), ok, overflow()), inOrder(modeltest.Say("gist")))
	tree.Ask(a, "first")
	assert.Equal(t, session.Completed, tree.Ask(a, "second").Kind)
	assert.Regexp(t, `(?s)gist.*\n\nsecond$`, last(tree).Texts("user")[0])
	assert.Equal(t, llm.ContextWindowExceeded, tree.Ask(a, "third").Error.Code)
	assert.Len(t, summaries(tree), 2)
	assert.Len(t, tree.Model.Requests(), 7)
}

func TestOverflowIsRetriedOnlyAfterProgress(t *testing.T) {
	for size, want := range map[int]string{100: session.Errored, 20_000: session.Completed} {
		tree, a := boot(t, "", inOrder(bigResult(0), overflow(), modeltest.Say("done")), inOrder(reply{Status: 401, Text: "no"}))
		offerBig(t, tree, strings.Repeat("x", size))
		assert.Equal(t, want, tree.Ask(a, "go").Kind)
	}
}

func TestCommandHoldsBackTurnsAndIsOneAtATime(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	tree, a := boot(t, "", inOrder(modeltest.Say("ok")), func(*modeltest.Request) reply {
		close(asked)
		<-release
		return modeltest.Say("gist")
	})
	output, err := command(t, tree, a)
	require.NoError(t, err)
	assert.Contains(t, output, "nothing to compact")
	tree.Ask(a, prose(200))
	done := make(chan error)
	go func() { _, err := command(t, tree, a); done <- err }()
	<-asked
	_, err = command(t, tree, a)
	require.ErrorIs(t, err, compaction.Busy)
	require.NoError(t, a.Followup(dshtest.Human("next")))
	close(release)
	require.NoError(t, <-done)
	tree.Wait(a)
	assert.True(t, last(tree).Mentions("gist"))
	run := dshtest.Logged(t, a.Session(), compaction.Started)[0]
	assert.Nil(t, run.Turn)
	assert.Equal(t, dshtest.Logged(t, a.Session(), commands.Began)[1].ID, run.CommandID)
}

func TestLockLeftByACrashIsStale(t *testing.T) {
	tree, a := boot(t, "", inOrder(modeltest.Say("ok")), inOrder(modeltest.Say("gist")))
	tree.Ask(a, prose(200))
	require.NoError(t, compaction.Started.Append(a.Session(), compaction.Run{ID: "cut short"}))
	_, err := command(t, tree, a)
	require.ErrorIs(t, err, compaction.Busy)
	a.Dispose()
	a = tree.Resume(a.ID())
	for _, want := range []string{"Compacted", "nothing to compact"} {
		output, err := command(t, tree, a)
		require.NoError(t, err)
		assert.Contains(t, output, want)
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for config, want := range map[string]string{
		`{"thresholdRatio": 1.5}`:                 "thresholdRatio",
		`{"thresholdRatio": 0.1}`:                 "retainRatio",
		`{"retainRatio": 0.1, "retainTokens": 5}`: "retainTokens",
		`{"summarizationModel": "m"}`:             "together",
		`{"treshold": 1}`:                         "treshold",
		`{"modelPolicies": [{"provider": "p", "model": "m", "retainRatio": 0.9}]}`:              "retainRatio",
		`{"modelPolicies": [{"provider": "p", "model": "m"}, {"provider": "p", "model": "m"}]}`: "repeat",
	} {
		_, err := compaction.Plugin().Configure([]byte(config))
		require.ErrorContains(t, err, want, config)
	}
	_, err := compaction.PrunerPlugin().Configure([]byte(`{"thresholdChars": 5130}`))
	require.ErrorContains(t, err, "must have room")
}

func offerBig(t *testing.T, tree *dshtest.Tree, output string) {
	run := func(context.Context, *tools.Call, struct{}) (string, error) { return output, nil }
	big := tools.Define(tools.Tool{Name: "big", Description: "Says a lot."}, run, func(_ struct{}, text string) string { return text })
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, big))
}

func TestManyResultsOfOneReplyAreCutToFit(t *testing.T) {
	const window = 32_000
	tree := dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{meter.Plugin(), compaction.Plugin(), compaction.PrunerPlugin()},
		Patch:   "- {id: llm-deepseek, config: {maxTokens: 4000, models: [{id: deepseek-flash, contextWindow: 32000}]}}",
		Model: func(r *modeltest.Request) reply {
			switch {
			case len(r.Body)/4 > window:
				return overflow()
			case dshtest.IsSummary(r):
				return modeltest.Say("gist")
			case len(r.Texts("tool")) == 0:
				return reply{Calls: slices.Repeat(bigResult(0).Calls, 40)}
			}
			return modeltest.Say("done")
		}})
	offerBig(t, tree, "start "+prose(1500)+"end")
	assert.Equal(t, session.Completed, tree.Ask(tree.Agent(), "go").Kind)
	assert.Len(t, last(tree).Texts("tool"), 40)
	assert.Regexp(t, `^start (word ){50}[^\[]*\[... the middle was pruned ...\][^\[]*end$`, last(tree).LastResult())
}
