package fstool_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestTildeIsTheHome(t *testing.T) {
	home := t.TempDir()
	w := filetest.Boot(t, dshtest.Options{Env: []string{"HOME=" + home}, Cwd: home})
	a := w.Agent()
	for _, step := range [][3]string{
		{"write", `{"file_path":"~/d/a.txt","content":"one"}`, "Created"},
		{"edit", `{"file_path":"~/d/a.txt","old_string":"one","new_string":"two"}`, "Updated"},
		{"read", `{"file_path":"~/d/a.txt"}`, "1: two"},
		{"str_replace_editor", `{"command":"view","path":"~"}`, "d/a.txt"},
		{"glob", `{"pattern":"~/d/*.txt"}`, "d/a.txt"},
		{"grep", `{"pattern":"two","path":"~/d"}`, "d/a.txt"},
	} {
		result := w.Call(a, step[0], step[1])
		require.NoError(t, result.Err)
		assert.Contains(t, result.Text, step[2])
	}
	assert.NoDirExists(t, w.At("~"))
}

func TestAMissingPathSuggestsItsLookAlike(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	for _, name := range []string{"Docs/README.md", "cafe\u0301.txt", "1\u202fPM.txt", "app.tsx", "x/util/u.go", "a/u.go"} {
		w.Put(name, "")
	}
	for asked, want := range map[string]string{
		"docs/readme.md": "Docs/README.md", "café.txt": `cafe\u0301.txt`, "1 PM.txt": `1\u202fPM.txt`, "app.tsx ": "app.tsx",
		"app.js": "app.tsx", "util/u.go": "x/util/u.go", "util": "x/util",
		"apps.tsx": "app.tsx", "Docs/READNE.md": "Docs/README.md", "Dcos": "Docs", "doc/REDME.md": "Docs/README.md",
	} {
		want = `Did you mean "` + w.At(want) + `"`
		result := w.Call(a, "read", `{"file_path":"`+asked+`"}`)
		assert.ErrorIs(t, result.Err, fs.NotFound)
		assert.Contains(t, result.Text, want)
		assert.Contains(t, w.Call(w.Agent(), "edit", `{"file_path":"`+asked+`","old_string":"a","new_string":""}`).Text, want)
		assert.Contains(t, w.Call(a, "grep", `{"pattern":"a","path":"`+asked+`"}`).Text, want)
	}

	w.Put(w.HomePath(".env"), "")
	require.NoError(t, os.Symlink(w.HomePath(".env"), w.At("link")))
	for _, asked := range []string{w.HomePath(".ENV"), "LINK", "lnik", "a/v.go", "nothing-like-it"} {
		assert.NotContains(t, w.Call(a, "read", `{"file_path":"`+asked+`"}`).Text, "Did you mean")
	}
}

func TestWriteKeepsTheMarkAndTheLineEnds(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: fs-sandbox, config: {diffBasisMaxBytes: 12}}"})
	a := w.Agent()
	for _, c := range []struct{ old, given, want string }{
		{"\uFEFFa\r\nb\r\n", "a\nc\nd", "\uFEFFa\r\nc\r\nd"},
		{"\uFEFFa\r\n", "\uFEFFb\r\nc\n", "\uFEFFb\r\nc\r\n"},
		{"longer than the basis\r\n", "a\n", "a\r\n"},
		{"a\r\nb\nc\r\n", "a\nnew\nb\nc\n", "a\r\nnew\r\nb\nc\r\n"},
		{"a\n", "a\nb\n", "a\nb\n"},
		{"a\n", "a\r\n", "a\r\n"},
	} {
		w.Put("a.txt", c.old)
		require.NoError(t, w.Call(a, "read", readIt).Err)
		args := jsonx.Must(map[string]string{"file_path": "a.txt", "content": c.given})
		require.NoError(t, w.Call(a, "write", string(args)).Err)
		assert.Equal(t, c.want, w.Content("a.txt"))
	}
	assert.NoError(t, w.Call(a, "write", `{"file_path":"a.txt","content":"","sandbox_permissions":"workspace-write"}`).Err)
}
