package todo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestTodoWrite(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{todo.Plugin()}})
	a := tree.Agent()
	current := func() []todo.Item {
		var shown transcript.Activity
		shown.CatchUp(a.Session().Events())
		return shown.Todos
	}
	const two = `{"todos":[{"content":" a ","status":"in_progress"},{"content":"b","status":"in_progress"}]}`
	assert.JSONEq(t, `{"todos":[{"content":"a","status":"in_progress"},{"content":"b","status":"in_progress"}],"counts":{"pending":0,"inProgress":2,"completed":0}}`,
		string(jsonx.Must(tree.Call(a, "todo_write", two).Value)))
	assert.Error(t, tree.Call(nil, "todo_write", two).Err)

	require.NoError(t, tree.Repatch("- {id: tool-todo, config: {allowParallelInProgress: false}}"))
	for _, args := range []string{
		two, `{"todos":[{"content":" ","status":"pending"}]}`, `{"todos":[{"content":"a","status":"pending","id":1}]}`,
		`{"todos":[{"content":"a","status":"someday"}]}`, `{"todos":[{"content":"a","status":"pending"},{"content":"a ","status":"completed"}]}`,
	} {
		assert.ErrorIs(t, tree.Call(a, "todo_write", args).Err, tools.InvalidArgs, args)
	}
	assert.Len(t, current(), 2)
	tree.Ask(a, "next")
	assert.Empty(t, current())
}
