package engine_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/engine"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestValues(t *testing.T) {
	r := newRig(t, "")
	for _, c := range [][2]string{
		{``, `null`},
		{`return typeof args + (args === undefined) + typeof host`, `"undefinedtrueundefined"`},
		{`const log = 1, args = 2; return log + args`, `3`},
		{`return [await agent('say 四'), await agent('say'), await agent('fail BAD')]`, `["四","",null]`},
		{`const schema = { type: 'object' }; return [await agent('value {"b":1,"a":2}', { schema }), await agent('say prose', { schema })]`, `[{"b":1,"a":2},null]`},
		{`return parallel([() => 1, () => { throw 1 }, async () => { throw null }, () => parallel([() => agent('say x')]), () => parallel([])])`, `[1,null,null,["x"],[]]`},
		{`return parallel([() => { throw { name: 'WorkflowError', code: 'AGENT_CAP', fatal: true } }])`, `[null]`},
		{`return pipeline([1, 2, 3], n => n === 2 ? n.x.y : n === 3 ? null : n * 10, (...all) => all)`, `[[10,1,0],null,[null,3,2]]`},
		{`return agent('').catch(e => [e instanceof Error, e.name, e.code, e.fatal])`, `[true,"WorkflowError","INVALID_ARGUMENT",true]`},
		{`agent('refuse'); parallel(1); await agent('say'); return 1`, `1`},
		{`return (await parallel(Array(4096).fill(() => 1))).length`, `4096`},
	} {
		result, _ := r.run(c[0])
		assert.Empty(t, result.Error, c[0])
		assert.Equal(t, c[1], string(result.Value), c[0])
	}
}

func TestFatalErrorsPassThroughCombinators(t *testing.T) {
	r := newRig(t, "maxTotalAgents: 3, maxItemsPerCall: 4")
	for _, c := range [][3]string{
		{`agent(1, { colour: 1 })`, "INVALID_ARGUMENT", "prompt"},
		{`agent('x', null)`, "INVALID_ARGUMENT", "must be an object"},
		{`agent('x', [])`, "INVALID_ARGUMENT", "must be an object"},
		{`agent('x', { label: undefined })`, "INVALID_ARGUMENT", "options.label is undefined"},
		{`agent('x', { model: null, schema: 1 })`, "INVALID_ARGUMENT", `"model" must be a string`},
		{`agent('x', { label: 1, tint: 1 })`, "UNSUPPORTED_OPTION", `"tint" is unknown (supported: label`},
		{`agent('x', { effort: 'high' })`, "UNSUPPORTED_OPTION", "known but not supported"},
		{`agent('x', { schema: { type: 'string' } })`, "UNSUPPORTED_SCHEMA", "object"},
		{`agent('x', { schema: null })`, "UNSUPPORTED_SCHEMA", "schema"},
		{`agent('x', { schema: { type: 'object', $ref: 'other.json' } })`, "UNSUPPORTED_SCHEMA", "other.json"},
		{`Promise.all([1, 2, 3].map(() => agent('say')))`, "AGENT_CAP", "maxTotalAgents"},
		{`agent('refuse')`, "AGENT_START", "no room"},
		{`agent('break')`, "AGENT_RESULT", "wire cut"},
		{`agent('panic')`, "AGENT_RESULT", "provider bug"},
		{`agent('value {', { schema: { type: 'object' } })`, "AGENT_RESULT", "not JSON"},
		{`parallel('x')`, "INVALID_ARGUMENT", "array"},
		{`parallel([() => 1, , 2])`, "INVALID_ARGUMENT", "item 1 is not a function"},
		{`pipeline([1])`, "INVALID_ARGUMENT", "at least one stage"},
		{`pipeline([1], 2)`, "INVALID_ARGUMENT", "stage 0"},
		{`pipeline([1, 2, 3, 4, 5], x => x)`, "ITEM_CAP", "maxItemsPerCall is 4"},
		{`phase('')`, "INVALID_ARGUMENT", "phase()"},
		{`log(1)`, "INVALID_ARGUMENT", "log()"},
	} {
		result, _ := r.run("return parallel([() => agent('gated'), () => pipeline([1],\n() => " + c[0] + ")])")
		assert.Equal(t, wire.Errored, result.StopReason, c[0])
		assert.Equal(t, "null", string(result.Value))
		for _, part := range []string{"WorkflowError: ", c[1], c[2], "workflow:w:2:"} {
			assert.Contains(t, result.Error, part, c[0])
		}
	}
	assert.Zero(t, r.live)
}

