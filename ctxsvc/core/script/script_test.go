package script_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/runtime/fault"
)

func TestMain(m *testing.M) {
	script.ServeIfWorker()
	os.Exit(m.Run())
}

func newPool(t testing.TB, memoryMB int) *script.Pool {
	pool := script.NewPool(memoryMB)
	t.Cleanup(pool.Close)
	return pool
}

func newJob(source string) script.Job {
	return script.Job{
		Name: "test.js", Source: source, Prelude: "host => { globalThis.host = host }",
		Limits: script.Limits{StretchMs: 60_000, ValueBytes: 1 << 20, LogBytes: 1 << 20},
	}
}

func run(ctx context.Context, pool *script.Pool, job script.Job) (string, error) {
	compiled, err := pool.Compile(job)
	if err != nil {
		return "", err
	}
	value, err := compiled.Run(ctx)
	return string(value), err
}

func TestResults(t *testing.T) {
	pool := newPool(t, 512)
	for _, c := range [][2]string{
		{``, ``},
		{"\ufeffconst a = 1\r\n\r\nreturn a // end", `1`},
		{`return { z: 1, a: [null, true, -0, 1e21, '<四😀>\n'], ['__proto__']: Object.create(null) }`, `{"z":1,"a":[null,true,0,1e+21,"<四😀>\n"],"__proto__":{}}`},
		{`const o = { get a() { return 1 } }; return [o, o, '\ud800']`, `[{"a":1},{"a":1},"` + "\ufffd" + `"]`},
		{`globalThis.left = 1; Object.prototype.left = 1; return 1`, `1`},
		{`return [typeof left, typeof {}.left, typeof process, typeof require, typeof setTimeout].join()`, `"undefined,undefined,undefined,undefined,undefined"`},
		{`const a = [1]; a.push(a); return String(a)`, `"1,"`},
		{`const a = { d: new Date(5), m: new Map([[1, new Set([2])]]) }; a.a = a; const b = structuredClone(a)
		  return [b !== a, b.a === b, +b.d, b.m.get(1).has(2), b.m !== a.m]`, `[true,true,5,true,true]`},
		{`return [await Array.fromAsync([1, Promise.resolve(2)], async x => x * 2), await Array.fromAsync({ length: 2 }, (_, i) => i)]`, `[[2,4],[0,1]]`},
		{`const { promise, resolve } = Promise.withResolvers(); resolve(3); for await (const x of [promise]) return Object.groupBy([x], String)`, `{"3":[3]}`},
		{`return [1234567.8915.toLocaleString(), (-1000).toLocaleString('en-US'), 0..toLocaleString(), 0.256.toLocaleString(undefined, { style: 'percent' }),
		  1.005.toLocaleString('en', { style: 'currency', currency: 'USD' }), 0.00001.toLocaleString()].join(' ')`, `"1,234,567.892 -1,000 0 26% $1.01 0"`},
		{`const d = new Date(2024, 0, 5, 15, 4, 9); return [d.toLocaleString('en-US'), d.toLocaleString('zh-CN'), d.toLocaleTimeString([], { hour: '2-digit', minute: '2-digit' }),
		  d.toLocaleDateString('en-US', { weekday: 'short', year: 'numeric', month: 'long', day: 'numeric' })]`, `["1/5/2024, 3:04:09 PM","2024/1/5 15:04:09","03:04 PM","Fri, January 5, 2024"]`},
		{`const d = new Date(2024, 0, 5, 15, 4, 9); return [d.toLocaleString(), d.toLocaleDateString(), d.toLocaleTimeString()]`, `["01/05/2024, 15:04:09","01/05/2024","15:04:09"]`},
		{`const d = new Date(2024, 0, 5, 15, 4, 9), long = { year: 'numeric', month: 'long', day: 'numeric' }
		  return [d.toLocaleString('en-GB'), d.toLocaleDateString('en-GB', long), d.toLocaleDateString('zh-CN', { weekday: 'long', ...long }), d.toLocaleTimeString('zh-CN', { hour12: true })]`,
			`["05/01/2024, 15:04:09","5 January 2024","2024年1月5日星期五","下午3:04:09"]`},
		{`const a = new Array(3).fill(7); a.push(8); return [a, a.map(x => x + 1), Array(2).fill().map((_, i) => i), [1, 2].fill(0, 1), Array(0).fill(1), [, 1].fill(2)]`, `[[7,7,7,8],[8,8,8,9],[0,1],[1,0],[],[2,2]]`},
		{`const a = Array.from({ length: 999 }, (_, i) => [i * 7919 % 10, i]), sorted = a.sort((x, y) => -(y[0] - x[0]))
		  return sorted === a && a.length === 999 && a.every(([key, i], at) => !at || a[at - 1][0] < key || a[at - 1][0] === key && a[at - 1][1] < i)`, `true`},
		{`const by = (a, b) => a - b, kept = [2, 1]; try { kept.sort(() => { throw 1 }) } catch {}
		  try { Object.freeze(kept).sort(by) } catch (e) { return [e.name, kept, [10, 9].sort(), [3, undefined, , 1].sort(by).join(), [2, 1].sort(by.bind()), Object.seal([2, 1]).sort(by)] }`, `["TypeError",[2,1],[10,9],"1,3,,",[1,2],[1,2]]`},
		{`return ['f10', 'f2', 'F1'].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))`, `["F1","f2","f10"]`},
		{`return ['é'.localeCompare('e\u0301'), 'a'.localeCompare('B'), 'É'.localeCompare('e', 'en', { sensitivity: 'base' })]`, `[0,-1,0]`},
		{`return [/(?<=a)(?<n>\d+)/.exec('a12').groups.n, '四a1'.match(/\p{L}+/u)[0], /a.b/s.test('a\nb')]`, `["12","四a",true]`},
		{"return ['Intl.DateTimeFormat', ` Intl.x`, / Intl.x/.source] // Intl.y", `["Intl.DateTimeFormat"," Intl.x"," Intl.x"]`},
		{`return JSON.parse('{"a":1,"__proto__":[],"a":[-1.5e2,"\\u56db",{}],"2":null}')`, `{"2":null,"a":[-150,"四",{}],"__proto__":[]}`},
		{`return [JSON.parse('[1]', (k, v) => k ? v + 1 : v), JSON.parse(5), 1 / JSON.parse('-0') < 0, JSON.parse('1e999') > 1e308]`, `[[2],5,true,true]`},
		{`return ['', ' ', '[1,]', '{"a"}', '1 2', '01', '[1}', 'nul', '"\n"', '1.', '-'].filter(s => { try { JSON.parse(s); return true } catch (e) { return e.name !== 'SyntaxError' } })`, `[]`},
	} {
		value, err := run(t.Context(), pool, newJob(c[0]))
		assert.NoError(t, err, c[0])
		assert.Equal(t, c[1], value, c[0])
	}
}

