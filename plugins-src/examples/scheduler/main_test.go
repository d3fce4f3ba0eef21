package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/plugins-src/sdk/sdktest"
)

func TestAJobKeepsItsLatestAnswer(t *testing.T) {
	host := sdktest.Start(t, plugin(), `{"jobs": [{"name": "todos", "cron": "@daily", "prompt": "List the TODOs."}]}`)
	data := sdktest.FakeData(host)
	sdktest.FakeSessions(host, func(prompt string) string { return "You said: " + prompt })

	require.NoError(t, host.Tick("todos", time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)))
	kept, err := data.Read("todos.md")
	require.NoError(t, err)
	assert.Equal(t, "todos 2030-01-02T00:00:00Z\n\nYou said: List the TODOs.", string(kept))
}
