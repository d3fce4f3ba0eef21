package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// promptPart returns the group of a pattern in what a request was told, or "".
func promptPart(r *modeltest.Request, pattern string) string {
	return append(regexp.MustCompile(pattern).FindStringSubmatch(strings.Join(r.Texts("user"), "\n")), "", "")[1]
}

func workerReport(status, summary string) modeltest.Reply {
	report := map[string]any{"status": status, "summary": summary, "evidence": []string{"looked"}, "nextSteps": []string{}, "blocker": ""}
	switch status {
	case "continue":
		report["nextSteps"] = []string{"go on"}
	case "blocked":
		report["blocker"] = "no key"
	}
	return modeltest.Use("structured_output", report)
}

func lastRun(t *testing.T, w *dshtest.World) workflow.Run {
	run, err := jsonx.Decode[workflow.Run]([]byte(w.Run("workflow", "show", "--last", "--json").Output()))
	require.NoError(t, err)
	return run
}

func requireExit(t *testing.T, p *dshtest.Process, code int, stderr ...string) {
	t.Helper()
	require.Equal(t, code, p.Exit(), p.Errors())
	for _, part := range stderr {
		assert.Contains(t, p.Errors(), part)
	}
}

// killer kills a run again and again, each time after a random number of requests,
// and fails the test if a child whose result was stored asks again.
type killer struct {
	t      *testing.T
	mu     sync.Mutex
	stored map[string]bool
	left   int
	due    chan struct{}
}

func (k *killer) asked(label string) {
	time.Sleep(rand.N(2 * time.Millisecond)) // shuffles the order in which children finish
	k.mu.Lock()
	defer k.mu.Unlock()
	assert.False(k.t, k.stored[label], "%s ran again", label)
	if k.left--; k.left <= 0 && k.due != nil {
		close(k.due)
		k.due = nil
	}
}

func (k *killer) run(w *dshtest.World, kills, maxRequests int, args ...string) *dshtest.Process {
	random := seeded()
	for range kills {
		due := make(chan struct{})
		k.mu.Lock()
		k.left, k.due = 2+random.IntN(maxRequests), due // At the first request, no child can have been stored.
		k.mu.Unlock()
		p := w.Start(args...)
		select {
		case <-due:
		case <-time.After(dshtest.Timeout):
			k.t.Fatal("the run made too few requests")
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		require.NoError(k.t, p.Process.Kill())
		p.Exit()
		stored := map[string]bool{}
		for _, child := range lastRun(k.t, w).Children {
			stored[child.Label] = true
		}
		k.mu.Lock()
		k.stored = stored
		k.mu.Unlock()
		args = []string{"workflow", "resume", "--last"}
	}
	require.NotEmpty(k.t, k.stored)
	p := w.Run(args...)
	requireExit(k.t, p, 0, fmt.Sprintf("(%d reused)", len(k.stored)))
	return p
}

func TestKilledWorkflowResumesToTheValueOfAnUnbrokenRun(t *testing.T) {
	k := &killer{t: t}
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		k.asked(promptPart(r, `(child \d+)`))
		return modeltest.Say(promptPart(r, `child (\d+)`))
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "sum.js"), `
		let finished = 0
		const ask = n => agent('child ' + n + ' ' + [Date.now(), new Date().getTime(), Math.random(), finished], { label: 'child ' + n })
		return pipeline(Array.from({ length: 250 }, (_, i) => i), ask, n => (finished++, ask(1000 + Number(n))), Number)`)
	want := make([]int, 250)
	for i := range want {
		want[i] = 1000 + i
	}
	assert.JSONEq(t, string(jsonx.Must(want)), k.run(w, 5, 70, "workflow", "run", "sum.js").Output())
	assert.Equal(t, 500, lastRun(t, w).Stored)
	requireExit(t, w.Headless("--continue", "hello"), 1, "none to continue")
}

func TestKilledRalphResumesAtItsRound(t *testing.T) {
	k := &killer{t: t}
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		round, _ := strconv.Atoi(promptPart(r, `This is round (\d+)`))
		k.asked(fmt.Sprint("Ralph round ", round))
		assert.True(t, round == 1 || r.Mentions(fmt.Sprintf(`"did %d"`, round-1)), "round %d lacks its handoff", round)
		if round == 60 {
			return workerReport("complete", "all done")
		}
		return workerReport("continue", fmt.Sprint("did ", round))
	})
	p := k.run(w, 3, 8, "ralph", "count", "--max-rounds", "60")
	assert.Contains(t, p.Output(), "reported completion after 60 rounds")
	assert.Contains(t, p.Errors(), "not verified")
}