func TestLimitsFailOnlyTheRun(t *testing.T) {
	for _, c := range [][3]string{
		{"syncTimeoutMs: 200", `await agent('say'); for (;;);`, "syncTimeoutMs"},
		{"maxMemoryMb: 16, syncTimeoutMs: 60000", `new Array(2e8).fill(0)`, "maxMemoryMb"},
		{``, `await agent('say'); await new Promise(() => {})`, "nothing can settle"},
		{``, `return parallel([() => {}])`, "result[0] is undefined [RESULT_UNSERIALIZABLE]"},
	} {
		r := newRig(t, c[0])
		result, _ := r.run(`agent('say'); ` + c[1])
		assert.Equal(t, wire.Errored, result.StopReason)
		assert.Contains(t, result.Error, c[2])
		result, _ = r.run(`return 1`)
		assert.Equal(t, wire.Completed, result.StopReason)
	}
}

func TestRefusalsComeInOrderAndSendNoEvent(t *testing.T) {
	r := newRig(t, "")
	request := r.request("// a note\nexport const meta = {}")
	request.Meta = []byte(`{"name":"","flavour":1,"phases":[{"title":"a"},{"title":"","detail":2}]}`)
	request.SubagentProvider, request.MaxTotalAgents = new(" spawn"), new(int64(0))
	request.Observe = func(workflow.Event) { t.Error("a refused run sent an event") }
	refused := func(code fault.Code, says ...string) {
		t.Helper()
		_, err := r.engine.Run(t.Context(), request)
		assert.Equal(t, code, fault.CodeOf(err))
		for _, part := range says {
			assert.ErrorContains(t, err, part)
		}
	}
	refused(workflow.MetaInvalid, "meta.name", "meta.description", "meta.flavour", "meta.phases[1].title", "meta.phases[1].detail")
	request.Meta = nil
	refused(workflow.MetaInvalid)
	request.Meta = r.request("").Meta
	refused(workflow.ScriptParse, "meta field")
	request.Script = "await agent('say')\nlet = = 1"
	refused(workflow.ScriptParse, "workflow:w:2")
	request.Script = "await agent('say')"
	refused(workflow.InvalidArgument, "subagentProvider")
	request.SubagentProvider = new("other")
	refused(workflow.AgentStart, "other")
	request.SubagentProvider = nil
	refused(workflow.InvalidArgument, "maxTotalAgents")
	request.MaxTotalAgents = new(int64(1001))
	refused(workflow.InvalidArgument, "1000")
	request.MaxTotalAgents, request.Args = nil, []byte("{")
	refused(workflow.InvalidArgument, "args")
	assert.Empty(t, r.requests)
}

func TestRequestSetsArgsAndLowersTheCap(t *testing.T) {
	r := newRig(t, "")
	request := r.request(`await agent('say', args); return agent('say').catch(e => e.code)`)
	request.Args, request.MaxTotalAgents = []byte(`{"label":"l","provider":"p","model":"m"}`), new(int64(1))
	result, err := r.engine.Run(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, `"AGENT_CAP"`, string(result.Value))
	assert.Equal(t, 1, result.AgentsStarted)
	assert.Equal(t, agent.Options{Provider: "p", Model: "m"}, r.requests[0].Options)
	assert.Empty(t, r.requests[0].Label)
}

