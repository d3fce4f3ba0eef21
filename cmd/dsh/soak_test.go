package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/launcher"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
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

func measure(t *testing.T) (l level) {
	time.Sleep(2 * time.Second) // for what is already ending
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
	if r.Step() > 1 || r.Mentions("LEAF") {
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
	}
	return choices[rand.IntN(len(choices))]
}

// TestSoak runs the whole headless tree under reloads, cancels and provider errors:
//
//	go test ./cmd/dsh -run Soak -v -soak 10m -timeout 15m
func TestSoak(t *testing.T) {
	if *soakFor == 0 || runtime.GOOS != "linux" {
		t.Skip("it needs -soak, and Linux")
	}
	w := dshtest.NewWorld(t, soakModel)
	w.SkipAudit()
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

	tasks := 0
	churn := func(d time.Duration) level {
		for end := time.Now().Add(d); time.Now().Before(end); w.Model.Forget() {
			var running sync.WaitGroup
			for range 4 {
				tasks++
				running.Go(func() { soakTask(t, root) })
			}
			guest := wasmtest.Guest{Reply: fmt.Sprintf(`{"value":%d}`, tasks), Dispatch: []string{"", "", wasmtest.Trap}[rand.IntN(3)],
				Manifest: `{"abi":1,"name":"d","inject":["tools"],"registrations":[{"method":"tools.register","payload":{"name":"dropped","description":"","parameters":{"type":"object"}}}]}`}.Bytes()
			dshtest.WriteFile(t, filepath.Join(info.PluginDirs[0], "d.wasm"), guest[:len(guest)-rand.IntN(2)])
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), []string{"[", "[]",
				fmt.Sprintf("- {id: workflow-worker-thread, merge: {maxTotalAgents: %d}}", 10+tasks), fmt.Sprintf("- {id: llm-deepseek, config: {maxTokens: %d}}", tasks),
			}[rand.IntN(4)])
			running.Wait()
		}
		return measure(t)
	}
	before := churn(*soakFor / 5)
	after := churn(*soakFor * 4 / 5)
	t.Logf("%d tasks; after a fifth of the time %+v; at the end %+v", tasks, before, after)
	assert.LessOrEqual(t, after.goroutines, before.goroutines+30)
	assert.LessOrEqual(t, after.descriptors, before.descriptors+30)
	assert.LessOrEqual(t, after.children, before.children+4)
	assert.LessOrEqual(t, after.heapKiB, before.heapKiB+8<<10)
	assert.LessOrEqual(t, after.privateKiB, before.privateKiB+32<<10)
}

func soakTask(t *testing.T, root *cordis.Context) {
	a, err := conversation.StartAgent(root, agent.Spec{})
	if !assert.NoError(t, err) {
		return
	}
	defer a.Dispose()
	assert.NoError(t, a.Followup(dshtest.Human("go")))
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(rand.IntN(800))*time.Millisecond)
	defer cancel()
	if a.WhenSettled(ctx) != nil {
		a.Cancel(session.Cause{Kind: agent.ByUser}, false)
	}
}
