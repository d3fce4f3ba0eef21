package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestEveryChildLandsOnceThoughAWorkerTheCoordinatorAndTheServerAreKilled(t *testing.T) {
	t.Parallel()
	const children = 200
	var edited atomic.Int32
	model := func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 1 {
			edited.Add(1)
		}
		return shell(r)
	}
	reach := func(count int32) {
		dshtest.Eventually(t, func() bool { return edited.Load() >= count }, "the children go on")
	}
	f := newFixture(t, durableServer(t), model)
	for n := range children {
		f.write(fmt.Sprintf("files/%d.txt", n), "start\n")
	}
	f.git("add", ".")
	f.git("commit", "--quiet", "-m", "Add the files")

	// This worker hangs after a child's edit, so it is sure to die with one that is half done.
	var ownEdits atomic.Int32
	halfDone := make(chan string, children)
	doomed := f.workerIn(newWorld(t, func(r *modeltest.Request) modeltest.Reply {
		reply := model(r)
		if r.Step() == 1 && ownEdits.Add(1) > 10 {
			halfDone <- prompt(r)
			reply.Hang = true
		}
		return reply
	}), "doomed")
	survivors := []worker{f.worker("east"), f.worker("west")}
	patch := f.file("patch.yml", "- {id: cluster, config: {heartbeatTimeoutMs: 10000, maxChildren: 24}}")

	first := f.start(fmt.Sprintf(`return await parallel(Array.from({length: %d}, (_, n) =>
		() => agent('echo edited >> files/' + n + '.txt; echo ' + n, {label: 'edit ' + n})))`, children), "--patch", patch)
	dshtest.Eventually(t, func() bool { return len(halfDone) > 0 }, "a child is half done")
	require.NoError(t, doomed.Cmd.Process.Kill())
	reach(80)
	require.NoError(t, first.Process.Kill())
	first.Exit()
	second := f.resume("--patch", patch)
	reach(130)
	f.server.kill()
	awaitErrors(t, second, "does not answer")
	f.server.start(t)
	reach(children)

	answers := output[[]string](t, second)
	require.Len(t, answers, children)
	for n, answer := range answers {
		assert.Equal(t, fmt.Sprint(n), answer)
		assert.Equal(t, "start\nedited\n", f.read(fmt.Sprintf("files/%d.txt", n)), "file %d", n)
	}
	assert.Len(t, strings.Split(f.git("status", "--short"), "\n"), children)
	assert.Empty(t, f.branches())
	f.assertExchangeIsEmpty()

	lost, wasRedone := <-halfDone, false
	for _, w := range survivors {
		for _, r := range w.world.Model.Requests() {
			wasRedone = wasRedone || prompt(r) == lost
		}
	}
	assert.True(t, wasRedone, "the dead worker's child starts again elsewhere")
	ran := map[string]int{}
	for _, child := range f.lastRun().Children {
		ran[child.Worker]++
	}
	assert.Len(t, ran, 3, "every worker has finished some: %v", ran)
}

func TestResumeAttachesToChildrenAndRepeatsNone(t *testing.T) {
	early, late := make(gate), make(gate)
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 1 && strings.Contains(prompt(r), "early") {
			early.pass(r)
		} else if r.Step() == 1 {
			late.pass(r)
		}
		reply := shell(r)
		reply.PromptTokens = 90
		return reply
	})
	east := f.worker("east")

	first := f.start(`return await parallel(['early', 'late'].map(name => () => agent('echo ' + name + ' | tee -a ' + name)))`,
		"--budget", "100000")
	awaitRequests(t, east, 4)
	dshtest.Eventually(t, func() bool { return f.lastRun().Tokens == 200 }, "heartbeats bring the tokens so far")
	require.NoError(t, first.Process.Kill())
	first.Exit()
	close(early) // This one ends while there is no coordinator.
	awaitErrors(t, east.Process, "east finished")

	requireExit(t, f.user.Start("workflow", "resume", "--last"), 1, "may still be at work", "--temporal "+f.server.address)
	withoutFiles := f.user.Start("--temporal", f.server.address, "--task-queue", f.queue, "workflow", "resume", "--last")
	requireExit(t, withoutFiles, 1, "had your files", "--exchange "+f.exchange)

	second := f.resume()
	dshtest.Eventually(t, func() bool { return f.lastRun().Stored == 1 }, "the finished child is collected")
	close(late)

	assert.Equal(t, []string{"early", "late"}, output[[]string](t, second))
	assert.Equal(t, "early\nlate\n", f.read("early")+f.read("late"))
	assert.Len(t, east.world.Model.Requests(), 4)
	assert.Equal(t, 400, f.lastRun().Tokens, "each token is counted once")
	f.assertExchangeIsEmpty()
}

func TestStoppedWorkerHandsItsChildBack(t *testing.T) {
	f := parallelFixture(t, shell)
	leaving := f.workerIn(newWorld(t, modeltest.Steps(bash("echo half >> notes.txt"), modeltest.Reply{Hang: true})), "leaving")
	// With so long a timeout, only the worker's own word can free the child in time.
	patch := f.file("patch.yml", "- {id: cluster, config: {heartbeatTimeoutMs: 600000}}")
	run := f.start(`return await agent('echo whole >> notes.txt')`, "--patch", patch)
	awaitRequests(t, leaving, 2)

	require.NoError(t, leaving.Cmd.Process.Signal(syscall.SIGTERM))
	leaving.Exit()
	awaitErrors(t, run, "a child starts again: worker leaving: it was stopped")
	f.worker("east")

	requireExit(t, run, 0)
	assert.Equal(t, "committed\nwhole\n", f.read("notes.txt"))
	assert.Equal(t, "east", f.lastRun().Children[0].Worker)
}

func TestResultWaitsForAnExchangeThatIsAway(t *testing.T) {
	away := make(gate)
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		away.pass(r)
		return shell(r)
	})
	east := f.worker("east")
	run := f.start(`return await agent('echo once >> notes.txt')`)
	awaitRequests(t, east, 1)

	require.NoError(t, os.Rename(f.exchange, f.exchange+".away"))
	close(away)
	awaitRequests(t, east, 2)
	time.Sleep(2500 * time.Millisecond) // This is longer than other transfers are tried for.
	require.NoError(t, os.Rename(f.exchange+".away", f.exchange))

	requireExit(t, run, 0)
	assert.Equal(t, "committed\nonce\n", f.read("notes.txt"))
	assert.Len(t, east.world.Model.Requests(), 2, "the child is not repeated")
}

func TestResultThatCannotBeFetchedIsLeftForAResume(t *testing.T) {
	ready := make(gate)
	f := parallelFixture(t, func(r *modeltest.Request) modeltest.Reply {
		ready.pass(r)
		return shell(r)
	})
	east := f.worker("east")
	link := filepath.Join(t.TempDir(), "link") // Only the coordinator reaches the exchange through this.
	require.NoError(t, os.Symlink(f.exchange, link))
	run := f.start(`return await agent('echo once >> notes.txt')`, "--exchange", link)
	awaitRequests(t, east, 1)

	require.NoError(t, os.Remove(link))
	close(ready)
	awaitErrors(t, run, "trying for a minute to fetch a child's result")
	require.NoError(t, run.Process.Signal(os.Interrupt))
	requireExit(t, run, 130)

	requireExit(t, f.resume(), 0)
	assert.Equal(t, "committed\nonce\n", f.read("notes.txt"))
	assert.Len(t, east.world.Model.Requests(), 2, "the child is not repeated")
	f.assertExchangeIsEmpty()
}
