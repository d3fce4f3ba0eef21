package subagent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// BenchmarkAgentsAtOnce runs the real program, and holds every child at the model
// until all have arrived.
func BenchmarkAgentsAtOnce(b *testing.B) {
	for _, children := range []int{250, 1000} {
		script := fmt.Sprintf(`await parallel(Array.from({ length: %d }, (_, i) => () => agent('child ' + i)))`, children)
		workflow := modeltest.Use("workflow", map[string]any{"meta": map[string]any{"name": "wide", "description": "All at once."}, "script": script})
		var background modeltest.Reply
		for i := range children {
			background.Calls = append(background.Calls, modeltest.Call{ID: fmt.Sprint("call-", i), Tool: "subagent", Args: map[string]any{"description": "one", "prompt": fmt.Sprint("child ", i)}})
		}
		b.Run(fmt.Sprint("workflow-", children), func(b *testing.B) { benchmarkAtOnce(b, children, workflow) })
		b.Run(fmt.Sprint("background-", children), func(b *testing.B) { benchmarkAtOnce(b, children, background) })
	}
}

func benchmarkAtOnce(b *testing.B, children int, delegate modeltest.Reply) {
	var (
		arrived      sync.WaitGroup
		pid, peakKiB atomic.Int64
	)
	w := dshtest.NewWorld(b, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case !r.Mentions("PARENT"):
			arrived.Done()
			arrived.Wait()
		case r.Step() == 0:
			return delegate
		default: // the exit status would count this process's memory too
			peakKiB.Store(peakRSS(pid.Load()))
		}
		return modeltest.Say("done")
	})
	w.SkipAudit()
	dshtest.WriteFile(b, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: workflow-worker-thread, merge: {maxConcurrentAgents: 1000}}")
	require.Zero(b, w.Run("tool", "call", "workflow", `{"meta": {"name": "warm", "description": "Compiles the plugin."}, "script": "1"}`).Exit())
	var cpuMs int64
	for b.Loop() {
		arrived.Add(children)
		p := w.Start("--profile", "headless", "PARENT")
		pid.Store(int64(p.Process.Pid))
		require.Zero(b, p.Exit())
		cpuMs += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Milliseconds()
		require.Greater(b, len(w.Model.Requests()), children)
		w.Model.Forget()
	}
	b.ReportMetric(float64(cpuMs)/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(peakKiB.Load())/1024, "peak-MiB")
}

func peakRSS(pid int64) (kiB int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &kiB)
	return kiB
}
