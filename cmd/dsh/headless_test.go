package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func callWorkflow(script string) modeltest.Reply {
	return modeltest.Use("workflow", map[string]any{"meta": map[string]string{"name": "test", "description": "A test"}, "script": script})
}

// relayResult makes one call, and then answers with its result.
func relayResult(r *modeltest.Request, call modeltest.Reply) modeltest.Reply {
	if r.Step() == 0 {
		return call
	}
	return modeltest.Say(r.LastResult())
}

func TestHeadlessTaskSources(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		task, _, _ := strings.Cut(r.Texts("user")[0], "\n\n") // The runtime's context follows.
		return modeltest.Say("<" + task + ">")
	})
	p := w.Headless("two", "- bulleted words", "--model", "deepseek-v4-pro")
	assert.Equal(t, []any{0, "<two - bulleted words>\n", ""}, []any{p.Exit(), p.Output(), p.Errors()})
	assert.Equal(t, "deepseek-v4-pro", w.Model.Requests()[0].Model)

	cmd := w.Command("--profile", "headless")
	cmd.Stdin = strings.NewReader("\ufeff你好\r\nthere\r\n")
	p = w.Launch(cmd)
	assert.Equal(t, []any{0, "<你好\nthere>\n"}, []any{p.Exit(), p.Output()})

	assert.Equal(t, "</etc/hosts is odd>\n", w.Headless("/etc/hosts is odd").Output(), "a path is not a command")
	for args, want := range map[string]string{"": "there is no task", "--max-round 3 go": "unknown flag: --max-round", "/nope": "UNKNOWN_COMMAND"} {
		p = w.Headless(strings.Fields(args)...)
		assert.Equal(t, 1, p.Exit())
		assert.Contains(t, p.Errors(), want)
	}
	dshtest.WriteFile(t, w.Cwd+"/.claude/commands/deploy.md", "Deploy it.")
	assert.Contains(t, w.Headless("/delpoy").Errors(), "/deploy")
	assert.Contains(t, w.Headless("--help").Output(), "--continue")
}

func TestHeadlessExitCodeTellsTheTruth(t *testing.T) {
	for want, reply := range map[string]modeltest.Reply{
		"max-tokens": {Text: "half", Finish: "length"},
		"QUOTA":      {Status: 402, Text: "Insufficient Balance \x1b[2J"},
	} {
		p := dshtest.NewWorld(t, modeltest.Steps(reply)).Headless("go")
		assert.Equal(t, 1, p.Exit())
		assert.Contains(t, p.Errors(), "dsh: "+want)
		assert.NotContains(t, p.Errors(), "\x1b")
	}
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: system-prompt, config: {persona: '{{nope}}'}}")
	assert.Regexp(t, `^dsh: UNKNOWN: .*nope`, w.Headless("go").Errors())
}

func TestGoalAcrossARestart(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case !r.Mentions("Round: 2/"):
			return modeltest.Reply{Text: "cut short", Finish: "length"}
		case r.LastResult() == "":
			return modeltest.Use("get_goal", "")
		case strings.Contains(r.LastResult(), `"active"`):
			_, rest, _ := strings.Cut(r.LastResult(), `"id":`)
			id, _, _ := strings.Cut(rest, ",")
			return modeltest.Use("update_goal", fmt.Sprintf(`{"goal_id": %s, "revision": 2, "action": "complete"}`, id))
		}
		return modeltest.Say("shipped")
	})
	require.Equal(t, 1, w.Headless("/goal ship it").Exit())
	status := w.Headless("--continue", "/goal")
	assert.Equal(t, 0, status.Exit())
	assert.Contains(t, status.Output(), "nothing runs until you resume it")
	require.Len(t, w.Model.Requests(), 1)
	resumed := w.Headless("--continue", "/goal resume")
	assert.Equal(t, 0, resumed.Exit())
	assert.True(t, strings.HasSuffix(resumed.Output(), "\nshipped\n"), resumed.Output())
}

func TestOrdinaryRunLoadsNoModule(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	cache := filepath.Join(w.Home, "cache")
	require.NoError(t, os.RemoveAll(cache))
	require.Equal(t, 0, w.Headless("hello").Exit())
	assert.Subset(t, w.Model.Requests()[0].ToolNames(), []string{"workflow", "ralph", "create_goal"})
	assert.NoDirExists(t, cache, "loading a module would have compiled or described it")
}

func TestFiftyAgentsShareOneInstanceOfEachGuest(t *testing.T) {
	const agents = 50
	var allInside sync.WaitGroup
	allInside.Add(agents)
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("LEAF"):
			allInside.Done() // each has a Ralph loop and a workflow open
			allInside.Wait()
			return modeltest.Say("leaf")
		case r.Mentions("OBJECTIVE") && r.Step() == 0:
			return callWorkflow("return await agent('LEAF')")
		case r.Mentions("OBJECTIVE"):
			assert.Contains(t, r.LastResult(), `"leaf"`)
			return workerReport("complete", " tidy ")
		case r.Mentions("WORKER"):
			return relayResult(r, modeltest.Use("ralph", `{"objective": "OBJECTIVE"}`))
		}
		return relayResult(r, callWorkflow(fmt.Sprintf(`const all = await parallel(Array.from({length: %d}, () => () => agent('WORKER')))
			return all.filter(text => text.includes('reported completion after 1 round.') && text.includes('"tidy"')).length`, agents)))
	})
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: workflow-worker-thread, merge: {maxConcurrentAgents: 50, syncTimeoutMs: 120000}}")
	p := w.Headless("go")
	assert.Equal(t, 0, p.Exit())
	assert.Contains(t, p.Output(), fmt.Sprint("Return value:\n", agents))
}

