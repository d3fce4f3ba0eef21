package headless_test

import (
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
