package search_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestResultsAndRefusals(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	w.Put("pkg/a.go", "one\nneedle 1\nneedle 2\n")
	w.Put("notes.md", "needle 3")
	w.Put("blob", "needle\x00")
	assert.Equal(t, "Found 3 matches\n\nnotes.md\nLine 1: needle 3\n\npkg/a.go\nLine 2: needle 1\nLine 3: needle 2", w.Call(a, "grep", `{"pattern":"need+le"}`).Text)
	assert.JSONEq(t, `{"matches":[{"path":"notes.md","lineNumber":1,"line":"needle 3"}]}`,
		string(jsonx.Must(w.Call(a, "grep", `{"pattern":"needle","include":"*.{md,txt}"}`).Value)))
	assert.Contains(t, w.Call(a, "grep", `{"pattern":"needle","path":"blob"}`).Text, "Line 1: needle")
	assert.Equal(t, "pkg/a.go", w.Call(a, "glob", `{"pattern":"/pkg/*.go"}`).Text)
	w.Put("../beside/b.go", "")
	assert.Equal(t, "../beside/b.go", w.Call(a, "glob", `{"pattern":"*","path":"../beside"}`).Text)
	assert.Equal(t, "No matches found", w.Call(a, "grep", `{"pattern":"hay"}`).Text)
	assert.Equal(t, "No files found", w.Call(a, "glob", `{"pattern":"*.rs"}`).Text)
	assert.JSONEq(t, `{"root":".","paths":["pkg/a.go"]}`, string(jsonx.Must(w.Call(a, "glob", `{"pattern":"*.go"}`).Value)))
	assert.Equal(t, "pkg/a.go", w.Call(a, "glob", `{"pattern":"`+w.At("pkg")+`/*.go"}`).Text)
	for args, code := range map[string]error{
		`{"pattern":"("}`: fs.InvalidPattern, `{"pattern":"a","path":"nowhere"}`: fs.SearchFailed,
		`{"pattern":"a","include":"*.go,*.md"}`: tools.InvalidArgs, `{"pattern":"a","include":"!*.go"}`: tools.InvalidArgs,
	} {
		assert.ErrorIs(t, w.Call(a, "grep", args).Err, code, args)
	}
}

func TestAGlobThatSpellsOutAPathFindsIt(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	for _, path := range []string{"app/[id]/page.tsx", "app/[[...slug]]/page.tsx", "app/x/page.tsx", "../beside/b.go"} {
		w.Put(path, "needle")
	}
	for pattern, found := range map[string]string{
		"app/[id]/*.tsx": "app/[id]/page.tsx", "**/[[...slug]]/*": "app/[[...slug]]/page.tsx",
		`app/\\[id\\]/*`: "app/[id]/page.tsx", "app/[xy]/*": "app/x/page.tsx", "../beside/*.go": "../beside/b.go",
	} {
		assert.Equal(t, found, w.Call(a, "glob", `{"pattern":"`+pattern+`"}`).Text)
	}
	assert.Contains(t, w.Call(a, "grep", `{"pattern":"needle","include":"app/[id]/**"}`).Text, "Found 1 match")
}

func TestAMinifiedLineIsCutAroundItsMatch(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: tool-fs-search, config: {sampleOverCapGlobResults: false, rawOutputMaxBytes: 50000}}"})
	filler := strings.Repeat("变x", 100_000)
	w.Put("first.js", "needle"+filler)
	w.Put("middle.js", filler+"needle"+filler)
	w.Put("last.js", filler+"needle\r\n")
	for _, pattern := range []string{"needle", `(?i)N\\w+E`} {
		result := w.Call(w.Agent(), "grep", `{"pattern":"`+pattern+`"}`)
		require.NoError(t, result.Err)
		assert.Equal(t, 3, strings.Count(result.Text, "needle"))
		assert.Less(t, len(result.Text), 6300)
	}
}

func TestAnEmptyResultSaysThatIgnoredFilesWereLeftOut(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	w.Put(".gitignore", "out\n")
	w.Put("out/a.js", "needle")
	for tool, pattern := range map[string]string{"glob": "*.js", "grep": "needle"} {
		assert.Contains(t, w.Call(w.Agent(), tool, `{"pattern":"`+pattern+`"}`).Text, "Set include_ignored")
		assert.Contains(t, w.Call(w.Agent(), tool, `{"pattern":"`+pattern+`","include_ignored":true}`).Text, "out/a.js")
	}
}

func TestACappedResultIsSavedWhole(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{
		Plugins: []plugin.Definition{spilllocal.Plugin()},
		Patch:   "- {id: tool-fs-search, config: {sampleOverCapGlobResults: true, globMaxResults: 2, grepMaxMatches: 2, grepMaxLineBytes: 4}}",
	})
	a := w.Agent()
	for i := range 4 {
		w.Put(fmt.Sprintf("big/%d.txt", i), "变量名\n")
	}
	w.Put("small/z.txt", "")
	saved := func(text string) string {
		path := regexp.MustCompile(`stored at (\S+)\. `).FindStringSubmatch(text)
		require.NotNil(t, path, text)
		return w.Call(a, "read", `{"file_path":"`+path[1]+`"}`).Text
	}
	text := w.Call(a, "glob", `{"pattern":"*.txt"}`).Text
	assert.Regexp(t, `^big/0.txt\nsmall/z.txt\n\n.*3 omitted`, text)
	assert.Contains(t, saved(text), "total 5 lines")
	text = w.Call(a, "grep", `{"pattern":"量"}`).Text
	assert.Equal(t, 2, strings.Count(text, "Line 1: 变... (line truncated)"))
	assert.Equal(t, 4, strings.Count(saved(text), "变量名"))

	w.Put(w.HomePath("file"), "")
	require.NoError(t, w.Repatch("- {id: tool-fs-search, config: {sampleOverCapGlobResults: false, globMaxResults: 2}}\n"+
		"- {id: spill-local, config: {root: "+w.HomePath("file")+"}}"))
	assert.Contains(t, w.Call(a, "glob", `{"pattern":"*.txt"}`).Text, "could not be saved")
}
