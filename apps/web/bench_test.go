package web_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// manySteps has a streamed reply of 20 words and a tool result of 1 KB in each step.
func manySteps(n int) *sessiontest.Log {
	log := new(sessiontest.Log)
	log.Ask("go")
	for i := range n {
		id := fmt.Sprint("call-", i)
		log.Reply(strings.Repeat("Now **read** the `next` file. ", 4), id)
		log.Answer(id, strings.Repeat("a line of a file\n", 60))
		log.NextStep()
		log.Sent = nil
	}
	log.Reply("done")
	log.End()
	return log
}

func manyChildren(n int) *sessiontest.Log {
	log := new(sessiontest.Log)
	log.Ask("go")
	log.Add("tool-workflow/run-start", wire.WorkflowProgress{RunID: "r", Name: "wide"})
	for i := range n {
		child := wire.WorkflowProgress{RunID: "r", Seq: i + 1, Label: fmt.Sprint("child ", i), Phase: fmt.Sprint("Phase ", i/100), ChildID: session.NewID()}
		log.Add("tool-workflow/agent-start", child)
		child.Outcome = wire.Completed
		log.Add("tool-workflow/agent-end", child)
	}
	log.Add("tool-workflow/run-end", wire.WorkflowProgress{RunID: "r", StopReason: wire.Completed})
	log.Reply("done")
	log.End()
	return log
}

func BenchmarkOpen2000Steps(b *testing.B)    { benchmarkOpen(b, manySteps(2000), "#history") }
func BenchmarkOpen1000Children(b *testing.B) { benchmarkOpen(b, manyChildren(1000), ".run .rows") }

// benchmarkOpen loads the URL of a stored session in Chromium, and then scrolls it.
func benchmarkOpen(b *testing.B, log *sessiontest.Log, scroller string) {
	s := newSite(b, nil)
	var exported bytes.Buffer
	require.NoError(b, logfile.Encode(&exported, session.Header{ID: "big", Cwd: s.Cwd, CreatedAt: 1}, log.Events))
	dshtest.WriteFile(b, filepath.Join(s.Cwd, "big.jsonl"), exported.Bytes())
	require.Zero(b, s.Run("session", "import", "big.jsonl").Exit())
	browser := startBrowser(b)
	p := s.start("--no-open").open(browser)
	_, err := p.EvalOnNewDocument(`window.shown = new Promise(done => new MutationObserver(() => {
		if (document.querySelector('.turn-end')) requestAnimationFrame(() => done(performance.now()))
	}).observe(document, { childList: true, subtree: true }))`)
	require.NoError(b, err)
	require.NoError(b, proto.PerformanceEnable{TimeDomain: proto.PerformanceEnableTimeDomainThreadTicks}.Call(p))
	measure := func(script string, args ...any) float64 {
		value, err := strconv.ParseFloat(p.eval(script, args...), 64)
		require.NoError(b, err)
		return value
	}
	firstLoad := measure(`() => performance.getEntries().reduce((sum, e) => sum + (e.transferSize ?? 0), 0) / 1000`)
	shown, began := 0.0, browserMs(b, browser)
	for b.Loop() {
		require.NoError(b, p.Navigate(s.origin+"/s/big"))
		shown += measure(`() => shown`)
	}
	b.ReportMetric((browserMs(b, browser)-began)/float64(b.N), "browser-cpu-ms")
	b.ReportMetric(shown/float64(b.N), "ms-to-shown")
	b.ReportMetric(firstLoad, "KB-first-load")
	b.ReportMetric(measure(`async () => {
		const until = async selector => { while (!document.querySelector(selector)) await new Promise(requestAnimationFrame) }
		document.querySelector('a.nav').click()
		await until('.welcome')
		await new Promise(done => setTimeout(done, 500)) // as a person would
		const began = performance.now()
		document.querySelector('a.session').click()
		await until('.turn-end')
		return performance.now() - began
	}`), "ms-from-sidebar")
	const frames = 200
	before := p.busyMs()
	b.ReportMetric(measure(`async (selector, count) => {
		const list = document.querySelector(selector), frames = [], step = list.scrollTop ? -100 : 100
		for (let last = performance.now(); frames.length < count; last += frames.at(-1)) {
			list.scrollTop += step
			frames.push(await new Promise(requestAnimationFrame) - last)
		}
		return frames.sort((a, b) => a - b)[count * 0.95]
	}`, scroller, frames), "p95-frame-ms")
	b.ReportMetric((p.busyMs()-before)/frames, "frame-cpu-ms")
	s.kill()
	b.ReportMetric(s.cpuMs()/float64(b.N+1), "server-cpu-ms")
}

// browserMs returns the processor time that all of Chromium's processes have used.
func browserMs(b *testing.B, browser *rod.Browser) (ms float64) {
	result, err := proto.SystemInfoGetProcessInfo{}.Call(browser)
	require.NoError(b, err)
	for _, process := range result.ProcessInfo {
		ms += process.CPUTime * 1000
	}
	return ms
}

