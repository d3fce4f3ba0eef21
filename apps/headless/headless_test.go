package headless_test

import (
	"path/filepath"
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
