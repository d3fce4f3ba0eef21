package retry_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/retry"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const quick = "backoff: {initialDelayMs: 1, maxDelayMs: 3, jitterRatio: 0}"

func patch(policy string) string {
	return "- {id: llm-deepseek, config: {retryPolicy: {" + policy + "}}}\n"
}

// boot fails the first requests with status.
func boot(t *testing.T, policy string, status int, failures int32) *dshtest.Tree {
	var seen atomic.Int32
	return dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{retry.Plugin()}, Patch: patch(policy), Model: func(*modeltest.Request) modeltest.Reply {
		if seen.Add(1) <= failures {
			return modeltest.Reply{Status: status, Text: "outage"}
		}
		return modeltest.Say("done")
	}})
}

func awaitEvent[T any](t *testing.T, a *agent.Agent, event session.Type[T]) {
	dshtest.Eventually(t, func() bool { return len(dshtest.Logged(t, a.Session(), event)) > 0 }, string(event))
}

func TestRetriesAreLoggedAndUnseenByTheModel(t *testing.T) {
	tree := boot(t, quick, 503, 3)
	a := tree.Agent()
	require.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
	plans, started := dshtest.Logged(t, a.Session(), retry.Scheduled), dshtest.Logged(t, a.Session(), retry.Started)
	require.Len(t, plans, 3)
	for i, plan := range plans {
		assert.Equal(t, retry.Attempt{ID: plans[0].ID, Step: session.Step{Turn: 1, Step: 1}, Retry: i + 1}, plan.Attempt)
		assert.Equal(t, plan.Attempt, started[i])
		assert.Equal(t, float64(i+1), plan.DelayMs)
		assert.Equal(t, llm.Server, plan.Failure.Code)
	}
	assert.Equal(t, tree.Model.Requests()[0].Body, tree.Model.Requests()[3].Body)
}

func TestAStreamThatStallsOrBreaksOffIsNeverASuccess(t *testing.T) {
	for code, stalls := range map[fault.Code]bool{llm.Timeout: true, llm.StreamClosed: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"delta":{"reasoning_content":"hm"}}]}`+"\n\n", 2))
			w.(http.Flusher).Flush()
			if stalls {
				<-r.Context().Done()
			}
		}))
		defer server.Close()
		idleMs := map[bool]int{true: 50, false: 60_000}[stalls]
		tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{retry.Plugin()}, Patch: fmt.Sprintf(
			"- {id: llm-deepseek, config: {baseURL: '%s', streamIdleTimeoutMs: %d, retryPolicy: {maxRetries: 2, %s}}}", server.URL, idleMs, quick)})
		a := tree.Agent()
		assert.Equal(t, code, tree.Ask(a, "go").Error.Code)
		assert.Len(t, dshtest.Logged(t, a.Session(), retry.Started), 2)
		assert.Empty(t, dshtest.Logged(t, a.Session(), session.AssistantMessage))
	}
}

func TestEachStepHasItsOwnBudget(t *testing.T) {
	tree := boot(t, "maxRetries: 2, "+quick, 500, 5)
	a := tree.Agent()
	assert.Equal(t, llm.Server, tree.Ask(a, "one").Error.Code)
	assert.Len(t, tree.Model.Requests(), 3)
	assert.Equal(t, session.Completed, tree.Ask(a, "two").Kind)
}

func TestAnOutageIsRetriedByTimeAndAnEmptyReplyByCount(t *testing.T) {
	tree := boot(t, quick, 429, 3*llm.FewRetries)
	assert.Equal(t, session.Completed, tree.Ask(tree.Agent(), "go").Kind)

	tree = boot(t, "maxWaitMs: 20, "+quick, 503, 1<<30)
	failure := tree.Ask(tree.Agent(), "go").Error
	assert.Equal(t, llm.Server, failure.Code)
	assert.Contains(t, failure.Message, "maxWaitMs")

	tree = dshtest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{retry.Plugin()},
		Patch:   patch(quick),
		Model:   modeltest.Steps(modeltest.Reply{Reasoning: "hm"}),
	})
	assert.Equal(t, llm.EmptyResponse, tree.Ask(tree.Agent(), "go").Error.Code)
	assert.Len(t, tree.Model.Requests(), 1+llm.FewRetries)
}

func TestAgentsShareAPauseUntilAllAreCancelled(t *testing.T) {
	tree := boot(t, "backoff: {initialDelayMs: 600000, maxDelayMs: 600000}", 429, 1)
	first, second := tree.Agent(), tree.Agent()
	require.NoError(t, first.Followup(dshtest.Human("go")))
	awaitEvent(t, first, retry.Scheduled)
	require.NoError(t, second.Followup(dshtest.Human("go")))
	awaitEvent(t, second, retry.Paused)
	for _, a := range []*agent.Agent{first, second} {
		a.Cancel(session.Cause{Kind: agent.ByUser}, false)
		assert.Equal(t, session.Aborted, tree.Wait(a).Kind)
	}
	assert.Len(t, tree.Model.Requests(), 1)
	assert.Equal(t, session.Completed, tree.Ask(second, "again").Kind)
}

func TestOtherCodesAreNotRetried(t *testing.T) {
	tree := boot(t, quick, 401, 1)
	assert.Equal(t, llm.Auth, tree.Ask(tree.Agent(), "go").Error.Code)
}

func TestAlwaysLetsLaterListenersTryFirst(t *testing.T) {
	tree := boot(t, "mode: always, maxRetries: 0, "+quick, 401, 3)
	var asked atomic.Int32
	require.NoError(t, agent.RequestFailed.On(tree.Context, func(context.Context, agent.RequestFailure, cordis.Next[bool]) (bool, error) {
		return asked.Add(1) == 1, nil
	}))
	a := tree.Agent()
	assert.Equal(t, session.Completed, tree.Ask(a, "go").Kind)
	assert.EqualValues(t, 3, asked.Load())
	assert.Len(t, dshtest.Logged(t, a.Session(), retry.Started), 2)
}

func TestCancellingOrUnloadingEndsTheWait(t *testing.T) {
	const slow = "maxWaitMs: 7200000, backoff: {initialDelayMs: 3600000, maxDelayMs: 3600000}"
	for _, ending := range []string{session.Aborted, session.Errored} {
		tree := boot(t, slow, 500, 1)
		a := tree.Agent()
		require.NoError(t, a.Followup(dshtest.Human("go")))
		awaitEvent(t, a, retry.Scheduled)
		if ending == session.Aborted {
			a.Cancel(session.Cause{Kind: agent.ByUser}, false)
		} else {
			require.NoError(t, tree.Repatch(patch(slow)+"- {id: llm-retry, disabled: true}\n"))
		}
		assert.Equal(t, ending, tree.Wait(a).Kind)
		assert.Empty(t, dshtest.Logged(t, a.Session(), retry.Started))
	}
}
