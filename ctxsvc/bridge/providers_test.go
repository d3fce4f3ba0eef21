package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/compaction"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestAGuestProvidesSubagents(t *testing.T) {
	rows := func(grants, reply string) string {
		return "- {id: tool-subagent, config: {provider: far, persona: Be brief.}}\n" +
			"- {id: probe, grants: [" + grants + "], config: {add: [{on: subagents.provide, with: {name: far}, reply: " + reply + "}]}}"
	}
	const task = `{"description": "Count", "prompt": "Count the files."}`
	p := bootProbes(t, dshtest.Options{Plugins: []plugin.Definition{subagenttool.DelegatePlugin()}, Patch: rows("subagents:near", "{output: nine}")})
	assert.Contains(t, p.Logs(), "subagents:far")
	require.Error(t, p.Call(p.agent, "subagent", task).Err)

	require.NoError(t, p.Repatch(rows("subagents:far", "{output: nine}")))
	assert.Contains(t, p.Call(p.agent, "subagent", task).Text, "nine")
	assert.Contains(t, p.heard("subagents.provide")[0], `"prompt":"Count the files.","label":"Count","persona":"Be brief."`)

	subagents := dshtest.Service(p.Tree, subagent.Key)
	start := func(ctx context.Context, request subagent.Request) func() subagent.Result {
		run, err := subagents.Start(ctx, "far", p.agent, request)
		require.NoError(t, err)
		return func() subagent.Result {
			result, err := run.Wait()
			require.NoError(t, err)
			require.NoError(t, run.Dispose())
			return result
		}
	}
	release := p.holdCallbacks()
	ctx, cancel := context.WithCancel(t.Context())
	kept, stopped := start(t.Context(), subagent.Request{}), start(ctx, subagent.Request{})
	p.await(3, "subagents.provide")
	cancel()
	assert.Equal(t, subagent.Aborted, stopped().StopReason)
	require.NoError(t, p.Repatch(rows("subagents:far, messages", "{value: {n: 10}, tokens: 5}")))
	release()
	assert.Equal(t, "nine", kept().Output, "a child ends on the version that began it")

	wanting := func(kind string) subagent.Result {
		return start(t.Context(), subagent.Request{OutputSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"` + kind + `"}}}`)})()
	}
	assert.Equal(t, subagent.Result{StopReason: subagent.Completed, Structured: json.RawMessage(`{"n":10}`), Tokens: 5}, wanting("integer"))
	assert.NotEqual(t, subagent.Completed, wanting("string").StopReason)
	_, err := subagents.Start(t.Context(), "far", p.agent, subagent.Request{MaxDepth: new(0)})
	assert.ErrorIs(t, err, subagent.DepthExceeded)

	require.NoError(t, p.Repatch("- {id: tool-subagent, config: {provider: far}}"))
	_, err = subagents.Provider("far")
	assert.ErrorIs(t, err, subagent.NoProvider)
}

func TestTheModelCompactsWhenAStrategyCannot(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Plugins: []plugin.Definition{meter.Plugin(), compaction.Plugin()}})
	long := strings.Repeat("word ", 200)
	for _, c := range []struct {
		answer, summary, logged string
		covered                 int
	}{
		{"reply: {text: gist, keep: 2}", "gist", "", 2},
		{"reply: {text: gist, keep: 99}", "done", "cannot keep 99", 4},
		{"reply: {text: " + strings.Repeat(long, 3) + "}", "done", "no smaller", 4},
		{"then: panic", "done", "the probe gives up", 4},
	} {
		require.NoError(t, p.Repatch("- {id: probe, grants: [compaction], config: {add: [{on: compaction.provide, "+c.answer+"}]}}"))
		a := p.Agent()
		p.Ask(a, long)
		p.Ask(a, long)
		summary, err := dshtest.Service(p.Tree, compaction.Key).Compact(t.Context(), a, "")
		require.NoError(t, err)
		assert.Equal(t, c.summary, summary.Summary[0].Text)
		assert.Len(t, summary.Seqs, c.covered)
		assert.Contains(t, p.Logs(), c.logged)
	}
}

func TestAGuestsModelSeesImagesAndGetsItsOpaqueDataBack(t *testing.T) {
	picture := modeltest.PNG(2, 2)
	hash := session.ImageHash(picture)
	p := bootProbe(t, fmt.Sprintf(`- {id: probe, grants: [models:seer], config: {add: [{on: llm.provide,
    with: {name: seer, models: [{id: sighted, seesImages: true}, {id: blind}]}, calls: [{method: llm.image, request: %q}], reply: {},
    items: [{reasoning: Hm., opaque: {format: seal, data: one}}, {opaque: {format: seal, data: two}}, {text: A square.}]}]}}`, hash))
	show := func(model string) (*agent.Agent, session.Ending) {
		a := p.Start(agent.Spec{Options: agent.Options{Provider: "seer", Model: model}})
		block, err := a.Session().AddImage(wire.ImageData{Data: picture})
		require.NoError(t, err)
		message := dshtest.Human("What is this?")
		message.Content = append(message.Content, block)
		require.NoError(t, a.Followup(message))
		return a, p.Wait(a)
	}
	a, ending := show("sighted")
	require.Equal(t, session.Completed, ending.Kind)
	p.Ask(a, "Are you sure?")
	second := p.heard("llm.provide")[1]
	assert.Contains(t, second, hash)
	assert.Contains(t, second, `[{"type":"reasoning","text":"Hm.","opaque":{"provider":"seer","format":"seal","data":"one"}},`+
		`{"type":"reasoning","opaque":{"provider":"seer","format":"seal","data":"two"}},{"type":"text","text":"A square."}]`)

	_, ending = show("blind")
	assert.Equal(t, llm.Errored, ending.Kind, "the image is not in its request, so it cannot be read")
	p.refused("llm.image", hash, "not an image of a request")
}
