package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// slowWriter takes a second over each of two replies. It writes the file that its prompt names.
func slowWriter(r *modeltest.Request) modeltest.Reply {
	time.Sleep(time.Second)
	if r.Step() == 0 {
		return modeltest.Use("write", map[string]any{"file_path": prompt(r), "content": "written\n"})
	}
	return modeltest.Say(r.LastResult())
}

// BenchmarkThreeWorkers times a whole run of 36 children on one worker and on three, with two slots each.
func BenchmarkThreeWorkers(b *testing.B) {
	s := durableServer(b)
	timeOn := func(workers int) float64 {
		f := newFixture(b, s, slowWriter)
		for n := range workers {
			f.worker(fmt.Sprint("worker-", n), "--slots", "2")
		}
		began := time.Now()
		requireExit(b, f.start(`return await parallel(Array.from({length: 36}, (_, n) => () => agent(n + '.txt')))`), 0)
		took := time.Since(began).Seconds()
		require.Equal(b, "written\n", f.read("35.txt"))
		return took
	}
	var one, three float64
	for b.Loop() {
		one, three = timeOn(1), timeOn(3)
	}
	b.ReportMetric(one, "s/one-worker")
	b.ReportMetric(three, "s/three-workers")
	b.ReportMetric(one/three, "speed-up")
}

// BenchmarkCostOfAChild compares the median times of children that run one after another, here and on a
// worker: in a worktree against with an exchange, and in the parent's files against without one.
func BenchmarkCostOfAChild(b *testing.B) {
	const script = `const times = []
		for (let n = 0; n < 11; n++) {
			const began = Date.now()
			await agent('%s-' + n + '.txt', %s)
			times.push(Date.now() - began)
		}
		return times.sort((a, b) => a - b)[5]`
	s := durableServer(b)
	for _, c := range []struct{ name, options string }{{"exchange", "{isolation: 'worktree'}"}, {"no-exchange", "{}"}} {
		b.Run(c.name, func(b *testing.B) {
			var local, remote float64
			for b.Loop() {
				f := newFixture(b, s, slowWriter)
				if c.name == "no-exchange" {
					f.exchange = ""
				}
				f.worker("east")
				here := f.file("script.js", fmt.Sprintf(script, "local", c.options))
				local = output[float64](b, f.user.Start("workflow", "run", here))
				remote = output[float64](b, f.start(fmt.Sprintf(script, "remote", c.options)))
			}
			b.ReportMetric(local, "ms/local")
			b.ReportMetric(remote, "ms/remote")
			b.ReportMetric(remote-local, "ms/extra")
		})
	}
}
