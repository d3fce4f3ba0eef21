package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/engine"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func modelRig(t *testing.T, model modeltest.Script) *rig {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{engine.Plugin()}, Model: model})
	return &rig{TB: t, tree: tree, engine: dshtest.Service(tree, workflow.Key), parent: tree.Agent()}
}

func (r *rig) resume(id, edited string) wire.WorkflowResult {
	result, err := r.engine.Run(r.Context(), workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Resume: id, Script: edited}})
	require.NoError(r, err)
	return result
}

func TestResumeRunsOnlyWhatFailedAndWhatAwaitedIt(t *testing.T) {
	var mended atomic.Bool
	r := modelRig(t, func(request *modeltest.Request) modeltest.Reply {
		if request.Mentions("item 1 ") && !mended.Load() {
			return modeltest.Reply{Status: 400}
		}
		return modeltest.Say("ok")
	})
	first, _ := r.run(`
		const noise = () => ' ' + Date() + Date.now() + Math.random()
		await pipeline([...Array(10).keys()], n => agent('item ' + n + noise()), ok => ok && agent('follow' + noise()))
		return agent('summary')`)
	require.Equal(t, 20, first.AgentsStarted, first.Error)
	mended.Store(true)
	second := r.resume(first.RunID, "")
	assert.Equal(t, []int{21, 18}, []int{second.AgentsStarted, second.AgentsReused})
	assert.Empty(t, second.Failures)
	assert.Equal(t, 21, r.resume(first.RunID, "").AgentsReused)
	assert.Len(t, r.tree.Model.Requests(), 23)
}

func TestOneFailureAmongTenRerunsOneWhateverTheirOrder(t *testing.T) {
	order, turns := rand.Perm(10), make([]chan struct{}, 11)
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	var mended atomic.Bool
	r := modelRig(t, func(request *modeltest.Request) modeltest.Reply {
		item := slices.IndexFunc(order, func(n int) bool { return request.Mentions(fmt.Sprint("item ", n)) })
		<-turns[item]
		if order[item] == 1 && !mended.Load() {
			return modeltest.Reply{Status: 400}
		}
		return modeltest.Say(fmt.Sprint(order[item]))
	})
	require.NoError(t, r.tree.Repatch("- {id: workflow-worker-thread, config: {maxConcurrentAgents: 10}}"))
	r.engine = dshtest.Service(r.tree, workflow.Key)
	ended := 0
	close(turns[0])
	first, _ := r.watch(t.Context(), `return (await pipeline([...Array(10).keys()], n => agent('item ' + n))).join()`, func(line string) {
		if strings.HasPrefix(line, "agent-end") {
			ended++
			close(turns[ended])
		}
	})
	require.Equal(t, `"0,,2,3,4,5,6,7,8,9"`, string(first.Value), order)
	mended.Store(true)
	second := r.resume(first.RunID, "")
	assert.Equal(t, `"0,1,2,3,4,5,6,7,8,9"`, string(second.Value), order)
	assert.Equal(t, []int{10, 9, 11}, []int{second.AgentsStarted, second.AgentsReused, len(r.tree.Model.Requests())}, order)
}

func TestResultsAreKeyedByPromptOptionsAndOccurrence(t *testing.T) {
	r := newRig(t, "")
	first, _ := r.run(`await agent('say a'); await agent('say a'); await agent('say b', { model: 'm', label: 'l' })`)
	second := r.resume(first.RunID, `return Promise.all([agent('say b', { label: 'l', model: 'm' }), agent('say b'), parallel(Array(3).fill(() => agent('say a')))])`)
	assert.JSONEq(t, `["b","b",["a","a","a"]]`, string(second.Value))
	assert.Equal(t, 3, second.AgentsReused)
	assert.Len(t, r.requests, 5)
}

func TestItemsThatBeganLateAreReused(t *testing.T) {
	r := newRig(t, "maxMemoryMb: 64, maxTotalAgents: 1100, syncTimeoutMs: 60000")
	first, _ := r.run(`return pipeline(Array(1100).fill(), () => agent('say ' + Math.random() + Date.now()))`)
	second := r.resume(first.RunID, "")
	assert.Equal(t, 1100, second.AgentsReused, second.Error)
	assert.Equal(t, first.Value, second.Value)
}

