package main

import (
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// outageWorld has a provider that is down until up is set.
func outageWorld(t *testing.T, up *atomic.Bool) *dshtest.World {
	w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply {
		if up.Load() {
			return modeltest.Say("ok")
		}
		return modeltest.Reply{Status: 503, Text: "busy"}
	})
	dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"),
		"llm-deepseek: {retryPolicy: {maxRetries: 2, backoff: {initialDelayMs: 1}}}")
	return w
}

func TestATaskShowsItsWaitsAndCarriesOnAfterAnOutage(t *testing.T) {
	var up atomic.Bool
	w := outageWorld(t, &up)
	p := w.Headless("ship it")
	assert.Equal(t, 1, p.Exit())
	assert.Regexp(t, `(?s)trying again in \S+ after SERVER: busy.*dsh: SERVER: busy.*--continue`, p.Errors())
	up.Store(true)
	assert.Equal(t, "ok\n", w.Headless("--continue", "go on").Output())
}

func TestAnOutageBlocksAGoal(t *testing.T) {
	p := outageWorld(t, new(atomic.Bool)).Headless("/goal ship it")
	assert.Equal(t, 1, p.Exit())
	assert.Contains(t, p.Errors(), "/goal resume")
}

func TestAnOutageHaltsAWorkflowThatThenResumes(t *testing.T) {
	var up atomic.Bool
	w := outageWorld(t, &up)
	const script = "return await parallel([1, 2, 3].map(i => () => agent('item ' + i)))"
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "w.js"), script)
	p := w.Run("workflow", "run", "w.js")
	assert.Equal(t, 1, p.Exit())
	assert.Empty(t, p.Output())
	assert.Contains(t, p.Errors(), "trying again in")
	assert.Contains(t, p.Errors(), "unavailable: SERVER")
	id := regexp.MustCompile(`dsh workflow resume (\S+)`).FindStringSubmatch(p.Errors())
	require.NotNil(t, id)
	up.Store(true)
	assert.JSONEq(t, `["ok", "ok", "ok"]`, w.Run("workflow", "resume", id[1]).Output())
}
