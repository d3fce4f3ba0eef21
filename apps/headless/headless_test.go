package headless_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestASubagentAndItsForkCanBeCarriedOn(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 && r.Mentions("delegate") {
			return modeltest.Use("subagent", map[string]any{"description": "A child", "prompt": "look at the moon", "run_in_background": false})
		}
		return modeltest.Say("done")
	})
	require.Zero(t, w.Headless("delegate").Exit())
	child := w.Model.Requests()[1].SessionID()
	require.Zero(t, w.Run("session", "fork", child, "--id", "copy").Exit())
	for _, id := range []string{child, "copy"} {
		run := w.Headless("--session-id", id, "go on")
		require.Zero(t, run.Exit(), run.Errors())
		requests := w.Model.Requests()
		last := requests[len(requests)-1]
		assert.True(t, last.Mentions("look at the moon"), "its history")
		assert.True(t, last.Mentions("Approval policy: never"), "its permissions")
	}
}

func TestTheChosenModelHoldsForTheNextRun(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	settings := "agent-default-model: {reasoningEffort: low, maxTokens: 777}\n"
	dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"), settings)
	lastRequest := func(args ...string) string {
		run := w.Headless(args...)
		require.Zero(t, run.Exit(), run.Errors())
		requests := w.Model.Requests()
		return string(requests[len(requests)-1].Body)
	}
	assert.Contains(t, lastRequest("hi"), `"max_tokens":777`)
	lastRequest("--continue", "/model deepseek-v4-pro")
	for _, body := range []string{lastRequest("--continue", "more"), lastRequest("--model", "deepseek-v4-pro", "new")} {
		assert.Contains(t, body, `"model":"deepseek-v4-pro"`)
		assert.NotContains(t, body, `"max_tokens":777`)
		assert.NotContains(t, body, `"reasoning_effort":"low"`)
	}
}

func TestRalphEndsAsItsLoopDoes(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case slices.Contains(r.ToolNames(), "structured_output"):
			return modeltest.Use("structured_output", map[string]any{
				"status": "complete", "summary": "Did it", "evidence": []string{"It passes"},
				"nextSteps": []string{}, "blocker": "",
			})
		case r.Step() == 0:
			return modeltest.Use("job_output", map[string]any{"job_id": "ralph-1"})
		}
		return modeltest.Say(r.LastResult())
	})
	short := w.Headless("/ralph --max-rounds 1 --verify false make it pass")
	assert.Equal(t, 1, short.Exit())
	assert.Contains(t, short.Errors(), "budget-limited: the loop did not complete")
	assert.Contains(t, short.Output(), "Final report:")
	assert.Contains(t, short.Output(), "[status: failed, the loop ended as budget-limited]")

	whole := w.Headless("/ralph --verify true make it pass")
	assert.Zero(t, whole.Exit(), whole.Errors())
	assert.Contains(t, whole.Output(), "[status: completed]")
}

func TestABackgroundWorkflowWhoseAgentsAllFailedHasFailed(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("bad child") {
			return modeltest.Reply{Status: 400, Text: "no"}
		}
		return modeltest.Steps(
			modeltest.Use("workflow", map[string]any{
				"meta":   map[string]any{"name": "survey", "description": "Looks"},
				"script": "await agent('bad child')", "run_in_background": true,
			}),
			modeltest.Use("job_output", map[string]any{"job_id": "workflow-1", "wait": true}),
			modeltest.Say(r.LastResult()),
		)(r)
	})
	assert.Contains(t, w.Headless("go").Output(), "[status: failed")
}
