package repeat_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/core/tools/repeat"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestRemindsAtEachThresholdOfARun(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{repeat.Plugin()}})
	a, other := tree.Agent(), tree.Agent()
	reminded := func(calls ...string) (at []int) {
		for i, args := range calls {
			if tree.Call(other, "missing", "{}"); len(tree.Call(a, "missing", args).Contexts) > 0 {
				at = append(at, i+1)
			}
		}
		return at
	}
	const ab, ba = `{"a":1,"b":{"c":2,"d":3}}`, `{"b":{"d":3,"c":2},"a":1}`
	assert.Equal(t, []int{3, 5, 8}, reminded(slices.Repeat([]string{ab, ba}, 5)...))
	assert.Empty(t, reminded(`{"a":2}`, ab, ab, `{"a":2}`, ab, ab))
	tree.Ask(a, "once more, please")
	assert.Equal(t, []int{3}, reminded(ab, ab, ab))
	assert.ErrorContains(t, tree.Repatch("- {id: repeat-tool-reminder, config: {thresholds: [1]}}"), "at least 2")
}

func TestOtherToolsNeitherCountNorEndARun(t *testing.T) {
	for _, config := range []string{"{exclude: ['todo_*']}", "{include: [read]}"} {
		tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{repeat.Plugin()}, Patch: "- {id: repeat-tool-reminder, config: " + config + "}"})
		a := tree.Agent()
		for i, tool := range []string{"read", "todo_write", "todo_write", "todo_write", "read", "read"} {
			assert.Equal(t, i == 5, len(tree.Call(a, tool, "{}").Contexts) > 0, "%s: call %d", config, i)
		}
	}
}