func TestShippedGuestsSwapInTheMiddleOfARun(t *testing.T) {
	var w *dshtest.World
	var running atomic.Pointer[dshtest.Process]
	w = dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("LEAF"):
			for _, name := range []string{"tool-workflow", "tool-ralph", "goal-round-driver"} {
				module, err := os.ReadFile(filepath.Join(dshtest.Root(t), "plugins", name+".wasm"))
				assert.NoError(t, err)
				const emptyCustomSection = "\x00\x02\x01x" // changes the hash and nothing else
				dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", name+".wasm"), append(module, emptyCustomSection...))
				dshtest.Eventually(t, func() bool { return strings.Contains(running.Load().Errors(), "updated "+name) }, "the swap")
			}
			return modeltest.Say("leaf")
		case r.Mentions("OBJECTIVE") && r.Step() == 0:
			return callWorkflow("return await agent('LEAF')")
		case r.Mentions("OBJECTIVE"):
			assert.Contains(t, r.LastResult(), `"leaf"`)
			return workerReport("complete", " tidy ")
		case r.Mentions("Round: 2/2"):
			return modeltest.Say(r.LastResult())
		case r.Mentions("Round: 1/2") && r.Step() == 2:
			return modeltest.Use("ralph", `{"objective": "OBJECTIVE"}`)
		}
		return relayResult(r, modeltest.Use("create_goal", `{"objective": "ship", "max_goal_rounds": 2}`))
	})
	running.Store(w.Start("--profile", "headless", "go"))
	p := running.Load()
	assert.Equal(t, 1, p.Exit())
	assert.Contains(t, p.Output(), "reported completion")
	assert.Contains(t, p.Errors(), "round-limit: the goal is blocked after 2 rounds")
}

func TestToolAndPluginCommandsNeedNoKey(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	w.Env = append(w.Env, "DEEPSEEK_API_KEY=")
	assert.Regexp(t, `(?m)^workflow +Run a JavaScript`, w.Run("tool", "list").Output())
	p := w.Run("tool", "call", "workflow", `{"meta": {"name": "sum", "description": "Adds"}, "script": "return 1 + 2"}`, "--json")
	assert.Equal(t, 0, p.Exit())
	assert.Contains(t, p.Output(), `"result":3`)
	p = w.Run("tool", "call", "read")
	assert.Equal(t, 1, p.Exit())
	assert.Contains(t, p.Errors(), "INVALID_ARGS")
	assert.Contains(t, w.Run("tool", "call", "run_code", `{"code": "return 6 * 7", "description": "d"}`).Output(), "42")
	p = w.Run("tool", "call", "bash", `{"command": "sleep 600", "description": "d", "run_in_background": true}`)
	assert.Contains(t, p.Errors(), "ends with this command")

	dshtest.WriteFile(t, filepath.Join(w.Home, "plugins", "junk.wasm"), "not a module")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "off.yml"), "- {id: workflow-worker-thread, disabled: true}")
	p = w.Run("plugin", "list", "--patch", "off.yml")
	assert.Equal(t, 1, p.Exit(), "the profile could not run")
	assert.Regexp(t, `(?m)^tool-workflow +wasm +pending +[0-9a-f]{12} +workflowEngine`, p.Output())
	assert.Regexp(t, `(?m)^junk +wasm +failed .*junk.wasm`, p.Output())
}

// Whatever plugin keeps state for an agent must let go of it, or a server grows with each one.
func TestDisposedAgentsAreCollected(t *testing.T) {
	child := `{"description": "d", "prompt": "CHILD", "run_in_background": true}`
	parent := modeltest.Steps(modeltest.Use("read", `{"file_path": "AGENTS.md"}`), modeltest.Use("subagent", child), modeltest.Use("subagent_fork", child),
		modeltest.Use("todo_write", `{"todos": []}`), modeltest.Use("create_goal", `{"objective": "ship", "max_goal_rounds": 1}`), modeltest.Say("done"))
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("PARENT") {
			return parent(r)
		}
		return relayResult(r, modeltest.Use("get_goal", ""))
	})
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "AGENTS.md"), "Be brief.")
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: goal-round-driver, disabled: true}")
	t.Chdir(w.Cwd)
	for _, entry := range w.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	var created, collected atomic.Int32
	l, err := launcher.New()
	require.NoError(t, err)
	require.NoError(t, l.Boot(t.Context(), func(c *cordis.Context) error {
		require.NoError(t, agent.Created.On(c, func(a *agent.Agent) error {
			created.Add(1)
			runtime.AddCleanup(a.Session(), func(struct{}) { collected.Add(1) }, struct{}{})
			return nil
		}))
		a, err := conversation.StartAgent(c, agent.Spec{})
		require.NoError(t, err)
		require.NoError(t, errors.Join(a.Followup(dshtest.Human("PARENT")), a.WhenSettled(t.Context())))
		a.Dispose()
		require.EqualValues(t, 3, created.Load())
		dshtest.Eventually(t, func() bool { runtime.GC(); return collected.Load() == 3 }, "the sessions to be collected")
		return nil
	}))
}
