package skillstool_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestCommandFilesTakeArguments(t *testing.T) {
	plugins := []plugin.Definition{skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin()}
	w := filetest.Boot(t, dshtest.Options{Plugins: plugins})
	w.Put(".claude/commands/fix.md", "\uFEFF---\r\nargument-hint: [issue] [who]\r\n---\r\nFix $1 for $2, $3: $ARGUMENTS")
	w.Put(".claude/commands/git/Tag_it.md", "---\nargument-hint: [name]\n---\nTag $0 as $ARGUMENTS[1] for $1.50")
	w.Put(".claude/commands/changelog.md", "Write it.")
	a := w.Agent()
	for typed, want := range map[string]string{
		`/fix 12 "Ann $1"`:    `Fix 12 for Ann $1, $3: 12 "Ann $1"`,
		"/git:tag_it a b's":   "Tag a as b's for $1.50",
		"/git-tag-it a b":     "Tag a as b for",
		"/git.tag_it　甲　“乙 丙”": "Tag 甲 as 乙 丙 for",
		"/changelog":          "Write it.",
	} {
		assert.Contains(t, strings.Join(w.Turn(a, typed, "skill-invocation"), ""), want)
	}
	assert.Empty(t, w.Turn(a, "what does /fix do?", "skill-invocation"))
	assert.False(t, w.Model.Requests()[0].Mentions("available_skills"))

	for name, want := range map[string]string{"fix": "[issue] [who]", "git-tag-it": "[name]"} {
		command, err := dshtest.Service(w.Tree, skills.Key).Load(t.Context(), a, name)
		require.NoError(t, err)
		assert.Equal(t, want, command.Usage)
	}
}