func TestFailures(t *testing.T) {
	pool := newPool(t, 512)
	for _, c := range []struct {
		source string
		code   fault.Code
		says   string
	}{
		{"1\nlet = = 2", script.Syntax, "test.js:2:7"},
		{"return {", script.Syntax, "end of input"},
		{"}); (function () {", script.Syntax, "closes nothing"},
		{"}, function () {", script.Syntax, "closes nothing"},
		{"})(), (function () {", script.Syntax, "closes nothing"},
		{"\nasync function* f() {}", script.Syntax, "return an array from an async function\n    at test.js:2:1"},
		{"\nreturn /a/d", script.Syntax, "match.index\n    at test.js:2"},
		{"\nreturn /a/v", script.Syntax, "u flag\n    at test.js:2"},
		{"import fs from 'fs'", script.Syntax, "no modules"},
		{"await import('fs')", script.Syntax, "no modules"},
		{"const n: number = 1", script.Syntax, "TypeScript"},
		{"\nnew Intl.NumberFormat()", script.Syntax, "localeCompare\n    at test.js:2:5"},
		{"setTimeout(() => 1)", script.Thrown, "no timers"},
		{"\n1..toLocaleString('de-DE')", script.Thrown, "toFixed\n    at test.js:2"},
		{"\nnew Date().toLocaleDateString('de-DE')", script.Thrown, "toISOString\n    at test.js:2"},
		{"new Date().toLocaleString('en', { timeZone: 'Asia/Nowhere' })", script.Thrown, `no time zone "Asia/Nowhere"`},
		{"throw new Error('a')", script.Thrown, "Error: a\n    at test.js:1:7"},
		{"function f() {\n  null.x\n}\nawait 1; f()", script.Thrown, "at f (test.js:2:8)\n    at test.js:4"},
		{"throw { message: 'plain' }", script.Thrown, "plain"},
		{"throw 42", script.Thrown, "42"},
		{"throw new Proxy({}, { get() { throw 1 } })", script.Thrown, "cannot be shown"},
		{"const f = () => f(); await 1; f()", script.Thrown, "Maximum call stack"},
		{"await new Promise(() => {})", script.Stuck, "nothing can settle"},
		{"return { a: [{ f() {} }] }", script.NotJSON, "result.a[0].f is a function"},
		{"const a = {}; a.a = a; return a", script.NotJSON, "result.a is a circular"},
		{"return [undefined]", script.NotJSON, "result[0] is undefined"},
		{"return [1, , 2]", script.NotJSON, "result[1] is a hole"},
		{"return Object.assign([], { x: 1 })", script.NotJSON, `extra property "x"`},
		{"return { n: NaN }", script.NotJSON, "result.n is NaN"},
		{"return -1 / 0", script.NotJSON, "is -Infinity"},
		{"return [Symbol()]", script.NotJSON, "is a symbol"},
		{"return { [Symbol()]: 1 }", script.NotJSON, "symbol as a key"},
		{"return new Date()", script.NotJSON, "instance of Date"},
		{"return new (class A {})()", script.NotJSON, "instance of A"},
		{"return [Promise.resolve()]", script.NotJSON, "await it"},
		{"return { get a() { throw new Error('no') } }", script.NotJSON, "result.a has a getter that throws: Error: no"},
		{"let a = []; for (let i = 0; i < 2000; i++) a = [a]; return a", script.NotJSON, "more than 1000 deep"},
		{"let a = ['x'.repeat(1000)]; for (let i = 0; i < 60; i++) a = [a, a]; return a", script.NotJSON, "result is larger than 1048576 bytes"},
	} {
		_, err := run(t.Context(), pool, newJob(c.source))
		assert.ErrorIs(t, err, c.code, c.source)
		assert.ErrorContains(t, err, c.says, c.source)
	}
}

