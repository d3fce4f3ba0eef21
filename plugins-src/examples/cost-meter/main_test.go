package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk/sdktest"
)

func TestASessionsBudgetColoursItsStatus(t *testing.T) {
	h := sdktest.Start(t, plugin, `{"budget": 10}`)
	scene := wire.Scene{Session: "a", Usage: &wire.SceneUsage{Total: wire.Spending{InputTokens: 9, Cost: new(2.0)}}}
	status, err := h.Status("cost", scene)
	require.NoError(t, err)
	assert.Equal(t, wire.StatusText{Text: "$2.0000 of $10"}, status)

	blocks, err := h.Panel("cost", scene)
	require.NoError(t, err)
	set := blocks[len(blocks)-1].Form.Submit
	_, err = h.Press("a", set, `{"budget": -1}`)
	require.ErrorContains(t, err, "more than 0")
	_, err = h.Press("a", set, `{"budget": 1.5}`)
	require.NoError(t, err)
	status, err = h.Status("cost", scene)
	require.NoError(t, err)
	assert.Equal(t, wire.StatusText{Text: "$2.0000 of $1.5", Tone: "bad"}, status)
}
