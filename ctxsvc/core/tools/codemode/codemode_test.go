package codemode_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/core/tools/codemode"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	script.ServeIfWorker()
	os.Exit(m.Run())
}

type addends struct {
	A int  `json:"a" doc:"The first."`
	B *int `json:"b,omitzero"`
}

type total struct {
	Sum int `json:"sum"`
}

type rig struct {
	*dshtest.Tree
	t        testing.TB
	registry *tools.Service
}

// boot has one tool, add.
func boot(t testing.TB, toolsConfig, limits string, model modeltest.Script) rig {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{codemode.Plugin()}, Model: model,
		Patch: fmt.Sprintf("[{id: tools, config: {%s}}, {id: code-runtime-worker-thread, config: {%s}}]", toolsConfig, limits)})
	r := rig{tree, t, dshtest.Service(tree, tools.Key)}
	require.NoError(t, r.registry.Register(tree.Context, tools.Define(tools.Tool{Name: "add", Description: "Adds.\nSee **/*.md"},
		func(_ context.Context, _ *tools.Call, args addends) (total, error) {
			if args.B == nil {
				return total{args.A}, nil
			}
			return total{args.A + *args.B}, nil
		}, func(addends, total) string { return "worded for a model" })))
	return r
}

func (r rig) define(tool tools.Tool, body func(context.Context, *tools.Call) error) {
	require.NoError(r.t, r.registry.Register(r.Context, tools.Define(tool,
		func(ctx context.Context, call *tools.Call, _ struct{}) (string, error) {
			return call.ID, body(ctx, call)
		}, nil)))
}

func program(code string) string {
	return string(jsonx.Must(map[string]string{"code": code, "description": "A test"}))
}

func (r rig) run(a *agent.Agent, code string) tools.Result {
	return r.Call(a, tools.RunCode, program(code))
}

func TestModelSeesOnlyWhatAProgramGives(t *testing.T) {
	r := boot(t, "mode: code", "", modeltest.Steps(
		modeltest.Use("add", `{"a": 1}`),
		modeltest.Reply{Calls: []modeltest.Call{{ID: "c", Tool: tools.RunCode, Args: program(`
			const { sum } = await tools.add({ a: 700, b: 77 })
			console.log('digits', String(sum).length)
			return { odd: sum % 2 }`)}}},
		modeltest.Say("done")))
	var reviewed []string
	require.NoError(t, r.registry.Guard(r.Context, func(_ context.Context, call *tools.Call) error {
		reviewed = append(reviewed, call.Name)
		return nil
	}))
	a := r.Agent()
	require.Equal(t, session.Completed, r.Ask(a, "go").Kind)

	requests := r.Model.Requests()
	assert.Equal(t, []string{tools.RunCode}, requests[0].ToolNames())
	assert.Contains(t, requests[1].LastResult(), "cannot be called directly: the only tool is run_code")
	assert.Equal(t, tools.UnknownTool, dshtest.Logged(t, a.Session(), session.ToolResult)[0].Error.Code)
	assert.Equal(t, []string{tools.RunCode, "add"}, reviewed, "no policy sees the direct call")
	assert.Equal(t, "digits 3\n{\"odd\":1}", requests[2].LastResult())
	assert.NotContains(t, string(requests[2].Body), "777")
	assert.Equal(t, requests[0].Texts("system"), requests[2].Texts("system"))

	call := codemode.Dispatch{RootCallID: "c", ParentCallID: "c", SubCallID: "c:code:1", Name: "add", Arguments: json.RawMessage(`{"a":700,"b":77}`)}
	assert.Equal(t, []codemode.Dispatch{call}, dshtest.Logged(t, a.Session(), codemode.DispatchStarted))
	assert.Equal(t, []codemode.Outcome{{Dispatch: call, Content: []llm.Block{{Type: llm.Text, Text: "worded for a model"}}}},
		dshtest.Logged(t, a.Session(), codemode.Dispatched))
}

