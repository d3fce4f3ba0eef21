package bridge_test

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

func TestStateIsBoundedAndPrivate(t *testing.T) {
	p := bootProbes(t, dshtest.Options{Patch: "- {id: other, config: {tool: other}}"}, "probe", "other")
	set := func(key string, value, expect any) string {
		return p.ok("state.set", object{"key": key, "value": value, "expect": expect})
	}
	assert.Equal(t, "true", set("a/1", object{"x": "<é>"}, nil))
	assert.Equal(t, "false", set("a/1", 2, nil))
	assert.Equal(t, "true", set("a/1", 2, object{"x": "<é>"}))
	set("a/2", 1, nil)
	set("b", 1, nil)
	set("a/2", nil, 1)
	assert.Equal(t, `["a/1"]`, p.ok("state.list", "a/"))
	unseen, err := p.via("other", "state.get", "b")
	require.NoError(t, err)
	assert.Equal(t, "null", unseen)

	p.refused("state.set", object{"key": "b", "value": strings.Repeat("x", 1<<20)}, "at most 1 MiB")
	assert.Equal(t, "1", p.ok("state.get", "b"))

	file := filepath.Join(p.Home, "plugin-state", "probe.json")
	dshtest.WriteFile(t, file, `{"damaged`)
	p.refused("state.set", object{"key": "b", "value": 2}, file)
	assert.Equal(t, `{"damaged`, string(readTestFile(t, file)))
}

func TestTwoHostsLoseNoUpdate(t *testing.T) {
	first := bootProbe(t, "")
	second := bootProbes(t, dshtest.Options{Home: first.Home})
	var running sync.WaitGroup
	for _, p := range []*probed{first, second, first, second} {
		running.Go(func() {
			for range 5 {
				assert.NoError(t, p.Call(nil, "host_count", "{}").Err)
			}
		})
	}
	running.Wait()
	first.Close()
	require.NoError(t, second.Repatch("- {id: probe, config: {tool: swapped}}"))
	assert.Equal(t, "21", second.Call(nil, "swapped_count", "{}").Text)
}

func TestATimerRunsUntilItIsRemoved(t *testing.T) {
	p := bootProbe(t, `- {id: probe, config: {add: [{on: timers.every, with: {name: tick, everyMs: 10}, calls: [{method: no.such}]}]}}`)
	p.await(3, "timers.every")
	require.NoError(t, p.Repatch(""))
	ticks := len(p.heard("timers.every"))
	p.ok("sleep", 50)
	assert.Len(t, p.heard("timers.every"), ticks)
	assert.Equal(t, 1, strings.Count(p.Logs(), "timer tick failed"), "a failure that repeats is reported once")
}
