package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs; it is skipped without this")

func TestMain(m *testing.M) {
	launcher.ServeIfChild()
	m.Run()
}

// level is what a long-lived process must not accumulate.
type level struct {
	goroutines, descriptors, children int
	heapKiB, privateKiB               int // the second also counts SQLite and guests
}

// rest outlasts what is kept for reuse: sandboxes, idle guests and, longest, connections to the model.
// Their number depends on the last few tasks, and would hide a slow leak.
const rest = 100 * time.Second

func measure(t *testing.T) (l level) {
	time.Sleep(rest)
	runtime.GC()
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	status, _ := os.ReadFile("/proc/self/status")
	_, private, _ := strings.Cut(string(status), "RssAnon:")
	_, err := fmt.Sscan(private, &l.privateKiB)
	require.NoError(t, err)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	processes, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range processes {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", os.Getpid())) {
			l.children++
		}
	}
	l.goroutines, l.descriptors, l.heapKiB = runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc>>10)
	return l
}

func soakModel(r *modeltest.Request) modeltest.Reply {
	// There are few lines, so that some merges conflict.
	edit := shell(fmt.Sprintf("sed -i '%ds/.*/%d/' lines", 1+10*rand.IntN(4), rand.Int()))
	switch {
	case r.Step() == 0 && r.Mentions("LEAF EDIT"):
		return edit
	case r.Step() > 1 || r.Mentions("LEAF"):
		return modeltest.Say("done")
	}
	choices := []modeltest.Reply{
		{Status: 500}, {Status: 400}, {Text: "and then", Hang: true},
		modeltest.Use("bash", `{"command": "echo hi; sleep 0.05", "description": "d"}`),
		modeltest.Use("bash", `{"command": "sleep 60", "description": "d", "run_in_background": true}`),
		modeltest.Use("subagent", `{"description": "d", "prompt": "LEAF"}`),
		modeltest.Use("create_goal", `{"objective": "o", "max_goal_rounds": 2}`),
		modeltest.Use("dropped", ""),
		callWorkflow("return await parallel([1, 2, 3].map(() => () => agent('LEAF')))"),
		edit,
		modeltest.Use("write", map[string]string{"file_path": fmt.Sprint("new/", rand.IntN(100)), "content": "x"}),
		modeltest.Use("subagent", `{"description": "d", "prompt": "LEAF EDIT", "isolation": "worktree"}`),
		callWorkflow("return await parallel([1, 2].map(() => () => agent('LEAF EDIT', {isolation: 'worktree'})))"),
		callWorkflow("return await agent('LEAF', {provider: 'echo', model: 'echo'})"),
		modeltest.Use("scripted", "{}"),
		modeltest.Use("terminal_open", "{}"),
	}
	return choices[rand.IntN(len(choices))]
}