func TestCtrlCSaysHowToResumeAndASecondResumeIsRefused(t *testing.T) {
	var hang atomic.Bool
	hang.Store(true)
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "ok", Hang: r.Mentions("second") && hang.Load()}
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "two.js"), `return [await agent('first'), await agent('second')]`)
	p := w.Start("workflow", "run", "two.js")
	dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 2 }, "the second child asks")
	require.NoError(t, p.Process.Signal(syscall.SIGINT))
	id := lastRun(t, w).ID
	requireExit(t, p, 130, "dsh workflow resume "+id)
	assert.Empty(t, p.Output())

	p = w.Start("workflow", "resume", id[:8])
	dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 3 }, "the second child asks again")
	requireExit(t, w.Run("workflow", "resume", id), 1, "RUN_LOCKED")
	assert.Contains(t, w.Run("workflow", "list").Output(), "running")
	require.NoError(t, p.Process.Kill())
	p.Exit()
	assert.Equal(t, workflow.Interrupted, lastRun(t, w).State)

	hang.Store(false)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "two.js"), `return [await agent('first'), await agent('third')]`)
	requireExit(t, w.Run("workflow", "resume", id), 0, "2 agents (1 reused)")
}

func TestVerifySendsAFalseClaimBack(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("NO-FILE") && r.Mentions("exit code 1") && r.Step() == 0 {
			return modeltest.Use("write", map[string]any{"file_path": "done", "content": "yes"})
		}
		return workerReport("complete", "finished")
	})
	outside := filepath.Join(w.Home, "escaped")
	p := w.Run("ralph", "make the file", "--max-rounds", "2", "--verify", "touch "+outside+"; test -f done || { echo NO-$(echo FILE); exit 1; }")
	requireExit(t, p, 0, "at most 2 rounds, no token budget, checked by: touch")
	assert.Contains(t, p.Output(), "after 2 rounds, verified")
	assert.NoFileExists(t, outside)

	require.NoError(t, os.Remove(filepath.Join(w.Cwd, "done")))
	p = w.Run("ralph", "make the file", "--verify", "test -f done")
	requireExit(t, p, 1, "at most 256 rounds", "stalled", "dsh workflow resume")
	assert.Contains(t, p.Output(), "stalled after 5 rounds")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "done"), "by hand")
	requireExit(t, w.Run("workflow", "resume", "--last"), 0, "6 rounds (5 reused)")
	p = w.Run("workflow", "resume", "--last", "--verify", "test -f other")
	requireExit(t, p, 1, "(6 reused)")
	assert.Contains(t, p.Output(), "The check failed (exit code 1): test -f other", "a pass of one command is none of another")
}

func TestRalphWithRealProgressIsNotStalledAndResumesPastABlocker(t *testing.T) {
	var w *dshtest.World
	w = dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		round := promptPart(r, `This is round (\d+)`)
		if round == "7" {
			return workerReport("blocked", "stuck")
		}
		dshtest.WriteFile(t, filepath.Join(w.Cwd, "src", "work"), strings.Repeat("x", len(w.Model.Requests())))
		return workerReport("continue", "the same")
	})
	requireExit(t, w.Run("ralph", "work", "--max-rounds", "8"), 1, "blocked", "7 rounds")
	requireExit(t, w.Run("workflow", "resume", "--last"), 1, "budget-limited", "8 rounds (7 reused)")
}

func TestShowPrintsASavedScriptAsItIs(t *testing.T) {
	const script = "if (args) {\n\treturn 'a\tb'\n}"
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Home, "workflows", "tabs.js"), script)
	assert.Contains(t, w.Run("workflow", "show", "tabs").Output(), script)
}

func TestLongWorkHasStrictFlags(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "greedy.js"), "export const meta = { tokenBudget: 5 }\nreturn 1")
	for line, want := range map[string]string{
		"ralph work --max-iterations 5":          "unknown flag",
		"ralph work max-rounds 5":                "one argument",
		"ralph work --max-rounds 0":              "from 1 to 256",
		"ralph work --budget 0":                  "at least 1",
		"ralph work --verify=":                   "needs a command",
		"workflow run greedy.js":                 "meta.tokenBudget",
		"workflow run nothing":                   "review-changes",
		"workflow run review-changes --args {a}": "not JSON",
		"workflow resume":                        "--last",
		"workflow resume abc":                    "no stored run",
	} {
		requireExit(t, w.Run(strings.Fields(line)...), 1, want)
	}
	p := w.Run("workflow", "run", "change-files")
	requireExit(t, p, 1, "args.change")
	assert.NotContains(t, p.Errors(), "resume")
	assert.Empty(t, w.Model.Requests())
}

func TestBudgetCountsGrandchildrenAndCanBeRaised(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		reply := modeltest.Say("ok")
		if r.Mentions("HAND-OVER") && r.Step() == 0 {
			reply = modeltest.Use("subagent", map[string]any{"description": "help", "prompt": "assist", "run_in_background": false})
		}
		reply.PromptTokens = 90
		return reply
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "three.js"), `for (const n of [1, 2, 3]) await agent('HAND-OVER ' + n); return 'all'`)
	requireExit(t, w.Run("workflow", "run", "three.js", "--budget", "500"), 1, "token-budget", "500 used", "--budget TOKENS")
	requireExit(t, w.Run("workflow", "resume", "--last"), 1, "token-budget")
	assert.Len(t, w.Model.Requests(), 5)
	requireExit(t, w.Run("workflow", "resume", "--last", "--budget", "1100"), 0, "3 agents (1 reused), 1100 tokens")
}