func TestModes(t *testing.T) {
	r := boot(t, "", "", nil)
	for mode, offered := range map[tools.Mode][]string{"": {"add"}, tools.Both: {"add", tools.RunCode}, tools.Code: {tools.RunCode}} {
		a := r.Agent()
		if mode != "" {
			require.NoError(t, r.registry.SetMode(a.Context(), mode))
		}
		r.Ask(a, "go")
		requests := r.Model.Requests()
		last := requests[len(requests)-1]
		assert.Equal(t, offered, last.ToolNames())
		assert.Equal(t, mode != "", strings.Contains(last.Texts("system")[0], "declare const tools"), mode)
		assert.Equal(t, mode == tools.Code, strings.Contains(last.Texts("system")[0], "The only tool"), mode)
	}
	assert.ErrorIs(t, r.run(nil, "return 1").Err, tools.UnknownTool)
	assert.ErrorContains(t, r.registry.Register(r.Context, tools.Tool{Name: tools.RunCode}), "reserved")

	_, err := dshtest.TryBoot(t, dshtest.Options{Patch: "[{id: tools, config: {mode: Code}}]"})
	assert.ErrorContains(t, err, "mode")
	bare := dshtest.Boot(t, dshtest.Options{Patch: "[{id: tools, config: {mode: code}}]"})
	assert.Contains(t, bare.Ask(bare.Agent(), "go").Error.Message, "needs the code-runtime row")
}

func TestDeclarations(t *testing.T) {
	r := boot(t, "mode: both", "", nil)
	require.NoError(t, r.registry.Register(r.Context, tools.Tool{Name: "a-b", Output: json.RawMessage(`{}`), Parameters: json.RawMessage(`{"type": "object", "properties": {
		"x y": {"type": "array", "items": {"oneOf": [{"type": "string", "enum": ["p", "q"]}, {"type": "null", "description": "a */ b"}]}},
		"n": {"type": "integer", "const": 3, "default": 3}}}`)}))
	r.Ask(r.Agent(), "go")
	_, declared, _ := strings.Cut(r.Model.Requests()[0].Texts("system")[0], "declare const ")
	assert.Equal(t, `tools: {
  "a-b"(args: {
    // Default: 3
    n?: 3
    "x y"?: Array<"p" | "q" | /* a * / b */ null>
  }): Promise<unknown>
  // Adds.
  // See **/*.md
  add(args: {
    // The first.
    a: number
    b?: number
  }): Promise<{
    sum: number
  }>
}
`+"```", declared)
}

func TestPrograms(t *testing.T) {
	r := boot(t, "mode: code", "", nil)
	for _, c := range [][2]string{
		{``, "(The program printed and returned nothing.)"},
		{"\ufeffconst a: number = 1\r\n\r\nreturn '四' + a // end", "四1"},
		{`return null`, "null"},
		{`console.warn({ a: 1 }); console.error('x', 2)`, "{\"a\":1}\nx 2"},
		{`interface P { n: number }; type Q = P[]; enum E { A = 4 }
		  const id = <T,>(x: T): T => x, s = new Set<number>([E.A])
		  return id<Q>([{ n: [...s][0]! }] satisfies Q) as Q`, `[{"n":4}]`},
		{`async function* g() { yield 1; yield (await tools.add({ a: 2, b: undefined })).sum }
		  const all = []; for await (const n of g()) all.push(n); return all`, "[1,2]"},
		{`return [typeof process, typeof fetch, typeof host, Object.keys(tools)].join()`, "undefined,undefined,undefined,add"},
		{`try { await tools.add() } catch (e) { return [e instanceof ToolCallError, e.name, e.toolName, e.code] }`, `[true,"ToolCallError","add","INVALID_ARGS"]`},
		{`return tools.add({ a: NaN }).catch(e => e.message)`, "the arguments must be plain JSON, but args.a is NaN"},
		{`return (await Promise.all(Array.from({ length: 5000 }, (_, a) => tools.add({ a })))).length`, "5000"},
	} {
		assert.Equal(t, c[1], r.run(nil, c[0]).Text, c[0])
	}
	assert.JSONEq(t, `{"logs": ["a"], "result": [1]}`, string(jsonx.Must(r.run(nil, `console.log('a'); return [1]`).Value)))
}

