package codemode_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/core/tools/codemode"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestStructuredOutputCountsOnlyIfItsProgramSucceeds(t *testing.T) {
	r := boot(t, "mode: code", "", modeltest.Steps(
		modeltest.Use(tools.RunCode, program(`await tools.structured_output({ n: 1 }); throw new Error('second thoughts')`)),
		modeltest.Use(tools.RunCode, program(`await tools.structured_output({ n: 2 })`)),
		modeltest.Say("too late")))
	run, err := dshtest.Service(r.Tree, subagent.Key).Start(t.Context(), "spawn", r.Agent(), subagent.Request{Prompt: "go",
		OutputSchema: json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)})
	require.NoError(t, err)
	result, err := run.Wait()
	require.NoError(t, err)
	assert.JSONEq(t, `{"n": 2}`, string(result.Structured))
	assert.Len(t, r.Model.Requests(), 2, "the call ends the turn")
}

// syncWatcher is SQLite, and notes the type of the last event that reached the disk.
type syncWatcher struct {
	session.Store
	session.Writer
	synced string
}

func (w *syncWatcher) Acquire(id string) (_ session.Writer, err error) {
	w.Writer, err = w.Store.Acquire(id)
	return w, err
}

func (w *syncWatcher) Append(header session.Header, events []session.Event, sync bool) error {
	if sync && len(events) > 0 {
		w.synced = events[len(events)-1].Type
	}
	return w.Writer.Append(header, events, sync)
}

func TestLogIsSyncedBeforeAProgramActs(t *testing.T) {
	watcher := new(syncWatcher)
	store := sqlite.Plugin()
	watched := store
	watched.Configure = func(config json.RawMessage) (func(*cordis.Context) error, error) {
		apply, err := store.Configure(config)
		return func(c *cordis.Context) error {
			inner := c.Isolate(session.StoreKey.String(), "watched")
			if err := apply(inner); err != nil {
				return err
			}
			watcher.Store = session.StoreKey.Use(inner)
			return session.StoreKey.Provide(c, watcher)
		}, err
	}
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{watched, codemode.Plugin()}, Patch: "[{id: tools, config: {mode: code}}]",
		Model: modeltest.Steps(modeltest.Use(tools.RunCode, program("return tools.act()")), modeltest.Say("done"))})
	require.NoError(t, dshtest.Service(tree, tools.Key).Register(tree.Context, tools.Define(tools.Tool{Name: "act"},
		func(context.Context, *tools.Call, struct{}) (string, error) { return watcher.synced, nil }, nil)))
	tree.Ask(tree.Agent(), "go")
	assert.Equal(t, string(session.ToolCall), tree.Model.Requests()[1].LastResult())
}

func TestEnvironmentChoosesTheMode(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use(tools.RunCode, program(`
		await tools.write({ file_path: 'a.txt', content: 'one\ntwo\n' })
		const { stdout } = await tools.bash({ command: 'wc -l < a.txt', description: 'Count' })
		return Number(stdout.text)`)), modeltest.Say("done")))
	w.Env = append(w.Env, "DSH_PERMISSION_MODE=danger-full-access", "DSH_TOOLS_MODE=code")
	require.Equal(t, 0, w.Headless("go").Exit())
	assert.Equal(t, []string{tools.RunCode}, w.Model.Requests()[0].ToolNames())
	assert.Equal(t, "2", w.Model.Requests()[1].LastResult())

	w.Env = append(w.Env, "DSH_TOOLS_MODE=script")
	refused := w.Headless("go")
	assert.Equal(t, 1, refused.Exit())
	assert.Contains(t, refused.Errors(), "mode")
}

func BenchmarkProgram(b *testing.B) {
	r := boot(b, "mode: code", "", nil)
	for name, code := range map[string]string{"1 call": "return (await tools.add({ a: 1 as number })).sum", "100 calls": "for (let a = 0; a < 100; a++) await tools.add({ a })"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, r.run(nil, code).Err)
			}
		})
	}
}
