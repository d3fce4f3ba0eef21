package search_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/dshtest"
)

func TestGrepShowsContext(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	a := w.Agent()
	w.Put("a.txt", "\uFEFF1\r\nhit\r\n3\r\nhit\r\n5\r\n6\r\n7\r\nhit")
	w.Put("wide/b.txt", "\xff\xfeh\x00i\x00t\x00\n\x00z\x00")
	assert.Equal(t, "Found 4 matches\n\na.txt\nLine 1- 1\nLine 2: hit\nLine 3- 3\nLine 4: hit\nLine 5- 5\n--\n"+
		"Line 7- 7\nLine 8: hit\n\nwide/b.txt\nLine 1: hit\nLine 2- z",
		w.Call(a, "grep", `{"pattern":"hit","context":1}`).Text)
	assert.Contains(t, w.Call(a, "grep", `{"pattern":"hit","context":100,"path":"a.txt"}`).Text, "Showing 1 of 3 matches")
	assert.ErrorIs(t, w.Call(a, "grep", `{"pattern":"hit","context":-1}`).Err, tools.InvalidArgs)
}

func TestGrepListsFilesHoweverOftenTheyMatch(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{Patch: "- {id: tool-fs-search, config: {sampleOverCapGlobResults: false, rawOutputMaxBytes: 1000}}"})
	w.Put("a.txt", strings.Repeat("hit\n", 100_000))
	w.Put("b/c.txt", "hit")
	w.Put("binary", strings.Repeat("hit\n", 100_000)+"\x00")
	assert.Equal(t, "Found 2 files\n\na.txt\nb/c.txt", w.Call(w.Agent(), "grep", `{"pattern":"hit","files_only":true}`).Text)
}