func TestEventsAndFailures(t *testing.T) {
	r := newRig(t, "")
	var heard []workflow.Event
	require.NoError(t, workflow.Progress(wire.WorkflowAgentEnd).On(r.parent.Context(), func(e workflow.Event) error {
		heard = append(heard, e)
		panic("a listener's bug")
	}))
	result, lines := r.run(`
		log('one'); console.log('two', [2]); phase('P')
		await agent('say\r\nmore')
		await agent('四'.repeat(49), { phase: 'Q' })
		await agent('refuse').catch(() => {})
		for (const code of ['A', 'B', 'A']) await agent('fail ' + code, { label: code })`)
	long := strings.Repeat("四", 47) + "… Q"
	assert.Equal(t, []string{
		"start", "log one", "log two [2]", "phase P",
		"agent-start say P", "agent-end say P completed", "agent-start " + long, "agent-end " + long + " completed",
		"agent-start A P", "agent-end A P failed", "agent-start B P", "agent-end B P failed", "agent-start A P", "agent-end A P failed",
		"end completed",
	}, lines)
	assert.Equal(t, 6, result.AgentsStarted)
	assert.Equal(t, []wire.ChildFailure{
		{Count: 2, Label: "A", Cause: fault.Error{Code: "A", Message: "failed"}},
		{Count: 1, Label: "B", Cause: fault.Error{Code: "B", Message: "failed"}},
	}, result.Failures)
	require.Len(t, heard, 5)
	assert.Equal(t, wire.WorkflowProgress{
		RunID: result.RunID, Seq: 4, Label: "A", Phase: "P", ChildID: "child-3", Outcome: wire.Failed, Cause: &result.Failures[0].Cause,
	}, heard[2].WorkflowProgress)
}

func TestSlotsAreGrantedInOrder(t *testing.T) {
	r := newRig(t, "maxConcurrentAgents: 1")
	r.run(`await parallel([0, 1, 2, 3, 4].map(i => () => parallel([() => agent('say ' + i)])))`)
	require.Len(t, r.requests, 5)
	for i, request := range r.requests {
		assert.Equal(t, fmt.Sprint("say ", i), request.Prompt)
	}
	assert.Equal(t, 1, r.peak)
}

func TestQueuedCallsHoldNoGoroutine(t *testing.T) {
	r := newRig(t, "maxConcurrentAgents: 4, maxTotalAgents: 5000, maxItemsPerCall: 5000, syncTimeoutMs: 60000")
	before := runtime.NumGoroutine()
	result, _ := r.watch(t.Context(), `
		const all = pipeline(Array(5000).fill(), (_, __, i) => agent('gated ' + i))
		log('queued')
		return (await all).every((reply, i) => reply == i)`, func(line string) {
		if line == "log queued" {
			assert.Less(t, runtime.NumGoroutine(), before+20)
			close(r.gate)
		}
	})
	assert.Equal(t, "true", string(result.Value), result.Error)
	assert.Equal(t, 4, r.peak)
}

func TestWideFanOutsFitInLittleMemory(t *testing.T) {
	r := newRig(t, "maxMemoryMb: 32, maxTotalAgents: 5000, maxItemsPerCall: 5000, syncTimeoutMs: 60000")
	result, _ := r.run(`
		const replies = await parallel(Array.from({ length: 2500 }, (_, i) => () => pipeline([2 * i, 2 * i + 1], n => agent('say ' + n))))
		return replies.flat().filter((reply, i) => reply === String(i)).length`)
	assert.Equal(t, "5000", string(result.Value), result.Error)
	again := r.resume(result.RunID, "")
	assert.Equal(t, 5000, again.AgentsReused, again.Error)
}

func TestFanOutPastTheDefaultCapFailsAtOnce(t *testing.T) {
	result, _ := newRig(t, "syncTimeoutMs: 60000").run(`return parallel(Array(2000).fill(() => agent('gated')))`)
	assert.Contains(t, result.Error, "AGENT_CAP")
}