func TestFailuresCostOnlyTheirCall(t *testing.T) {
	r := boot(t, "mode: code", "maxOutputBytes: 1000, maxMemoryMb: 32", nil)
	for _, c := range [][]string{
		{"type A = {\n  a: 1\n}\n\nconsole.log('so far')\nfunction f(x: any) {\n  throw new Error('boom') }\nf(1)",
			"(exception): Error: boom\n    at f (program:7:9)\n    at program:8:1\nIts output so far:\nso far"},
		{"let a: A\n\nawait tools.add({})", "(exception): ToolCallError: invalid arguments for add", "at program:3:"},
		{"type A = 1\n\nlet 四 = = 2", "(exception): SyntaxError: Unexpected \"=\"\n    at program:3:9: let 四 = = 2"},
		{"let = = 2", "at program:1:7:"},
		{"type A = 1\n\nreturn /a/d", "The d flag is not available", "at program:3:"},
		{"if (1) {", "(exception): SyntaxError: Unexpected end of input"},
		{"import fs from 'fs'", "There are no modules"},
		{"await new Promise(() => {})", "(exception): the script awaits a promise that nothing can settle"},
		{"const f = () => f(); f()", "(exception): RangeError"},
		{"return { f() {} }", "(invalid-output): result.f is a function"},
		{"return 'x'.repeat(1001)", "(output-limit)"},
		{"console.log('x'.repeat(600)); return 'x'.repeat(600)", "(output-limit)"},
		{"for (;;) try { console.log('again') } catch {}", "(output-limit)", "again\nagain"},
		{"const all = []; for (;;) all.push('x'.repeat(1 << 20) + all.length)", "(worker-exit): the script ran out of memory"},
	} {
		result := r.run(nil, c[0])
		assert.ErrorIs(t, result.Err, codemode.Failed, c[0])
		for _, part := range c[1:] {
			assert.Contains(t, result.Text, part, c[0])
		}
	}
	assert.Equal(t, "1", r.run(nil, "return 1").Text)
}

func TestAFloodOfCallsEndsTheProgramHoweverSlowItsTool(t *testing.T) {
	r := boot(t, "mode: code", "", nil)
	r.define(tools.Tool{Name: "hang"}, func(ctx context.Context, _ *tools.Call) error { <-ctx.Done(); return ctx.Err() })
	assert.Contains(t, r.run(nil, "for (;;) try { tools.hang() } catch {}").Text, "(call-limit): the program has more than 25000 tool calls unanswered")
}

func TestTimeLimitsAndCancelling(t *testing.T) {
	busy := boot(t, "mode: code", "computeMs: 50", nil)
	for _, code := range []string{"for (;;);", "for (;;) await 0", "for (;;) tools.add({ a: 1 })", "/(a+)+\\1$/.test('a'.repeat(50) + 'b')"} {
		assert.Contains(t, busy.run(nil, code).Text, "(timeout): the script timed out: it computed", code)
	}

	slow := boot(t, "mode: code", "maxWallMs: 100", nil)
	slow.define(tools.Tool{Name: "hang"}, func(ctx context.Context, _ *tools.Call) error { <-ctx.Done(); return ctx.Err() })
	assert.Contains(t, slow.run(nil, "for (;;) await tools.hang().catch(() => {})").Text, "(timeout): the script timed out: it ran for 100 ms")

	r := boot(t, "mode: code", "", nil)
	ctx, cancel := context.WithCancel(t.Context())
	r.define(tools.Tool{Name: "cancel"}, func(context.Context, *tools.Call) error { cancel(); return nil })
	assert.Contains(t, r.registry.Run(ctx, tools.NewCall(nil, "c", tools.RunCode, program("tools.cancel(); for (;;);"))).Text, "(abort)")
}