func TestModelIsToldOfAnInterruptedRunAndResumesOnlyItsOwn(t *testing.T) {
	var resuming atomic.Pointer[string]
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch id, last := resuming.Load(), r.Messages[len(r.Messages)-1]; {
		case !r.Mentions("PARENT"):
			return modeltest.Reply{Text: "ok", Hang: r.Mentions("second") && id == nil}
		case id == nil:
			return callWorkflow(`return [await agent('first'), await agent('second')]`)
		case last.Role == "tool":
			return modeltest.Say(strings.Join(r.Texts("tool"), "\n"))
		default:
			return modeltest.Use("workflow", map[string]any{"resume": *id})
		}
	})
	p := w.Start("--profile", "headless", "--session-id", "mine", "PARENT: start")
	dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 3 }, "the second child asks")
	require.NoError(t, p.Process.Kill())
	p.Exit()
	id := lastRun(t, w).ID
	resuming.Store(&id)
	assert.Contains(t, w.Headless("PARENT: take it over").Output(), "belongs to another session")
	assert.Contains(t, w.Run("tool", "call", "workflow", `{"resume":"`+id+`"}`).Errors(), "a person has spoken")
	answer := w.Headless("--session-id", "mine", "PARENT: go on").Output()
	assert.Contains(t, answer, "What run "+id+" had finished is stored")
	assert.Contains(t, answer, "2 agents: 1 reused, 1 run now")
}

func TestSavedWorkflowAndRalphRunAsJobs(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("fresh worker"):
			return workerReport("complete", "from ralph")
		case !r.Mentions("PARENT"):
			return modeltest.Say("from the child")
		}
		return modeltest.Steps(
			modeltest.Use("workflow", map[string]any{"name": "missing", "run_in_background": true}),
			modeltest.Use("workflow", map[string]any{"name": "ask", "run_in_background": true}),
			modeltest.Use("ralph", map[string]any{"objective": "work", "run_in_background": true}),
			modeltest.Use("job_output", map[string]any{"job_id": "workflow-1", "wait": true}),
			modeltest.Use("job_output", map[string]any{"job_id": "ralph-1", "wait": true}),
			modeltest.Say(strings.Join(r.Texts("tool"), "\n")),
		)(r)
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, ".dsh", "workflows", "ask.js"), `return agent('hello')`)
	p := w.Headless("--json", "PARENT")
	requireExit(t, p, 0)
	for _, want := range []string{"no saved workflow", "started background job workflow-1", "from the child", "reported completion", `"tool-workflow/run-end"`, `"tool-ralph/round"`} {
		assert.Contains(t, p.Output(), want)
	}
}

func TestGoalStopsAtItsBudgetAndIsVerified(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) (reply modeltest.Reply) {
		goal, _ := jsonx.Decode[struct {
			Goal struct {
				ID       string `json:"id"`
				Revision int    `json:"revision"`
				Phase    string `json:"phase"`
			} `json:"goal"`
		}]([]byte(r.LastResult()))
		switch last := r.Messages[len(r.Messages)-1]; {
		case strings.Contains(*last.Content, `with this output: "NO-FILE"`):
			reply = modeltest.Use("write", map[string]any{"file_path": "done", "content": "yes"})
		case goal.Goal.Phase == "complete", strings.Contains(*last.Content, "check failed"):
			reply = modeltest.Say("that is all")
		case goal.Goal.Phase == "active":
			reply = modeltest.Use("update_goal", map[string]any{"goal_id": goal.Goal.ID, "revision": goal.Goal.Revision, "action": "complete"})
		default:
			reply = modeltest.Use("get_goal", map[string]any{})
		}
		reply.PromptTokens = 390
		return reply
	})
	requireExit(t, w.Headless("/goal make it --verify 'test -f done'"), 1, "go first")
	requireExit(t, w.Headless("/goal --budget 1000 --verify 'test -f done || { echo NO-FILE; false; }' make it"), 1, "token-budget", "1200 tokens")
	requireExit(t, w.Headless("--continue", "/goal resume"), 1, "only the user can raise")
	requireExit(t, w.Headless("--continue", "/goal budget 9000"), 0)
	requireExit(t, w.Headless("--continue", "/goal resume"), 0)
	assert.Contains(t, w.Headless("--continue", "/goal").Output(), "complete, verified by the check\nRounds: 2/256")
}

func TestGoalStopsInANamedState(t *testing.T) {
	for want, reply := range map[string]modeltest.Reply{"(quota)": {Status: 402, Text: "Insufficient Balance"}, "(stalled)": modeltest.Say("thinking")} {
		w := dshtest.NewWorld(t, modeltest.Steps(reply))
		requireExit(t, w.Headless("/goal --verify false work"), 1)
		assert.Contains(t, w.Headless("--continue", "/goal").Output(), "blocked, disarmed "+want)
		assert.LessOrEqual(t, len(w.Model.Requests()), 5)
	}
}