func TestSourceMapsAreNotLoaded(t *testing.T) {
	comment := "//# sourceMappingURL=file://" + filepath.Join(t.TempDir(), "missing.map")
	value, err := run(t.Context(), newPool(t, 512), newJob(fmt.Sprintf("return eval(%q)\n%s", "1\n"+comment, comment)))
	require.NoError(t, err)
	assert.Equal(t, "1", value)
}

func TestHostFunctions(t *testing.T) {
	var logs []string
	job := newJob(`
		console.log('given', given, new Error('e'))
		const failures = [await host.later(0).catch(e => e.code + e.message), await host.later(() => 1).catch(e => e.code)]
		host.later(0)
		return [host.now(given), await host.later([2]), failures]`)
	job.Globals = map[string]json.RawMessage{"given": []byte(`{"b":1,"a":2}`)}
	job.Log = func(text string) { logs = append(logs, text) }
	job.Sync = map[string]func(json.RawMessage) (json.RawMessage, error){"now": func(arg json.RawMessage) (json.RawMessage, error) { return arg, nil }}
	job.Async = map[string]func(json.RawMessage, script.Reply){"later": func(arg json.RawMessage, reply script.Reply) {
		if string(arg) == "0" {
			reply(nil, fault.Code("ZERO").Errorf("!"))
		} else {
			go reply(arg, nil)
		}
	}}
	value, err := run(t.Context(), newPool(t, 512), job)
	require.NoError(t, err)
	assert.Equal(t, `[{"b":1,"a":2},[2],["ZERO!","NOT_JSON"]]`, value)
	assert.Equal(t, []string{`given {"b":1,"a":2} Error: e`}, logs)
}