func TestPoliciesApplyInsideAProgram(t *testing.T) {
	r := boot(t, "mode: code", "", nil)
	for _, name := range []string{"guarded", "asked", "hidden"} {
		r.define(tools.Tool{Name: name}, func(context.Context, *tools.Call) error { t.Error(name, "ran"); return nil })
	}
	a := r.Agent()
	require.NoError(t, errors.Join(
		r.registry.Restrict(a.Context(), tools.Filter{Allow: []string{"guarded", "asked"}}),
		r.registry.Guard(r.Context, func(_ context.Context, call *tools.Call) error {
			return map[string]error{"guarded": errors.New("not today")}[call.Name]
		}),
		tools.PreExecute.On(r.Context, func(_ context.Context, call *tools.Call, _ cordis.Next[tools.Decision]) (tools.Decision, error) {
			return tools.Decision{Ask: call.Name == "asked"}, nil
		})))
	result := r.run(a, `console.log(typeof tools.hidden)
		for (const name of ['guarded', 'asked']) await tools[name]().catch(e => console.log(e.code, e.message))`)
	assert.Equal(t, "undefined\nTOOL_DENIED not today\nTOOL_DENIED this call needs approval (by policy), and there is nobody to ask", result.Text)
	r.Ask(a, "go")
	assert.NotContains(t, r.Model.Requests()[0].Texts("system")[0], "hidden(")
}

func TestSafeCallsOverlapAndOthersAreBarriers(t *testing.T) {
	r := boot(t, "mode: code, maxParallelSubCalls: 2", "", nil)
	var mu sync.Mutex
	running, most := 0, 0
	partner := make(chan struct{})
	count := func(step int) int {
		mu.Lock()
		defer mu.Unlock()
		running += step
		most = max(most, running)
		return running
	}
	r.define(tools.Tool{Name: "pair", Concurrent: tools.Always}, func(context.Context, *tools.Call) error {
		count(1)
		defer count(-1)
		select {
		case partner <- struct{}{}:
		case <-partner:
		}
		return nil
	})
	r.define(tools.Tool{Name: "alone"}, func(context.Context, *tools.Call) error { assert.Zero(t, count(0)); return nil })
	result := r.run(nil, `return (await Promise.all('pair pair pair pair alone pair pair'.split(' ').map(name => tools[name]()))).join(' ')`)
	assert.Equal(t, "call:code:1 call:code:2 call:code:3 call:code:4 call:code:5 call:code:6 call:code:7", result.Text)
	assert.Equal(t, 2, most)
}

func TestUnfinishedCallsAreCancelledAndAwaited(t *testing.T) {
	r := boot(t, "mode: code", "", nil)
	began, ended := make(chan struct{}), false
	r.define(tools.Tool{Name: "hang", Concurrent: tools.Always}, func(ctx context.Context, call *tools.Call) error {
		call.Defer(dshtest.Human("context"))
		close(began)
		<-ctx.Done()
		ended = true
		return ctx.Err()
	})
	r.define(tools.Tool{Name: "meet", Concurrent: tools.Always}, func(context.Context, *tools.Call) error { <-began; return nil })
	a := r.Agent()
	result := r.run(a, `const met = tools.meet(); tools.hang(); tools.add({ a: 1 }); await met`)
	require.NoError(t, result.Err)
	assert.True(t, ended)
	assert.Contains(t, result.Text, "2 of its calls unfinished")
	assert.Len(t, result.Contexts, 1)
	logged := dshtest.Logged(t, a.Session(), codemode.Dispatched)
	require.Len(t, logged, 2, "add never started")
	assert.True(t, logged[1].IsError)
}

func TestLongIntegersKeepTheirDigits(t *testing.T) {
	r := boot(t, "mode: code", "", nil)
	result := r.run(nil, `
		const id = await tools.add({ a: 1234567890123456788n, b: 1 }), safe = await tools.add({ a: 2 ** 53 - 1 })
		console.log(id, typeof safe.sum)
		return [id, await tools.add({ a: id.sum, b: 2 })]`)
	assert.Equal(t, `{"sum":"1234567890123456789"} number`+"\n"+`[{"sum":1234567890123456789},{"sum":1234567890123456791}]`, result.Text)
}
