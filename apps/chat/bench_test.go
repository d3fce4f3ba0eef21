package chat_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// reportTimes reports the median, and the time that 95 in 100 were within.
func reportTimes(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}

// BenchmarkFirstKey times from the start of the process until a typed key shows.
func BenchmarkFirstKey(b *testing.B) {
	w := newWorld(b)
	require.Zero(b, w.Run("-p", "fill the caches").Exit())
	var times []time.Duration
	for b.Loop() {
		win := open(b, w)
		win.await(func() bool { return win.received() != "" }, "anything") // The terminal no longer echoes.
		win.press("Ω")
		win.await(func() bool { return strings.Contains(win.received(), "Ω") }, "the key")
		times = append(times, time.Since(win.started))
		win.press(ctrlC)
		win.leave()
	}
	reportTimes(b, times)
}

// BenchmarkKeystroke times from a key until it shows, in a session of 2,000 steps
// whose next reply is in the middle of a long program.
func BenchmarkKeystroke(b *testing.B) {
	w := newWorld(b, modeltest.Reply{Text: "```go\n" + strings.Repeat("x := f(1)\n", 3000) + "still going", Hang: true})
	log := new(sessiontest.Log)
	log.Ask("go")
	for i := range 2000 {
		id := fmt.Sprint("call-", i)
		log.Reply("Now **read** the `next` file.", id)
		log.Answer(id, strings.Repeat("a line of a file\n", 20))
		log.NextStep()
		log.Sent = nil
	}
	log.Reply("all read")
	log.End()
	var exported bytes.Buffer
	require.NoError(b, logfile.Encode(&exported, session.Header{ID: "big", Cwd: w.Cwd, CreatedAt: 1}, log.Events))
	dshtest.WriteFile(b, filepath.Join(w.Cwd, "big.jsonl"), exported.Bytes())
	require.Zero(b, w.Run("session", "import", "big.jsonl").Exit())
	w.SkipAudit()
	win := open(b, w, "--model", "deepseek-official/deepseek-flash", "--resume", "big", "carry on")
	win.see("all read", "still going")

	var times []time.Duration
	for b.Loop() {
		time.Sleep(23 * time.Millisecond) // No typist is faster, and it is out of step with the frames.
		shown, began := len(win.received()), time.Now()
		win.press("Ω")
		win.await(func() bool { return strings.Contains(win.received()[shown:], "Ω") }, "the key")
		times = append(times, time.Since(began))
	}
	reportTimes(b, times)
}
