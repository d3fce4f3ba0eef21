package jobs_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs/jobstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const quiet = "- {id: tool-jobs, config: {completionDelivery: quiet}}\n"

func boot(t *testing.T, patch string) (*dshtest.Tree, jobs.Service, *agent.Agent) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{jobslocal.Plugin(), jobstool.Plugin()}, Patch: patch, Model: modeltest.Steps(modeltest.Say("ok"))})
	return tree, dshtest.Service(tree, jobs.Key), tree.Agent()
}

func start(t *testing.T, service jobs.Service, owner *agent.Agent, run func(context.Context) (string, error)) string {
	job, err := service.Start(jobs.Spec{Kind: "test", Label: "work", Owner: owner, WorkKind: agent.ChildWork, Run: run})
	require.NoError(t, err)
	return job.ID
}

func instant(context.Context) (string, error) { return "result", nil }

func untilKilled(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }

func notices(a *agent.Agent) (texts []string) {
	a.Session().View(func(tx *session.Tx) {
		for _, m := range a.Inbox(tx).NextStep {
			texts = append(texts, m.Text())
		}
	})
	return texts
}

func TestWakesAreLimitedUntilAPersonWrites(t *testing.T) {
	tree, service, a := boot(t, "")
	finishOne := func() int {
		start(t, service, a, instant)
		require.NoError(t, a.WhenSettled(t.Context()))
		return len(tree.Model.Requests())
	}
	assert.Equal(t, []int{1, 2, 3, 3}, []int{finishOne(), finishOne(), finishOne(), finishOne()})
	tree.Ask(a, "hello")
	assert.True(t, tree.Model.Requests()[3].Mentions("test-4"))
	assert.Equal(t, 5, finishOne())
}

func TestOutcomes(t *testing.T) {
	tree, service, a := boot(t, quiet)
	start(t, service, a, instant)
	start(t, service, a, func(context.Context) (string, error) { return "part", errors.New("broke") })
	start(t, service, a, func(context.Context) (string, error) { panic("oops") })
	require.NoError(t, a.WhenSettled(t.Context()))
	for range 2 {
		assert.Equal(t, "result\n[status: completed]", tree.Call(a, "job_output", `{"job_id":"test-1"}`).Text)
	}
	assert.Equal(t, "part\n[status: failed, broke]", tree.Call(a, "job_output", `{"job_id":"test-2"}`).Text)
	assert.Contains(t, tree.Call(a, "job_output", `{"job_id":"test-3"}`).Text, "failed, panic: oops")
	assert.Len(t, notices(a), 3)
	assert.Empty(t, tree.Model.Requests())

	stranger := tree.Agent()
	assert.ErrorIs(t, tree.Call(stranger, "job_kill", `{"job_id":"test-1"}`).Err, jobs.NotFound)
	assert.Equal(t, "(no background jobs)", tree.Call(stranger, "job_list", "").Text)
}

func TestAStoppingJobHoldsItsSlot(t *testing.T) {
	tree, service, a := boot(t, "- {id: jobs-local, config: {maxConcurrentJobsPerOwner: 1}}")
	release := make(chan struct{})
	id := start(t, service, a, func(ctx context.Context) (string, error) { <-release; return untilKilled(ctx) })
	assert.Contains(t, tree.Call(a, "job_output", `{"job_id":"test-1","wait":true,"timeout_ms":1}`).Text, "[status: running]")
	job, err := service.Kill(a, id, "not needed")
	assert.NoError(t, err)
	assert.Equal(t, jobs.Stopping, job.Status)
	_, err = service.Start(jobs.Spec{Kind: "test", Owner: a, Run: instant})
	assert.ErrorIs(t, err, jobs.LimitReached)

	close(release)
	require.NoError(t, a.WhenSettled(t.Context()))
	assert.Contains(t, tree.Call(a, "job_output", `{"job_id":"test-1"}`).Text, "[status: killed, not needed]")
	assert.Empty(t, tree.Model.Requests(), "a kill is its own report")
	start(t, service, a, untilKilled)
}

func TestJobsOutliveTheToolsButNotTheOwner(t *testing.T) {
	tree, service, a := boot(t, "")
	var ended bool
	start(t, service, a, func(ctx context.Context) (string, error) {
		defer func() { ended = true }()
		return untilKilled(ctx)
	})
	require.NoError(t, tree.Repatch("- {id: tool-jobs, disabled: true}"))
	assert.Equal(t, jobs.Running, service.List(a)[0].Status)
	_, err := service.Start(jobs.Spec{Kind: "test", Owner: a, Run: instant})
	assert.ErrorIs(t, err, jobs.NoController)

	require.NoError(t, tree.Repatch(""))
	a.Dispose()
	assert.True(t, ended)
	_, err = service.Start(jobs.Spec{Kind: "test", Owner: a, Run: instant})
	assert.ErrorIs(t, err, agent.NotLive)
}

func TestEachJobIsReportedOnce(t *testing.T) {
	tree, service, _ := boot(t, quiet)
	for seed := range uint64(30) {
		random, a := rand.New(rand.NewPCG(seed, 0)), tree.Agent()
		var racing sync.WaitGroup
		var killed sync.Map
		for range 10 {
			release := make(chan struct{})
			id := start(t, service, a, func(ctx context.Context) (string, error) { <-release; return "", ctx.Err() })
			if racing.Go(func() { close(release) }); random.IntN(2) == 0 {
				racing.Go(func() {
					if job, err := service.Kill(a, id, ""); assert.NoError(t, err) && !job.Status.Final() {
						killed.Store(id, true)
					}
				})
			}
		}
		racing.Wait()
		require.NoError(t, a.WhenSettled(t.Context()))
		for _, job := range service.List(a) {
			want := 1
			if _, ok := killed.Load(job.ID); ok {
				want = 0
			}
			require.True(t, job.Status.Final(), "seed %d", seed)
			require.Equal(t, want, strings.Count(strings.Join(notices(a), "\n"), job.ID+" "), "seed %d", seed)
		}
	}
}