func TestABareFloodOfCallsMeetsTheCapAndNotTheMemoryLimit(t *testing.T) {
	r := newRig(t, "maxMemoryMb: 128, maxTotalAgents: 3, syncTimeoutMs: 60000")
	result, _ := r.run(`return Promise.all(Array.from({ length: 1e6 }, async () => await agent('gated')))`)
	assert.Equal(t, wire.Errored, result.StopReason)
	assert.Contains(t, result.Error, "(maxTotalAgents) [AGENT_CAP]")
	result, _ = r.run(`return (await Promise.allSettled(Array.from({ length: 5 }, () => agent('say')))).map(call => call.reason?.code ?? 'ok')`)
	assert.Equal(t, `["ok","ok","ok","AGENT_CAP","AGENT_CAP"]`, string(result.Value), result.Error)
}

func TestAFanOutThatFitsBeginsAllItsItemsAtOnce(t *testing.T) {
	result, _ := newRig(t, "maxTotalAgents: 1100, syncTimeoutMs: 60000").run(`
		let begun = 0
		parallel(Array(1100).fill(() => (begun++, agent('gated'))))
		return begun`)
	assert.Equal(t, "1100", string(result.Value), result.Error)
}

func TestAFanOutFillsEverySlot(t *testing.T) {
	r := newRig(t, "maxMemoryMb: 64, maxConcurrentAgents: 1100, maxTotalAgents: 1100, syncTimeoutMs: 60000")
	ctx, cancel := context.WithTimeout(t.Context(), dshtest.Timeout)
	defer cancel()
	started := 0
	result, _ := r.watch(ctx, `await parallel(Array(1100).fill(() => agent('gated')))`, func(line string) {
		if line == "agent-start gated" {
			if started++; started == 1100 {
				close(r.gate)
			}
		}
	})
	assert.Empty(t, result.Error)
}

func TestPipelineHasNoBarrier(t *testing.T) {
	r := newRig(t, "")
	result, _ := r.watch(t.Context(), `return pipeline(['gated slow', 'say fast'], p => agent(p), reply => (log(reply), reply))`, func(line string) {
		if line == "log fast" {
			close(r.gate)
		}
	})
	assert.Equal(t, `["slow","fast"]`, string(result.Value))
}

func TestOneChildInProseSparesTheRest(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{engine.Plugin()}, Model: func(request *modeltest.Request) modeltest.Reply {
		if request.Mentions("item 3") {
			return modeltest.Say("just words")
		}
		return modeltest.Use("structured_output", map[string]any{"ok": true})
	}})
	r := &rig{TB: t, engine: dshtest.Service(tree, workflow.Key), parent: tree.Agent()}
	result, _ := r.run(`
		const schema = { type: 'object', properties: { ok: { type: 'boolean' } } }
		return pipeline([1, 2, 3, 4, 5], n => agent('item ' + n, { schema }), value => value && value.ok)`)
	assert.Equal(t, `[true,true,null,true,true]`, string(result.Value), result.Error)
	require.Len(t, result.Failures, 1)
	assert.Equal(t, "item 3", result.Failures[0].Label)
	assert.Equal(t, subagent.NoStructuredOutput, result.Failures[0].Cause.Code)
	assert.Len(t, tree.Model.Requests(), 6, "it is reminded once")
}

func TestConfigIsChecked(t *testing.T) {
	for _, key := range []string{"maxTotalAgents", "maxItemsPerCall", "syncTimeoutMs", "maxMemoryMb"} {
		_, err := engine.Plugin().Configure(fmt.Appendf(nil, `{%q:0}`, key))
		assert.ErrorContains(t, err, key)
	}
}

func BenchmarkWarmRun(b *testing.B) { benchmark(b, `return { total: 2 }`) }

func BenchmarkFanOut500(b *testing.B) {
	benchmark(b, `return (await parallel(Array.from({ length: 500 }, (_, i) => () => agent('say ' + i)))).length`)
}

func benchmark(b *testing.B, source string) {
	r := newRig(b, "")
	for b.Loop() {
		r.requests = nil
		result, err := r.engine.Run(b.Context(), r.request(source))
		require.NoError(b, err)
		require.Empty(b, result.Error)
	}
}