// busyMs returns the processor time that the page's main thread has used.
func (p page) busyMs() float64 {
	result, err := proto.PerformanceGetMetrics{}.Call(p)
	require.NoError(p.t, err)
	for _, metric := range result.Metrics {
		if metric.Name == "ThreadTime" {
			return metric.Value * 1000
		}
	}
	return 0
}

// cpuMs returns the processor time of a server that has ended.
func (s *site) cpuMs() float64 {
	return float64((s.process.ProcessState.UserTime() + s.process.ProcessState.SystemTime()).Milliseconds())
}

func BenchmarkTurn(b *testing.B) {
	for _, name := range []string{"no tab", "stalled tab"} {
		b.Run(name, func(b *testing.B) {
			c := serve(b, func(r *modeltest.Request) modeltest.Reply {
				if r.Step() < 6 {
					return modeltest.Say(strings.Repeat("a *b* ", 20_000)) // enough to fill a socket
				}
				return modeltest.Say("done")
			}).signIn()
			id, turns := c.call("create", object{})["session"].(string), 0
			if name == "stalled tab" {
				c.watch(object{"session": id, "from": 0})
			}
			turn := func() {
				turns++
				c.call("send", object{"session": id, "text": "more"})
				dshtest.Eventually(b, func() bool { return len(c.Model.Requests()) > turns }, "the request")
			}
			for range 8 {
				turn()
			}
			for b.Loop() {
				turn()
			}
		})
	}
}

// BenchmarkFirstPage runs from starting dsh web until the link has given the page.
func BenchmarkFirstPage(b *testing.B) {
	s := newSite(b, nil)
	s.Run("--version")
	used := 0.0
	for b.Loop() {
		cmd := s.Command("web", "--port", "0", "--no-open")
		printed, err := cmd.StdoutPipe()
		require.NoError(b, err)
		s.process = s.Launch(cmd)
		line, err := bufio.NewReader(printed).ReadString('\n')
		require.NoError(b, err)
		require.Equal(b, http.StatusOK, s.request("GET", findLink(line), "").status)
		b.StopTimer()
		s.kill()
		used += s.cpuMs()
		b.StartTimer()
	}
	b.ReportMetric(used/float64(b.N), "cpu-ms")
}

// BenchmarkIdleMemory reports the resident memory of a server with a tab open: at
// first, at rest after ten sessions of 30 steps, and at rest after a workflow. It needs
// Linux, and takes a minute and a half.
func BenchmarkIdleMemory(b *testing.B) {
	for b.Loop() {
		s := newSite(b, func(r *modeltest.Request) modeltest.Reply {
			if r.Mentions("fan out") {
				script := `await parallel(Array.from({length: 100}, () => () => agent('a child')))`
				return modeltest.Steps(modeltest.Use("workflow", object{"meta": object{"name": "wide", "description": "Fans"}, "script": script}), modeltest.Say("done"))(r)
			} else if r.Mentions("a child") {
				return modeltest.Say("done")
			}
			return longScript(30)(r)
		})
		evict(b, dshtest.Binary(b))
		c := s.start("--no-open").signIn()
		c.watch(object{}).until(`"overview"`)
		b.ReportMetric(c.residentMiB("VmRSS"), "fresh-MiB")
		converse := func(task string) {
			tab := c.watch(object{"session": c.begin(task), "from": -1})
			tab.until(`"turn-end"`)
			require.NoError(b, tab.CloseNow())
		}
		for range 10 {
			converse("go")
		}
		b.ReportMetric(c.residentMiB("VmRSS"), "loaded-MiB")
		time.Sleep(15 * time.Second)
		b.ReportMetric(c.residentMiB("VmRSS"), "idle-MiB")
		b.ReportMetric(c.residentMiB("RssAnon"), "idle-anon-MiB")
		converse("fan out")
		time.Sleep(80 * time.Second) // a guest is unloaded after a minute
		b.ReportMetric(c.residentMiB("VmRSS"), "after-workflow-MiB")
		s.kill()
	}
}

// evict drops a file from the page cache. While a binary is there as it was just
// written, far more of it counts as resident.
func evict(b *testing.B, path string) {
	if output, err := exec.Command("dd", "of="+path, "oflag=nocache", "conv=notrunc,fdatasync", "count=0").CombinedOutput(); err != nil {
		b.Logf("the binary stays in the page cache: %s", output)
	}
}

func (s *site) residentMiB(field string) float64 {
	_, rest, _ := strings.Cut(readFile(s.t, fmt.Sprintf("/proc/%d/status", s.process.Process.Pid)), field+":")
	var kiB float64
	_, err := fmt.Sscan(rest, &kiB)
	require.NoError(s.t, err)
	return kiB / 1024
}
