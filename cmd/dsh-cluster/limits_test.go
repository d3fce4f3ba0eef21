package main

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestInterruptStopsTheChildOnItsWorker(t *testing.T) {
	var isResumed atomic.Bool
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		reply := shell(r)
		reply.Hang = r.Step() == 1 && !isResumed.Load()
		return reply
	})
	east := f.worker("east")
	run := f.start(`return await agent('echo once >> notes.txt')`)
	hanging := awaitRequests(t, east, 2)[1]

	require.NoError(t, run.Process.Signal(os.Interrupt))

	requireExit(t, run, 130, "Carry on with: dsh-cluster --temporal "+f.server.address)
	dshtest.Eventually(t, func() bool { return hanging.Context.Err() != nil }, "the worker drops its request")
	dshtest.Eventually(t, func() bool { return !f.isRunning(taken(east)[0]) }, "the workflow closes")
	assert.Equal(t, "committed\n", f.read("notes.txt"))

	isResumed.Store(true)
	requireExit(t, f.resume(), 0)
	assert.Equal(t, "committed\nonce\n", f.read("notes.txt"))
}

func TestBudgetHoldsAcrossChildren(t *testing.T) {
	var isRaised atomic.Bool
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		reply := bash("true")
		reply.PromptTokens, reply.Hang = 590, r.Step() > 0
		if isRaised.Load() {
			return modeltest.Say("done")
		}
		return reply
	})
	east := f.worker("east")

	// Neither child spends the budget alone.
	run := f.start(`return await parallel(['a', 'b'].map(name => () => agent(name)))`, "--budget", "1000")

	requireExit(t, run, 1, "--budget TOKENS")
	assert.GreaterOrEqual(t, f.lastRun().Tokens, 1200)
	for _, id := range taken(east) {
		assert.False(t, f.isRunning(id))
	}
	f.assertExchangeIsEmpty()

	isRaised.Store(true)
	assert.Equal(t, []string{"done", "done"}, output[[]string](t, f.resume("--budget", "100000")))
}

func TestWorkerStopsAChildThatHasSpentTheBudget(t *testing.T) {
	step := bash("true")
	step.PromptTokens = 590
	f := parallelFixture(t, modeltest.Steps(step))
	east := f.worker("east")

	requireExit(t, f.start(`return await agent('Go on for ever.')`, "--budget", "1000"), 1, "--budget TOKENS")

	assert.Len(t, east.world.Model.Requests(), 2)
	assert.Equal(t, 1200, f.lastRun().Tokens)
}

func TestRateLimitOnOneWorkerPausesAnother(t *testing.T) {
	const pause = 5 * time.Second
	var limited, continued atomic.Pointer[time.Time]
	paused := make(gate)
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			paused.pass(r)
		} else {
			continued.Store(new(time.Now()))
		}
		return shell(r)
	})
	east := f.worker("east", "--slots", "1")
	run := f.start(`return await parallel(['echo a', 'echo b'].map(task => () => agent(task)))`)
	awaitRequests(t, east, 1)

	west := newWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if limited.CompareAndSwap(nil, new(time.Now())) {
			return modeltest.Reply{Status: 429, Text: "slow down"}
		}
		return shell(r)
	})
	f.workerIn(west, "west", "--patch", f.file("patch.yml",
		"- {id: llm-deepseek, merge: {retryPolicy: {backoff: {initialDelayMs: 5000, jitterRatio: 0}}}}"))
	dshtest.Eventually(t, func() bool { return f.isRunning("dsh-pause/" + f.queue + "/deepseek-official") }, "the pause begins")
	time.Sleep(600 * time.Millisecond) // A worker asks for pauses twice a second.
	close(paused)

	assert.Equal(t, []string{"a", "b"}, output[[]string](t, run))
	assert.GreaterOrEqual(t, continued.Load().Sub(*limited.Load()), pause)
	assert.Contains(t, run.Errors(), "every worker waits")
}