func TestLateReplyMissesTheNextRun(t *testing.T) {
	pool := newPool(t, 512)
	var late script.Reply
	job := newJob(`host.ask()`)
	job.Async = map[string]func(json.RawMessage, script.Reply){"ask": func(_ json.RawMessage, reply script.Reply) {
		if late != nil {
			late([]byte(`"stale"`), nil)
			reply([]byte(`"fresh"`), nil)
		}
		late = reply
	}}
	_, err := run(t.Context(), pool, job)
	require.NoError(t, err)
	job.Source = `return await host.ask()`
	value, err := run(t.Context(), pool, job)
	require.NoError(t, err)
	assert.Equal(t, `"fresh"`, value)
}

func TestLogVolumeIsBounded(t *testing.T) {
	var logs []string
	job := newJob(`for (let i = 0; i < 100; i++) console.log('')`)
	job.LogBytes, job.Log = 1000, func(text string) { logs = append(logs, text) }
	_, err := run(t.Context(), newPool(t, 512), job)
	require.NoError(t, err)
	require.Len(t, logs, 11)
	assert.Contains(t, logs[10], "limit of 1000 bytes")
}

func TestLocalTimeIsTheHosts(t *testing.T) {
	if _, err := time.LoadLocation("Asia/Shanghai"); err != nil {
		t.Skip("this machine knows no time zones")
	}
	t.Setenv("TZ", "Asia/Shanghai")
	value, err := run(t.Context(), newPool(t, 512), newJob(`const d = new Date(0); return [d.getHours(), d.toLocaleTimeString(), d.toLocaleTimeString('en', { timeZone: 'UTC' }),
		d.toLocaleString('zh-CN', { timeZone: 'America/New_York' })]`))
	require.NoError(t, err)
	assert.Equal(t, `[8,"08:00:00","12:00:00 AM","1969/12/31 19:00:00"]`, value)
}

const backtrack = `/^(?=a)(a+)+\1$/.test('a'.repeat(60) + 'b')`

func TestRunawaysFailAlone(t *testing.T) {
	pool := newPool(t, 32)
	bystander := newJob(`return await host.wait()`)
	waiting, outcome := make(chan script.Reply), make(chan string)
	bystander.Async = map[string]func(json.RawMessage, script.Reply){"wait": func(_ json.RawMessage, reply script.Reply) { waiting <- reply }}
	go func() { value, err := run(t.Context(), pool, bystander); outcome <- fmt.Sprint(value, err) }()
	reply := <-waiting

	for source, code := range map[string]fault.Code{
		`await 1; for (;;) try { for (;;); } catch {} finally { continue }`: script.Timeout,
		`for (;;) await null`:              script.Timeout,
		`return { get a() { for (;;); } }`: script.Timeout,
		backtrack:                          script.Timeout,
		`new Array(2e8).fill(0)`:           script.Memory,
		`'x'.repeat(4e9)`:                  "",
		`let s = 'x'; for (;;) s += s`:     "",
		`const a = []; for (;;) a.push('x'.repeat(1e6) + a.length)`: script.Memory,
		`const s = 'x'.repeat(1e6); for (;;) host.hang(s)`:          script.Memory,
	} {
		job := newJob(source)
		job.Async = map[string]func(json.RawMessage, script.Reply){"hang": func(json.RawMessage, script.Reply) {}}
		if code == script.Timeout {
			job.StretchMs = 50
		}
		_, err := run(t.Context(), pool, job)
		if assert.Error(t, err, source); code != "" {
			assert.ErrorIs(t, err, code, source)
		}
	}
	reply([]byte("1"), nil)
	assert.Equal(t, "1<nil>", <-outcome)
}

