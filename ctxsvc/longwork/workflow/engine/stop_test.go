package engine_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

func TestCancelStopsChildrenHoweverTheScriptResists(t *testing.T) {
	r := newRig(t, "maxConcurrentAgents: 1, syncTimeoutMs: 60000")
	for _, rest := range []string{
		`try { await child } catch {} log('after'); return agent('say')`,
		`for (;;) try { for (;;); } catch {}`,
		`/^(?=a)(a+)+\1$/.test('a'.repeat(60) + 'b')`,
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		result, lines := r.watch(ctx, `await agent('say'); const child = agent('gated'); agent('queued');`+rest, func(line string) {
			if line == "agent-start gated" {
				cancel(errors.New("enough"))
			}
		})
		cancel(nil)
		assert.Equal(t, []string{"agent-start gated", "agent-end gated cancelled", "end cancelled"}, lines[3:])
		assert.Contains(t, result.Error, "enough")
		assert.Empty(t, result.Failures)
		assert.Zero(t, r.live)
	}
	assert.Len(t, r.requests, 6)
}

func TestChildrenThatWereNotAwaitedAreCounted(t *testing.T) {
	r := newRig(t, "maxConcurrentAgents: 1")
	_, lines := r.run(`await agent('say'); [1, 2].forEach(async () => await agent('gated'))`)
	assert.Contains(t, lines, "log The script returned without awaiting 2 of its agents, so they were stopped.")
	_, lines = r.run(`await parallel(['say', 'fail X', 'refuse'].map(p => () => agent(p).catch(() => {})))`)
	assert.NotContains(t, strings.Join(lines, "\n"), "without awaiting")
}

func TestCancelledBeforeTheStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result, lines := newRig(t, "").watch(ctx, `agent('say'); log('ran')`, func(string) {})
	assert.Equal(t, []string{"start", "end cancelled"}, lines)
	assert.Zero(t, result.AgentsStarted)
}

func TestGraceGivesUpOnADeafChild(t *testing.T) {
	r := newRig(t, "disposeGraceMs: 0")
	defer close(r.gate)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, lines := r.watch(ctx, `await agent('deaf')`, func(line string) {
		if line == "agent-start deaf" {
			cancel()
		}
	})
	assert.Equal(t, []string{"start", "agent-start deaf", "agent-end deaf cancelled", "end cancelled"}, lines)
}

func TestUnloadingLetsRunsFinish(t *testing.T) {
	r := newRig(t, "")
	result, _ := r.watch(t.Context(), `log('unload'); return agent('say still')`, func(line string) {
		if line == "log unload" {
			assert.NoError(t, r.tree.Repatch("- id: workflow-worker-thread\n  disabled: true\n"))
		}
	})
	assert.Equal(t, `"still"`, string(result.Value))
	_, err := r.engine.Run(t.Context(), r.request(""))
	assert.ErrorContains(t, err, "unloaded")
}

func TestEventsPairUpWhereverARunStops(t *testing.T) {
	r := newRig(t, "maxConcurrentAgents: 3, disposeGraceMs: 60000")
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		steps := []string{`agent('gated');`, `agent('say');`, `await agent('fail X');`, `await parallel([() => agent('say'), () => agent('say')]);`, `agent('break');`, `phase('p');`}
		source, gated := "", 0
		for range 8 {
			step := random.IntN(len(steps))
			if gated += max(0, 1-step); step > 0 || gated < 3 { // one slot stays free
				source += steps[step]
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		left, open := random.IntN(25), 0
		result, lines := r.watch(ctx, source, func(line string) {
			if strings.HasPrefix(line, "agent-start") {
				open++
			} else if strings.HasPrefix(line, "agent-end") {
				open--
			}
			assert.GreaterOrEqual(t, open, 0, "seed %d", seed)
			if left--; left < 0 {
				cancel()
			}
		})
		cancel()
		require.Contains(t, []string{wire.Completed, wire.Cancelled}, result.StopReason, "seed %d: %s", seed, result.Error)
		require.Equal(t, "end "+result.StopReason, lines[len(lines)-1], "seed %d", seed)
		require.Zero(t, open, "seed %d", seed)
		require.Zero(t, r.live, "seed %d", seed)
	}
}