func TestAPersonResumesThroughTheToolEvenInCodeMode(t *testing.T) {
	r := newRig(t, "")
	registry := dshtest.Service(r.tree, tools.Key)
	starter := tools.Define(tools.Tool{Name: "starter", Description: "Starts runs."}, func(context.Context, *tools.Call, struct{}) (map[string]string, error) {
		return map[string]string{"jobId": "job-1"}, nil
	}, nil)
	require.NoError(t, registry.Register(r.parent.Context(), starter))
	require.NoError(t, registry.SetMode(r.parent.Context(), tools.Code))
	request := r.request(`return agent('say')`)
	request.Tool = starter.Name
	first, err := r.engine.Run(t.Context(), request)
	require.NoError(t, err)
	job, err := workflow.Resume(t.Context(), r.parent, first.RunID, workflow.Overrides{})
	require.NoError(t, err)
	assert.Equal(t, "job-1", job)
}

func TestResumeOutlivesItsSavedWorkflow(t *testing.T) {
	r := newRig(t, "")
	file := filepath.Join(r.tree.Home, "workflows", "brief.js")
	dshtest.WriteFile(t, file, `return agent('say kept')`)
	first, err := r.engine.Run(t.Context(), workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Name: "brief"}})
	require.NoError(t, err)
	require.NoError(t, os.Remove(file))
	assert.Equal(t, `"kept"`, string(r.resume(first.RunID, "").Value))
}

func TestTimeAndChanceStayReal(t *testing.T) {
	r := newRig(t, "")
	source := `
		const began = Date.now()
		while (Date.now() < began + 5);
		class Day extends Date {}
		const draws = Array.from({ length: 2000 }, Math.random), mean = draws.reduce((a, b) => a + b) / 2000
		await agent('say ' + Date.now())
		return [draws[0], new Set(draws).size, Math.abs(mean - 0.5) < 0.05, Math.abs(new Date() - began) < 1e6, new Day() instanceof Date,
			new Date(0).toISOString(), Date.UTC(1970), structuredClone(new Date(5)).getTime()]`
	first, _ := r.run(source)
	other, _ := r.run(source)
	assert.Contains(t, string(first.Value), `,2000,true,true,true,"1970-01-01T00:00:00.000Z",0,5]`, first.Error)
	assert.NotEqual(t, first.Value, other.Value)
	again := r.resume(first.RunID, "")
	assert.Equal(t, first.Value, again.Value)
	assert.Equal(t, 1, again.AgentsReused)
}

func TestQuotaAndAuthHaltTheRun(t *testing.T) {
	for code, halt := range map[string]string{"QUOTA": wire.HaltQuota, "AUTH": wire.HaltAuth, "MISSING_CREDENTIAL": wire.HaltAuth, "RATE_LIMIT": wire.HaltUnavailable} {
		r := newRig(t, "maxConcurrentAgents: 4")
		result, _ := r.run(`await agent('say'); try { return await parallel(Array(900).fill(() => agent('fail ` + code + `'))) } catch { return 1 }`)
		assert.Equal(t, []string{wire.Halted, halt}, []string{result.StopReason, result.Halt})
		assert.LessOrEqual(t, len(r.requests), 5)
		assert.Equal(t, 1, r.resume(result.RunID, `return agent('say')`).AgentsReused)
	}
}

func TestBudgetCanBeRaisedWhileARunWorks(t *testing.T) {
	r := modelRig(t, modeltest.Steps(modeltest.Reply{Text: "ok", PromptTokens: 90}))
	runs := dshtest.Service(r.tree, workflow.RunsKey)
	request := r.request(`await agent('a'); log('raise'); for (;;) await agent('b')`)
	request.Observe = func(e workflow.Event) {
		if e.Kind == wire.WorkflowLog {
			assert.NoError(t, runs.SetBudget(e.RunID, 300))
		}
	}
	result, err := r.engine.Run(workflow.ByPerson(t.Context(), workflow.Overrides{TokenBudget: 1}), request)
	require.NoError(t, err)
	stored, err := runs.Get(result.RunID)
	require.NoError(t, err)
	assert.Equal(t, []any{wire.HaltBudget, 3, 300, 300}, []any{stored.Halt, stored.Stored, stored.Tokens, stored.TokenBudget})
}

func TestRunWithoutChildrenStoresNothing(t *testing.T) {
	r := newRig(t, "")
	result, _ := r.run(`return Date.now()`)
	_, err := dshtest.Service(r.tree, workflow.RunsKey).Get(result.RunID)
	assert.ErrorIs(t, err, workflow.RunNotFound)
	assert.False(t, result.Resumable)
}

