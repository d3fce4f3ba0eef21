package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestDevPrintsACommandThatWorks(t *testing.T) {
	t.Parallel()
	needTemporal(t)
	f := newFixture(t, nil, shell)
	f.user.SkipAudit() // The workers' requests name the ids that logs have before they are sent.
	dev := f.user.Start("dev", "--port", "0")
	awaitErrors(t, dev, "worker dev-2 takes")
	words := strings.Fields(dev.Output())
	require.Equal(t, "FILE", words[len(words)-1])
	words[len(words)-1] = f.file("script.js", `return await agent('echo more >> notes.txt')`)

	requireExit(t, f.user.Start(words[1:]...), 0)

	assert.Equal(t, "committed\nmore\n", f.read("notes.txt"))
	require.NoError(t, dev.Process.Signal(os.Interrupt))
	dev.Exit()
	listener, err := net.Listen("tcp", words[slices.Index(words, "--temporal")+1])
	require.NoError(t, err, "the server ends with dev")
	listener.Close()
}

func TestRunSaysThatNoWorkerIsPollingAndWaitsForOne(t *testing.T) {
	f := parallelFixture(t, shell)
	run := f.start(`return await agent('echo here')`)

	awaitErrors(t, run, "no worker is polling the task queue "+f.queue)
	f.worker("east")

	assert.Equal(t, "here", output[string](t, run))
}

func TestRalphsRoundsRunOnWorkersAndItsCheckRunsHere(t *testing.T) {
	report := map[string]any{
		"status": "complete", "summary": "Added a line.", "evidence": []string{"ran it"}, "nextSteps": []string{}, "blocker": "",
	}
	f := parallelFixture(t, modeltest.Steps(bash("echo round >> notes.txt"), modeltest.Use("structured_output", report)))
	f.worker("east")

	requireExit(t, f.user.Start(f.with("ralph", "Add two lines.", "--verify", "test $(grep -c round notes.txt) = 2")...), 0)

	assert.Equal(t, "committed\nround\nround\n", f.read("notes.txt"))
	assert.Empty(t, f.user.Model.Requests())
}

func TestRowGivesAConversationChildrenOnWorkers(t *testing.T) {
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Use("far", map[string]any{"description": "Edit", "prompt": "echo far | tee -a notes.txt"})
		}
		return modeltest.Say(r.LastResult())
	})
	f.workerIn(newWorld(t, shell), "east")
	patch := f.file("patch.yml", `
- id: cluster
  config: {address: '`+f.server.address+`', taskQueue: `+f.queue+`, exchange: `+f.exchange+`}
- insert:
    - id: tool-subagent-far
      name: tool-subagent
      config: {provider: temporal, toolName: far}`)

	task := f.user.Headless("--patch", patch, "Delegate.")

	requireExit(t, task, 0)
	assert.Regexp(t, `^far\n\[worktree: .*merged`, task.Output())
	assert.Equal(t, "committed\nfar\n", f.read("notes.txt"))
	f.assertExchangeIsEmpty()
}

func TestConversationsWorkflowLogsItsWorkersAndTheirDescendants(t *testing.T) {
	f := parallelFixture(t, modeltest.Steps(
		modeltest.Use("workflow", map[string]any{
			"meta": map[string]any{"name": "far", "description": "Delegate"}, "script": `return await agent('Delegate.')`,
		}),
		modeltest.Say("done"),
	))
	// With one slot, a grandchild that went to the queue would wait for ever.
	east := f.workerIn(newWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if prompt(r) != "Delegate." || r.Step() > 0 {
			return shell(r)
		}
		task := map[string]any{"description": "Edit", "prompt": "echo deep >> notes.txt", "run_in_background": false}
		return modeltest.Use("subagent", task)
	}), "east", "--slots", "1")

	requireExit(t, f.user.Headless(f.with("Run it.")...), 0)

	assert.Equal(t, "committed\ndeep\n", f.read("notes.txt"))
	assert.Contains(t, f.user.Run("session", "export", f.lastRun().Session).Output(), `"worker":"east"`)
	grandchild := east.world.Model.Requests()[1].SessionID()
	assert.Contains(t, f.user.Run("session", "show", grandchild).Output(), "echo deep")
	assert.NotZero(t, east.world.Run("session", "show", grandchild).Exit(), "the worker keeps no copy")
}

func TestMistakesInTheSetUpFailTheRun(t *testing.T) {
	f := parallelFixture(t, shell)
	const script = `return await agent('true')`
	missing := filepath.Join(t.TempDir(), "missing")

	requireExit(t, f.start(script, "--namespace", "unknown"), 1, `cannot use the namespace "unknown"`)
	requireExit(t, f.start(script, "--exchange", missing), 1, "cannot read the exchange "+missing)
	requireExit(t, f.user.Start(f.with("worker", "--exchange", missing)...), 1, "cannot read the exchange "+missing)

	exchange := f.exchange
	f.exchange = ""
	f.worker("east")
	requireExit(t, f.start(script, "--exchange", exchange), 2, "WORKER_FAILED", "worker east: it has no --exchange")

	require.NoError(t, os.RemoveAll(filepath.Join(f.user.Cwd, ".git")))
	requireExit(t, f.start(script, "--exchange", exchange), 1, "--exchange needs a git repository")
}

func TestBadCommandLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.Env = append(w.Env, "PATH="+t.TempDir())
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "script.js"), `return await agent('Hello.')`)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	address := other.Listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)

	for line, want := range map[string]string{
		"workflow run script.js --temporal " + address: "cannot reach Temporal at " + address,
		"workflow run script.js --temporal=":           "--temporal is empty",
		"workflow run script.js --exchange origin":     "add --temporal ADDRESS",
		"workflow run script.js --max-children 0":      "--max-children must be at least 1",
		"worker":                       "a worker needs a server",
		"worker --temporal " + address: "cannot reach Temporal at " + address,
		"worker --slots 0":             "--slots must be at least 1",
		"dev --port " + port:           "choose another with --port",
		"dev --port 0":                 "dev needs the program temporal",
		"dev --temporal " + address:    "dev starts a server of its own",
	} {
		requireExit(t, w.Start(strings.Fields(line)...), 1, want)
	}
	assert.Empty(t, w.Model.Requests())
}

func TestWithoutAServerChildrenStayHere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, modeltest.Steps(modeltest.Say("here")))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "script.js"), `return await agent('Hello.')`)

	assert.Equal(t, "here", output[string](t, w.Start("workflow", "run", "script.js")))
}
