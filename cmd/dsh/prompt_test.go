package main

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// cachedPrefix is what a provider can cache between sessions.
func cachedPrefix(t *testing.T, r *modeltest.Request) string {
	var body struct{ Tools json.RawMessage }
	require.NoError(t, json.Unmarshal(r.Body, &body))
	return strings.Join(r.Texts("system"), "\n") + string(body.Tools)
}

func TestFirstRequestIsSmallAndItsPrefixNeverChanges(t *testing.T) {
	model := modeltest.Steps(modeltest.Use("write", map[string]string{"file_path": "a", "content": "a"}), modeltest.Say("done"))
	prefixes, dates := map[string]bool{}, map[string]bool{}
	// These zones are 26 hours apart, so they never have the same date.
	for branch, zone := range map[string]string{"east": "Etc/GMT-14", "west": "Etc/GMT+12"} {
		if _, err := time.LoadLocation(zone); err != nil {
			t.Skip("there is no time zone data")
		}
		w := dshtest.NewWorld(t, model)
		w.Env = append(w.Env, "TZ="+zone)
		dshtest.WriteFile(t, filepath.Join(w.Cwd, ".git", "HEAD"), "ref: refs/heads/"+branch)
		require.Zero(t, w.Headless("do it").Exit())
		requests := w.Model.Requests()
		require.Len(t, requests, 2)
		assert.LessOrEqual(t, len(requests[0].Body), 18_000)
		assert.True(t, requests[0].Mentions(`on branch "`+branch))
		dates[string(regexp.MustCompile(`Date: \d{4}-\d\d-\d\d`).Find(requests[0].Body))] = true
		for _, r := range requests {
			prefixes[cachedPrefix(t, r)] = true
		}
	}
	assert.Len(t, dates, 2)
	assert.Len(t, prefixes, 1)
}

func TestOnlyToolsThatCanWorkAreOffered(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() > 0 || len(r.Tools) == 0 {
			return modeltest.Say("done")
		}
		return modeltest.Use("subagent", map[string]any{"description": "deeper", "prompt": "go", "run_in_background": false})
	})
	require.Zero(t, w.Headless("do it").Exit())
	requests := w.Model.Requests()
	top, child, deepest := requests[0].ToolNames(), requests[1].ToolNames(), requests[3].ToolNames()
	for _, name := range []string{"ask_user_question", "exit_plan_mode", "str_replace_editor"} {
		assert.NotContains(t, top, name)
	}
	for _, name := range []string{"get_goal", "create_goal", "update_goal"} {
		assert.Contains(t, top, name)
		assert.NotContains(t, child, name)
	}
	for _, name := range []string{"subagent", "subagent_fork", "send_message", "interrupt_agent", "list_agents"} {
		assert.Contains(t, child, name)
		assert.NotContains(t, deepest, name)
	}
}

func TestTheWorkflowManualsExampleRuns(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Mentions("List the resource leaks in") && !r.Mentions("do it"):
			return modeltest.Use("structured_output", map[string]any{"leaks": []string{"a socket"}})
		case r.Step() == 0:
			return modeltest.Use("workflow", map[string]any{"manual": true})
		case r.Step() == 1:
			_, example, _ := strings.Cut(r.LastResult(), "```js")
			example, _, _ = strings.Cut(example, "```")
			return modeltest.Use("workflow", map[string]any{
				"meta":   map[string]string{"name": "leaks", "description": "Leaks"},
				"args":   map[string]any{"files": []string{"a.go"}},
				"script": example,
			})
		}
		return modeltest.Say(r.LastResult())
	})
	p := w.Headless("do it")
	require.Zero(t, p.Exit(), p.Errors())
	assert.Contains(t, p.Output(), `"a socket"`)
}

func TestBashStatesItsTimeoutAndRefusesUnknownArguments(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		return relayResult(r, modeltest.Use("bash", map[string]any{"command": "touch ran", "cwd": "elsewhere"}))
	})
	p := w.Headless("do it")
	require.Zero(t, p.Exit())
	assert.Regexp(t, `cwd.* is not a known key.*workdir`, p.Output())
	assert.NoFileExists(t, filepath.Join(w.Cwd, "ran"))
	assert.Contains(t, string(w.Model.Requests()[0].Body), "killed after 60000 ms")
}
