package headless_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/dshtest"
	"github.com/dsh-go/dsh/internal/modeltest"
)

func TestOnlyItsParentCarriesASubagentOn(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 && r.Mentions("delegate") {
			return modeltest.Use("subagent", map[string]any{"description": "A child", "prompt": "look", "run_in_background": false})
		}
		return modeltest.Say("done")
	})
	require.Zero(t, w.Headless("delegate").Exit())
	refused := w.Headless("--session-id", w.Model.Requests()[1].SessionID(), "go on")
	assert.Equal(t, 1, refused.Exit())
	assert.Contains(t, refused.Errors(), "only its parent can carry it on")
}