func TestJournalOfVersionOneResumes(t *testing.T) {
	r := newRig(t, "")
	request := r.request(`return [await agent('say a'), await agent('say b'), await agent('say c')]`)
	origin := workflow.Origin{Session: r.parent.ID(), Request: request.WorkflowRequest}
	old := journal.New(dshtest.Service(r.tree, session.StoreKey), "old", r.parent.Cwd())
	journal.Add(old, journal.Began, journal.Beginning{Version: 1, Origin: origin})
	for _, record := range []string{
		`{"key":"18db3081fa2a836167d3f50c#1","childId":"1","value":"stored"}`,
		`{"key":"56aedf1ba2da48764f112ff1#1","childId":"2","cause":{"code":"X"}}`,
		`{"key":"3dc37d8e2c2832d6508e632f#1","childId":"3","value":"outdated"}`,
	} {
		journal.Add(old, session.Type[json.RawMessage](journal.Finished), json.RawMessage(record))
	}
	require.NoError(t, old.Flush())
	require.NoError(t, old.Close())
	assert.JSONEq(t, `["stored","b","c"]`, string(r.resume("old", "").Value))
}

func TestJournalOfANewerVersionIsRefusedAndSpoilsNoOther(t *testing.T) {
	r := newRig(t, "")
	r.run(`return agent('say')`)
	newer := journal.New(dshtest.Service(r.tree, session.StoreKey), "newer", r.tree.Cwd)
	journal.Add(newer, journal.Began, journal.Beginning{Version: journal.Version + 1})
	require.NoError(t, newer.Flush())
	require.NoError(t, newer.Close())
	_, err := r.engine.Run(t.Context(), workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Resume: "newer"}})
	assert.ErrorIs(t, err, session.Unsupported)
	runs, err := dshtest.Service(r.tree, workflow.RunsKey).List("", 0)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{wire.Completed, workflow.Damaged}, []string{runs[0].State, runs[1].State})
}

func TestNestedWorkflowsShareTheCaps(t *testing.T) {
	r := newRig(t, "maxTotalAgents: 2")
	for name, source := range map[string]string{"echo": "return agent('say ' + args.word) // the end", "again": "return workflow('again')", "broken": "let = ="} {
		dshtest.WriteFile(t, filepath.Join(r.tree.Home, "workflows", name+".js"), source)
	}
	result, _ := r.run(`return pipeline(['a', 'b'], word => workflow('echo', { word }))`)
	assert.JSONEq(t, `["a","b"]`, string(result.Value), result.Error)
	assert.Equal(t, 2, r.resume(result.RunID, "").AgentsReused)
	for call, code := range map[string]string{`'echo', {}`: "AGENT_CAP", `'again'`: "WORKFLOW_DEPTH", `'none'`: "WORKFLOW_NOT_FOUND", `'broken'`: "SCRIPT_PARSE", `'echo', new Map()`: "INVALID_ARGUMENT"} {
		result, _ = r.run(`return parallel(Array(3).fill(() => workflow(` + call + `)))`)
		assert.Contains(t, result.Error, code)
	}
}

func TestShippedWorkflows(t *testing.T) {
	r := modelRig(t, func(request *modeltest.Request) modeltest.Reply {
		var value string
		switch {
		case request.Mentions("List "):
			value = `{"files":["a.go","b.go","c.go"]}`
		case request.Mentions(" c.go"):
			return modeltest.Reply{Status: 400}
		case request.Mentions("Review the changes"):
			value = `{"findings":[{"line":3,"problem":"p","scenario":"s"}]}`
		case request.Mentions("prove it wrong"):
			value = fmt.Sprintf(`{"refuted":%t,"evidence":"e"}`, request.Mentions("b.go"))
		case request.Mentions("Make this change"):
			return modeltest.Say("changed")
		default:
			value = fmt.Sprintf(`{"ok":%t,"detail":"d"}`, !request.Mentions("b.go"))
		}
		return modeltest.Use("structured_output", value)
	})
	for name, want := range map[string]string{
		"review-changes": `{"confirmed":[{"file":"a.go","line":3,"problem":"p","scenario":"s","verdict":{"refuted":false,"evidence":"e"}}],
			"refuted":1,"unchallenged":[],"unreviewed":["c.go"]}`,
		"change-files": `{"done":["a.go"],"failed":[{"file":"b.go","detail":"d"},{"file":"c.go","detail":"an agent failed"}],"project":{"ok":true,"detail":"d"}}`,
	} {
		result, err := r.engine.Run(t.Context(), workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Name: name, Args: []byte(`{"change":"rename"}`)}})
		require.NoError(t, err)
		assert.JSONEq(t, want, string(result.Value), result.Error)
		result, err = r.engine.Run(t.Context(), workflow.Request{Parent: r.parent, WorkflowRequest: wire.WorkflowRequest{Name: name, Args: []byte(`{"change":"rename","files":"a.go"}`)}})
		require.NoError(t, err)
		assert.Contains(t, result.Error, "must be a list")
	}
}