// TestSoak runs the whole headless tree under reloads, cancels and provider errors, with
// worktrees, undo, terminals, a script plugin and a guest's model in use:
//
//	go test ./cmd/dsh -run Soak -v -soak 10m -timeout 20m
func TestSoak(t *testing.T) {
	if *soakFor == 0 || runtime.GOOS != "linux" {
		t.Skip("it needs -soak, and Linux")
	}
	w := dshtest.NewWorld(t, soakModel)
	w.SkipAudit()
	mixIn(t, w)
	dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), echoRow)
	providers := [][]byte{dshtest.Guest(t, echoExample), dshtest.Rebuilt(t, echoExample)}
	index := inWorkspace(t, w, "cksum .git/index; git rev-parse HEAD")
	t.Chdir(w.Cwd)
	for _, entry := range w.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	l, err := launcher.New()
	require.NoError(t, err)
	info, options, err := l.Prepare()
	require.NoError(t, err)
	root, rows := cordis.New(nil), loader.New(options)
	defer root.Instance().Dispose()
	require.NoError(t, errors.Join(root.Defer("host", options.Host.Close), launch.Key.Provide(root, info), rows.Boot(root), rows.Watch()))

	tasks, successes := 0, new(tally)
	churn := func(d time.Duration) level {
		for end := time.Now().Add(d); time.Now().Before(end); w.Model.Forget() {
			var running sync.WaitGroup
			for range 4 {
				tasks++
				running.Go(func() { soakTask(t, root, successes) })
			}
			guest := wasmtest.Guest{Reply: fmt.Sprintf(`{"value":%d}`, tasks), Dispatch: []string{"", "", wasmtest.Trap}[rand.IntN(3)],
				Manifest: `{"abi":1,"name":"d","inject":["tools"],"registrations":[{"method":"tools.register","payload":{"name":"dropped","description":"","parameters":{"type":"object"}}}]}`}.Bytes()
			dshtest.WriteFile(t, filepath.Join(info.PluginDirs[0], "d.wasm"), guest[:len(guest)-rand.IntN(2)])
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), echoRow+[]string{"[", "",
				fmt.Sprintf("- {id: workflow-worker-thread, merge: {maxTotalAgents: %d}}", 10+tasks), fmt.Sprintf("- {id: llm-deepseek, config: {maxTokens: %d}}", tasks),
			}[rand.IntN(4)])
			body := []string{"return 'from the script'", "return 'from the script'", "throw new Error('no')", "await new Promise(() => {})", "("}
			dshtest.WriteFile(t, filepath.Join(info.PluginDirs[0], "scripted.ts"), scriptPlugin(body[rand.IntN(len(body))]))
			if rand.IntN(10) == 0 {
				dshtest.WriteFile(t, filepath.Join(info.PluginDirs[0], "echo-provider.wasm"), providers[rand.IntN(2)])
			}
			running.Wait()
		}
		return measure(t)
	}
	before := churn(*soakFor / 5)
	after := churn(*soakFor * 4 / 5)
	t.Logf("%d tasks, with %v; after a fifth of the time %+v; at the end %+v", tasks, successes.counts, before, after)
	for _, sign := range signsOfSuccess() {
		assert.Positive(t, successes.counts[sign], "nothing ever gave %q", sign)
	}
	// The last plugins written may or may not load. A script has a process, and a Go guest 15 MiB of code.
	assert.LessOrEqual(t, after.goroutines, before.goroutines+5)
	assert.LessOrEqual(t, after.descriptors, before.descriptors+10)
	assert.LessOrEqual(t, after.children, before.children+1)
	assert.LessOrEqual(t, after.heapKiB, before.heapKiB+8<<10)
	assert.LessOrEqual(t, after.privateKiB, before.privateKiB+48<<10)
	assert.LessOrEqual(t, len(worktreesLeft(w)), 16, "no more children than that run at once")
	root.Instance().Dispose()
	assert.Empty(t, worktreesLeft(w))
	assert.Equal(t, index, inWorkspace(t, w, "cksum .git/index; git rev-parse HEAD"))
	assert.Equal(t, "100", inWorkspace(t, w, "wc -l < lines"), "no merge or undo was half applied")
}

// signsOfSuccess show in a log that each part of the mix has worked, and has not only been cancelled.
func signsOfSuccess() []string {
	return []string{"merged lines", "from the script", "echoed", "Terminal pty-", "Files restored: 1"}
}

// tally counts the sessions that have each sign.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(log []session.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	for _, sign := range signsOfSuccess() {
		if slices.ContainsFunc(log, func(e session.Event) bool { return bytes.Contains(e.Data, []byte(sign)) }) {
			t.counts[sign]++
		}
	}
}

func soakTask(t *testing.T, root *cordis.Context, successes *tally) {
	a, err := conversation.StartAgent(root, agent.Spec{})
	if !assert.NoError(t, err) {
		return
	}
	defer a.Dispose()
	defer func() { successes.add(a.Session().Events()) }()
	if rand.IntN(8) == 0 {
		a.Select(agent.Options{Provider: "echo", Model: "echo"})
	}
	assert.NoError(t, a.Followup(dshtest.Human("go")))
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(rand.IntN(1500))*time.Millisecond)
	defer cancel()
	if a.WhenSettled(ctx) != nil {
		a.Cancel(session.Cause{Kind: agent.ByUser}, false)
	}
	registry, ok := commands.Key.Get(root)
	if !assert.True(t, ok) {
		return
	}
	for _, line := range []string{"/diff", "/undo", "/redo"}[:rand.IntN(4)] {
		if _, err := registry.Run(t.Context(), a, line); err != nil {
			assert.EqualValues(t, "UNDO_BUSY", fault.CodeOf(err), "%s: %v", line, err)
		}
	}
}
