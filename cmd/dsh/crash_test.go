package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// killPoint is what the process is made to be doing when it is killed.
type killPoint int

const (
	whileStarting killPoint = iota // which includes repairing the last crash
	whileStreaming
	whileInTool
	whileFlushing
	whileCompacting
	whileRecovering
	whileInWorkflow
	whileInWorktree
	whileInScript
	whileInGuestModel
	killPoints
)

// lasts returns about how long the process stays at a point.
func (p killPoint) lasts() time.Duration {
	if p >= whileInWorktree {
		return 150 * time.Millisecond
	}
	return 20 * time.Millisecond
}

// doomedRun is one process, which its own API key tells from the others.
type doomedRun struct {
	number  int
	session string
	point   killPoint
	steps   atomic.Int64
	reached atomic.Bool
}

func (run *doomedRun) answer(r *modeltest.Request) modeltest.Reply {
	if dshtest.IsSummary(r) {
		if run.steps.Load() > 0 {
			run.reached.Store(true)
		}
		return modeltest.Say("gist")
	}
	step := run.steps.Add(1)
	effect := fmt.Sprintf("effect-%d-%d", run.number, step)
	reply := modeltest.Use("write", map[string]string{"file_path": effect, "content": "x"})
	reply.Text = strings.Repeat("Working on it. ", 30)
	switch {
	case r.SessionID() != run.session && run.point == whileInWorktree && r.Step() == 0:
		reply.Calls[0].Args = map[string]string{"file_path": fmt.Sprint("merged-", run.number), "content": "x"}
	case r.SessionID() != run.session: // a child
		run.reached.Store(true)
		reply.Calls = nil
	case step > 8: // it must not end before it is killed
		reply.Hang = true
	case run.point == whileStreaming:
		reply.Hang = true
		run.reached.Store(true)
	case run.point == whileInTool:
		reply.Calls = slices.Insert(reply.Calls, 0, modeltest.Call{Tool: "bash",
			Args: map[string]string{"command": fmt.Sprintf("touch effect-%d-0; sleep 600", run.number), "description": "Wait"}})
	case run.point == whileFlushing:
		run.reached.Store(true)
	case run.point == whileCompacting:
		reply.PromptTokens = 900_000
	case run.point == whileRecovering && step%2 == 0:
		return modeltest.Reply{Status: 400, Text: "This model's maximum context length is 1000000 tokens."}
	case run.point == whileInWorkflow:
		return modeltest.Use("workflow", map[string]any{"meta": map[string]string{"name": "w", "description": "d"},
			"script": `await parallel([1, 2, 3].map(n => () => agent("part " + n))); return await agent("the rest")`})
	case run.point == whileInWorktree:
		return modeltest.Use("subagent", `{"description": "d", "prompt": "write", "isolation": "worktree", "run_in_background": false}`)
	case run.point == whileInScript:
		run.reached.Store(true)
		return modeltest.Use("scripted", "{}")
	case run.point == whileInGuestModel:
		run.reached.Store(true)
		return callWorkflow(`for (;;) await agent("many words ".repeat(100), {provider: "echo", model: "echo"})`)
	}
	return reply
}

// The scripted server fails the test on a request that the API would refuse, and the
// audit on one that the logs, as the crashes left them, cannot rebuild.
func TestKilledProcessAlwaysLeavesASessionThatReopens(t *testing.T) {
	const killsPerSession = 10
	kills := 2 * killsPerSession
	if dshtest.Thorough() {
		kills = 200
	}
	var runs sync.Map
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if run, ok := runs.Load(r.Header.Get("Authorization")); ok {
			return run.(*doomedRun).answer(r)
		}
		return modeltest.Say("recovered")
	})
	mixIn(t, w)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), echoRow+"- {id: compaction-basic, config: {retainTokens: 0, compactionRetries: 0}}")
	random := seeded()
	for n := range kills / killsPerSession {
		id := fmt.Sprint("crashing-", n)
		require.Zero(t, w.Headless("--session-id", id, "begin").Exit())
		before := storedLog(t, w, id)
		for i := range killsPerSession {
			run := &doomedRun{number: n*killsPerSession + i, session: id, point: killPoint(random.IntN(int(killPoints)))}
			runs.Store(fmt.Sprint("Bearer sk-run-", run.number), run)
			run.kill(t, w, time.Duration(random.Float64()*random.Float64()*float64(run.point.lasts())))
			if random.IntN(2) == 0 { // reading tidies the database, which the next process must also be able to do
				continue
			}
			after := storedLog(t, w, id)
			require.GreaterOrEqual(t, len(after), len(before), "run %d", run.number)
			require.Equal(t, before, after[:len(before)], "run %d", run.number)
			before = after
		}
		p := w.Headless("--session-id", id, "carry on")
		require.Zero(t, p.Exit())
		assert.Equal(t, "recovered\n", p.Output())
		requireEffectsLogged(t, w, storedLog(t, w, id))
	}
}

func (run *doomedRun) kill(t *testing.T, w *dshtest.World, delay time.Duration) {
	cmd := w.Command("--profile", "headless", "--session-id", run.session, "work")
	cmd.Env = append(slices.Clip(cmd.Env), fmt.Sprint("DEEPSEEK_API_KEY=sk-run-", run.number))
	p := w.Launch(cmd)
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(w.Cwd, fmt.Sprintf("effect-%d-0", run.number)))
		return run.point == whileStarting || run.reached.Load() || err == nil
	}, dshtest.Timeout, 200*time.Microsecond)
	time.Sleep(delay) // chooses the instant; nothing is being waited for
	_ = p.Process.Kill()
	require.Equal(t, -1, p.Exit(), "run %d ended by itself: %s", run.number, p.Errors())
}

// requireEffectsLogged checks and removes the files that tools have made.
func requireEffectsLogged(t *testing.T, w *dshtest.World, events []session.Event) {
	effects, err := filepath.Glob(filepath.Join(w.Cwd, "effect-*-?"))
	require.NoError(t, err)
	for _, path := range effects {
		require.True(t, slices.ContainsFunc(events, func(e session.Event) bool {
			return session.ToolCall.Is(e) && strings.Contains(string(e.Data), filepath.Base(path))
		}), "no logged call made %s", path)
		require.NoError(t, os.Remove(path))
	}
}

func sessionDatabase(w *dshtest.World) string {
	return filepath.Join(w.Home, "session-store", "sessions.db")
}

// storedLog reads and verifies a log.
func storedLog(t *testing.T, w *dshtest.World, id string) []session.Event {
	t.Helper()
	store := sqlite.New(sessionDatabase(w))
	defer store.Close()
	header, events, err := store.Read(id)
	require.NoError(t, err)
	_, err = session.Verify(header, events)
	require.NoError(t, err)
	return events
}
