package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/vendortest"
)

func TestEachVendorServesATaskAWorkflowAndTheDoctor(t *testing.T) {
	for _, v := range vendortest.Vendors() {
		t.Run(v.Name, func(t *testing.T) {
			calling := func(tool, args string) vendortest.Reply {
				return vendortest.Reply{Reasoning: "hm", Calls: []vendortest.Call{{Tool: tool, Args: args}}}
			}
			done := vendortest.Reply{Text: "done"}
			server := v.Start(t, calling("read", `{"file_path":"note.txt"}`), done,
				calling("structured_output", `{"count":42}`), done)
			w := dshtest.NewWorld(t, nil)
			w.Env = append(w.Env, server.Env[1])
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "note.txt"), "remember the milk")

			keyless := w.Headless("--model", v.Name+"/"+v.Model, "read the note")
			assert.Equal(t, 1, keyless.Exit())
			assert.Contains(t, keyless.Errors(), v.KeyEnv)

			w.Env = append(w.Env, server.Env[0])
			task := w.Headless("--model", v.Name+"/"+v.Model, "read the note")
			require.Zero(t, task.Exit(), task.Errors())
			assert.Equal(t, "done\n", task.Output())
			assert.Contains(t, server.Bodies()[1], "remember the milk")

			dshtest.WriteFile(t, filepath.Join(w.Home, "settings.yaml"),
				"agent-default-model: {provider: "+v.Name+", model: "+v.Model+"}")
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "count.js"), "export const meta = {name: 'count', description: 'Counts.'}\n"+
				"return await agent('Count.', {schema: {type: 'object', properties: {count: {type: 'number'}}}})")
			workflow := w.Run("workflow", "run", "count.js")
			require.Zero(t, workflow.Exit(), workflow.Errors())
			assert.Contains(t, workflow.Output(), "42")

			assert.Contains(t, w.Run("doctor").Output(), v.Model+" answers")
			assert.Empty(t, w.Model.Requests())
		})
	}
}
