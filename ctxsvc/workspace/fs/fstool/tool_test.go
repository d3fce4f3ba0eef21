package fstool_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	readIt  = `{"file_path":"a.txt"}`
	writeIt = `{"file_path":"a.txt","content":"one two\n"}`
	editIt  = `{"file_path":"a.txt","old_string":"one","new_string":"1"}`
)

func TestRead(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: tool-fs, config: {readLimit: 5, readMaxBytes: 20}}"})
	a := w.Agent()
	w.Put("a.txt", "\uFEFFapple\r\nbanana\r\ncherry\r\ndamson")
	result := w.Call(a, "read", `{"file_path":"a.txt","offset":2,"limit":2}`)
	assert.Equal(t, "<path>"+w.At("a.txt")+"</path>\n<type>file</type>\n<content>\n2: banana\n3: cherry\n\n"+
		"(Showing lines 2-3 of 4. Use offset=4 to continue.)\n</content>", result.Text)
	assert.JSONEq(t, fmt.Sprintf(`{"path":%q,"offset":2,"totalLines":4,"lines":[{"number":2,"text":"banana"},{"number":3,"text":"cherry"}]}`,
		w.At("a.txt")), string(jsonx.Must(result.Value)))
	assert.Contains(t, w.Call(a, "read", readIt).Text, "1: apple\n2: banana\n3: cherry\n\n(Output capped by size. Showing lines 1-3 of 4.")
	assert.Contains(t, w.Call(a, "read", `{"file_path":"a.txt","offset":4}`).Text, "4: damson\n\n(End of file - total 4 lines)")

	w.Put("empty", "")
	assert.Contains(t, w.Call(a, "read", `{"file_path":"empty"}`).Text, "total 0 lines")
	w.Put("huge", "")
	require.NoError(t, os.Truncate(w.At("huge"), 1<<30))
	w.Put(w.HomePath(".env"), "TOKEN=s3cr3t")
	for args, code := range map[string]error{
		`{"file_path":"a.txt","offset":5}`: fs.NotFound, `{"file_path":"a.txt","offset":0}`: tools.InvalidArgs,
		`{"file_path":"a.txt","limit":6}`: tools.InvalidArgs, `{"file_path":"huge"}`: fs.NotText, `{"file_path":"."}`: fs.NotRegularFile,
		`{"file_path":"a\u0000"}`: fs.IOError, `{"file_path":"` + w.HomePath(".env") + `"}`: fs.SandboxDenied,
	} {
		assert.ErrorIs(t, w.Call(a, "read", args).Err, code, args)
	}
}

func TestAFileIsChangedOnlyAsItWasSeen(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	step := func(tool, args string, want error) {
		t.Helper()
		require.ErrorIs(t, w.Call(a, tool, args).Err, want)
	}
	w.Put("a.txt", "one\n")
	step("edit", editIt, fs.NotObserved)
	step("write", writeIt, fs.NotObserved)
	step("grep", `{"pattern":"one"}`, nil)
	step("edit", editIt, fs.NotObserved)
	step("read", readIt, nil)
	w.Put("a.txt", "something else\n")
	step("edit", editIt, fs.StaleVersion)
	step("write", writeIt, fs.StaleVersion)
	require.NoError(t, os.Remove(w.At("a.txt")))
	step("edit", editIt, fs.StaleVersion)
	step("write", writeIt, fs.StaleVersion)
	step("read", readIt, fs.NotFound)
	step("edit", editIt, fs.NotFound)
	step("write", writeIt, nil)
	step("edit", `{"file_path":"a.txt","old_string":"o","new_string":"0"}`, fs.AmbiguousEdit)
	step("edit", editIt, nil)
	step("edit", editIt, fs.EditNotFound)
	step("edit", `{"file_path":"a.txt","old_string":"","new_string":"0"}`, tools.InvalidArgs)
	assert.Equal(t, "1 two\n", w.Content("a.txt"))

	assert.ErrorIs(t, w.Call(nil, "write", writeIt).Err, fs.NotObserved)
	w.Ask(a, "a turn, so that the session is stored")
	a.Dispose()
	a = w.Resume(a.ID())
	step("write", writeIt, fs.NotObserved)
}

func TestWithoutThePolicyChangesAreUnconditional(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: fs-observation-policy, disabled: true}"})
	a := w.Agent()
	assert.ErrorIs(t, w.Call(a, "edit", editIt).Err, fs.NotFound)
	assert.Contains(t, string(jsonx.Must(w.Call(a, "write", writeIt).Value)), `"operation":"create","before":null`)
	result := w.Call(w.Agent(), "edit", editIt)
	assert.Contains(t, string(jsonx.Must(result.Meta)), `@@ -1 +1 @@\n-one two\n+1 two\n`)
	assert.Contains(t, string(jsonx.Must(w.Call(a, "write", writeIt).Value)), `"operation":"update","before":"1 two\n"`)

	require.NoError(t, os.Truncate(w.At("a.txt"), 100))
	assert.ErrorIs(t, w.Call(a, "edit", editIt).Err, fs.NotText)
	require.NoError(t, os.Truncate(w.At("a.txt"), 1<<30))
	assert.ErrorIs(t, w.Call(a, "edit", editIt).Err, fs.TooLarge)
}

