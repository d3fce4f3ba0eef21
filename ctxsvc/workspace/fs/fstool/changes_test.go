package fstool_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func TestAFailedEditShowsTheNearestMatch(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	const file = "\uFEFFfunc open() error {\r\n\treturn nil\r\n}\r\n\r\nfunc close() error {\r\n\treturn nil\r\n}\r\n// 关闭这个文件\r\n"
	w.Put("a.txt", file)
	require.NoError(t, w.Call(a, "read", readIt).Err)
	for old, want := range map[string]string{
		"func close() error {\n    return nil\n}": "4: \n5: func close() error {\n6: \treturn nil\n7: }\n8: // 关闭这个文件",
		"// Opens.\nfunc opem() error {":          "1: func open() error {\n2: \treturn nil",
		"关闭那个文件":                                  "7: }\n8: // 关闭这个文件",
		"nothing like it":                         "",
		"zz":                                      "",
	} {
		args := jsonx.Must(map[string]string{"file_path": "a.txt", "old_string": old, "new_string": "x"})
		result := w.Call(a, "edit", string(args))
		require.ErrorIs(t, result.Err, fs.EditNotFound)
		_, shown, _ := strings.Cut(result.Text, "The nearest match:\n")
		assert.Equal(t, want, shown, old)
	}
	assert.Equal(t, file, w.Content("a.txt"))
}

func TestAStaleChangeShowsWhatChangedAndStaysRefused(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	w.Put("a.txt", "one\r\ntwo\r\n")
	require.NoError(t, w.Call(a, "read", `{"file_path":"a.txt","limit":1}`).Err)
	w.Put("a.txt", "one\r\ntheirs\r\n")
	for tool, args := range map[string]string{"edit": editIt, "write": writeIt} {
		result := w.Call(a, tool, args)
		require.ErrorIs(t, result.Err, fs.StaleVersion)
		assert.Contains(t, result.Text, "\n one\n-two\n+theirs")
	}

	require.NoError(t, w.Call(a, "read", readIt).Err)
	for i := range 5 { // These push the first file's text out.
		w.Put(fmt.Sprint(i), strings.Repeat("\n", fs.MaxObservedBytes))
		require.NoError(t, w.Call(a, "read", fmt.Sprintf(`{"file_path":"%d"}`, i)).Err)
	}
	w.Put("a.txt", "one\n")
	result := w.Call(a, "edit", editIt)
	require.ErrorIs(t, result.Err, fs.StaleVersion)
	assert.NotContains(t, result.Text, "What changed")
}

func TestAFormattersChangeIsShownAndCountsAsRead(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	format := func(ctx context.Context, _ tools.Outcome, next cordis.Next[tools.Review]) (tools.Review, error) {
		review, err := next(ctx)
		if content := w.Content("a.txt"); strings.Contains(content, " ") {
			w.Put("a.txt", strings.ReplaceAll(content, " ", "\n"))
		}
		return review, err
	}
	require.NoError(t, tools.PostExecute.On(a.Context(), format, cordis.Prepend))

	assert.Contains(t, w.Call(a, "write", writeIt).Text, "-one two\n+one\n+two")
	assert.Equal(t, "Updated "+w.At("a.txt")+".", w.Call(a, "edit", editIt).Text)

	nested := tools.NewCall(a, "inner", "edit", `{"file_path":"a.txt","old_string":"two","new_string":"2 3"}`)
	nested.Parent = tools.NewCall(a, "outer", tools.RunCode, "")
	result := dshtest.Service(w.Tree, tools.Key).Run(t.Context(), nested)
	require.Len(t, result.Contexts, 1, "the model sees no text of a program's call")
	assert.Contains(t, result.Contexts[0].Text(), "-2 3\n+2\n+3")

	w.Put("a.txt", "one\nlater\n")
	assert.ErrorIs(t, w.Call(a, "edit", editIt).Err, fs.StaleVersion)
}