func TestACallHoldsItsArgumentUntilTheScriptTakesTheAnswer(t *testing.T) {
	pool := newPool(t, 32)
	call := func(statement string) error {
		job := newJob(`const s = 'x'.repeat(1e6); for (let i = 0; i < 20; i++) ` + statement)
		job.Async = map[string]func(json.RawMessage, script.Reply){"quick": func(_ json.RawMessage, reply script.Reply) { reply(nil, nil) }}
		_, err := run(t.Context(), pool, job)
		return err
	}
	assert.NoError(t, call(`await host.quick(s)`))
	assert.ErrorContains(t, call(`host.quick(s)`), "unanswered calls hold more than half")
}

func TestASlowHostUsesNoneOfAStretch(t *testing.T) {
	job := newJob(`const s = 'x'.repeat(1e6); for (let i = 0; i < 3; i++) host.take(s); host.wait()`)
	job.StretchMs = 200
	dawdle := func() { time.Sleep(250 * time.Millisecond) }
	job.Async = map[string]func(json.RawMessage, script.Reply){"take": func(json.RawMessage, script.Reply) { dawdle() }}
	job.Sync = map[string]func(json.RawMessage) (json.RawMessage, error){
		"wait": func(json.RawMessage) (json.RawMessage, error) { dawdle(); return json.Marshal(nil) },
		"next": func(json.RawMessage) (json.RawMessage, error) { return nil, nil },
	}
	pool := newPool(t, 512)
	_, err := run(t.Context(), pool, job)
	assert.NoError(t, err)

	job.Source, job.StretchMs = `for (;;) host.next()`, 50
	_, err = run(t.Context(), pool, job)
	assert.ErrorIs(t, err, script.Timeout)
}

func TestBusyTimeAddsUp(t *testing.T) {
	job := newJob(`for (;;) await host.next()`)
	job.BusyMs = 20
	job.Async = map[string]func(json.RawMessage, script.Reply){"next": func(_ json.RawMessage, reply script.Reply) { reply(nil, nil) }}
	_, err := run(t.Context(), newPool(t, 512), job)
	assert.ErrorIs(t, err, script.Timeout)
}

func TestStopping(t *testing.T) {
	pool := newPool(t, 512)
	for _, rest := range []string{`await host.hang()`, `for (;;) try { for (;;); } catch {}`, backtrack} {
		for _, force := range []bool{false, true} {
			var compiled *script.Script
			ctx, cancel := context.WithCancel(t.Context())
			job := newJob(`await null; console.log(); ` + rest)
			job.Async = map[string]func(json.RawMessage, script.Reply){"hang": func(json.RawMessage, script.Reply) {}}
			job.Log = func(string) {
				if force {
					compiled.Kill()
				} else {
					cancel()
				}
			}
			compiled, err := pool.Compile(job)
			require.NoError(t, err)
			_, err = compiled.Run(ctx)
			assert.ErrorIs(t, err, script.Aborted, rest)
			cancel()
		}
	}
}

func TestFiftyRunsAtOnce(t *testing.T) {
	pool := newPool(t, 512)
	var arrived, done sync.WaitGroup
	arrived.Add(50)
	for i := range 50 {
		done.Go(func() {
			job := newJob(fmt.Sprintf("return await host.meet(%d)", i))
			job.Async = map[string]func(json.RawMessage, script.Reply){"meet": func(arg json.RawMessage, reply script.Reply) {
				arrived.Done()
				go func() { arrived.Wait(); reply(arg, nil) }()
			}}
			value, err := run(t.Context(), pool, job)
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), value)
		})
	}
	done.Wait()
}