func TestOfTwoAgentsEditingAtOnceOneWins(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	agents := []*agent.Agent{w.Agent(), w.Agent()}
	for range 10 {
		w.Put("a.txt", "one\n")
		errs := make([]error, 2)
		for _, a := range agents {
			require.NoError(t, w.Call(a, "read", readIt).Err)
		}
		var edits sync.WaitGroup
		for i, a := range agents {
			edits.Go(func() { errs[i] = w.Call(a, "edit", strings.Replace(editIt, "1", fmt.Sprint(i), 1)).Err })
		}
		edits.Wait()
		winner := int(w.Content("a.txt")[0] - '0')
		require.NoError(t, errs[winner])
		require.ErrorIs(t, errs[1-winner], fs.StaleVersion)
	}
}

type approver struct{}

func (approver) Approve(context.Context, *tools.Call, string) error { return nil }

func TestEscalationCoversOneApprovedCall(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	require.NoError(t, sandbox.ModeSet.Append(a.Session(), sandbox.ModeChange{Mode: sandbox.ReadOnly}))
	denied := w.Call(a, "write", writeIt)
	assert.ErrorIs(t, denied.Err, fs.SandboxDenied)
	assert.Contains(t, denied.Text, sandbox.DenialMarker(sandbox.ReadOnly)+"\n"+sandbox.EscalationHint)

	escalated := strings.Replace(writeIt, "{", `{"sandbox_permissions":"workspace-write","justification":"to save it",`, 1)
	assert.ErrorIs(t, w.Call(a, "write", escalated).Err, tools.Denied)
	assert.NoFileExists(t, w.At("a.txt"))
	require.NoError(t, tools.ApproverKey.Provide(w.Context, approver{}))
	assert.NoError(t, w.Call(a, "write", escalated).Err)
	assert.ErrorIs(t, w.Call(a, "edit", editIt).Err, fs.SandboxDenied)
}

func BenchmarkRead(b *testing.B) {
	w := filetest.Boot(b, dshtest.Options{})
	a := w.Agent()
	w.Put("a.txt", strings.Repeat("an ordinary line of some source file\n", 30))
	for b.Loop() {
		require.NoError(b, w.Call(a, "read", readIt).Err)
	}
}

func TestStrReplaceEditor(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: tool-str-replace-editor, config: {maxOutputChars: 1000}}"})
	a := w.Agent()
	call := func(command, path, more string) tools.Result {
		return w.Call(a, "str_replace_editor", fmt.Sprintf(`{"command":%q,"path":%q%s}`, command, w.At(path), more))
	}
	w.Put("a.txt", "\uFEFFone\r\ntwo\r\ntwo")
	assert.ErrorIs(t, call("insert", "a.txt", `,"insert_line":0,"new_str":"x"`).Err, fs.NotObserved)
	assert.Equal(t, w.At("a.txt")+" has 3 lines:\n     2  two\n", call("view", "a.txt", `,"view_range":[2,2]`).Text)
	ambiguous := call("str_replace", "a.txt", `,"old_str":"two"`)
	assert.ErrorIs(t, ambiguous.Err, fs.AmbiguousEdit)
	assert.NotRegexp(t, "old_string|replace_all", ambiguous.Text, "those are arguments of edit")
	assert.Contains(t, w.Call(a, "edit", `{"file_path":"a.txt","old_string":"two","new_string":"2"}`).Text, "or set replace_all")
	require.NoError(t, call("str_replace", "a.txt", `,"old_str":"one\ntwo","new_str":"1\n2"`).Err)
	for _, after := range []int{3, 1, 0} {
		require.NoError(t, call("insert", "a.txt", fmt.Sprintf(`,"insert_line":%d,"new_str":"after\n%[1]d"`, after)).Err)
	}
	assert.Equal(t, "\uFEFFafter\r\n0\r\n1\r\nafter\r\n1\r\n2\r\ntwo\r\nafter\r\n3", w.Content("a.txt"))
	assert.ErrorContains(t, call("insert", "a.txt", `,"insert_line":10,"new_str":"x"`).Err, "from 0 to 9")
	assert.ErrorContains(t, call("create", "a.txt", `,"file_text":""`).Err, "already exists")
	assert.ErrorIs(t, call("create", w.HomePath("a"), `,"file_text":""`).Err, fs.SandboxDenied)
	assert.ErrorIs(t, call("view", "a.txt", `,"view_range":[2,1]`).Err, tools.InvalidArgs)
	assert.ErrorIs(t, w.Call(a, "str_replace_editor", `{"command":"view","path":"a.txt"}`).Err, tools.InvalidArgs)

	require.NoError(t, call("create", "d/e/long.txt", `,"file_text":"`+strings.Repeat(`x\n`, 500)+`"`).Err)
	assert.Contains(t, call("view", "d/e/long.txt", "").Text, "   100  x\n(Output capped by size. Use view_range [101, -1] to continue.)")
	w.Put("node_modules/m", "")
	_, listing, _ := strings.Cut(strings.ReplaceAll(call("view", ".", "").Text, w.Cwd, ""), "\n")
	assert.Equal(t, "f\t/a.txt\nd\t/d\nd\t/d/e\n", listing)
}
