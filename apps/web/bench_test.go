package web_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/modeltest"
)

// BenchmarkOpen loads the URL of a stored session in Chromium, and then scrolls it.
func BenchmarkOpen(b *testing.B) {
	fanOut := func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("child") || r.Step() > 0 {
			return modeltest.Say("done")
		}
		return modeltest.Use("workflow", object{"meta": object{"name": "wide", "description": "Fans out"},
			"script": "await parallel(Array.from({length: 1000}, (_, i) => () => agent('child ' + i))); return 1"})
	}
	for _, bench := range []struct {
		name, scroller string
		script         modeltest.Script
	}{{"2000 steps", "#history", longScript(2000)}, {"1000 children", ".run .rows", fanOut}} {
		b.Run(bench.name, func(b *testing.B) {
			s := serve(b, bench.script)
			c := s.signIn()
			session := c.begin("go")
			tab := c.watch(object{"session": session, "from": -1})
			for ended := false; !ended; { // it may take longer than one wait allows
				ended = strings.Contains(string(tab.until("")), `"turn-end"`)
			}
			s.kill()
			p := s.start("--no-open").open(startBrowser(b))
			_, err := p.EvalOnNewDocument(`window.shown = new Promise(done => new MutationObserver(() => {
				if (document.querySelector('.turn-end')) requestAnimationFrame(() => done(performance.now()))
			}).observe(document, { childList: true, subtree: true }))`)
			require.NoError(b, err)
			measure := func(script string) float64 {
				value, err := strconv.ParseFloat(p.eval(script), 64)
				require.NoError(b, err)
				return value
			}
			var total float64
			for b.Loop() {
				require.NoError(b, p.Navigate(s.origin+"/s/"+session))
				require.NoError(b, p.WaitLoad())
				total += measure(`() => shown`)
			}
			b.ReportMetric(total/float64(b.N), "ms-to-shown")
			b.ReportMetric(measure(`() => performance.getEntries().reduce((sum, e) => sum + (e.transferSize ?? 0), 0) / 1000`), "KB-loaded")
			b.ReportMetric(measure(fmt.Sprintf(`async () => {
				const list = document.querySelector(%q), frames = [], step = list.scrollTop ? -100 : 100
				for (let last = performance.now(); frames.length < 200; last += frames.at(-1)) {
					list.scrollTop += step
					frames.push(await new Promise(requestAnimationFrame) - last)
				}
				return frames.sort((a, b) => a - b)[190]
			}`, bench.scroller)), "ms-p95-frame")
		})
	}
}
