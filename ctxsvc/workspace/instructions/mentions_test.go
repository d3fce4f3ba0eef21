package instructions

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzMentions(f *testing.F) {
	f.Add("See @docs/a\\ b.md, not `@code` or <!-- @this -->.\n~~~\n@fenced\n~~~\n见@文.md。")
	f.Fuzz(func(t *testing.T, content string) {
		assert.LessOrEqual(t, len(mentions(content)), strings.Count(content, "@"))
		fence := strings.Repeat("~", len(content)+3)
		assert.Empty(t, mentions(fence+"\n"+content+"\n"+fence), "nothing in a block of code is imported")
	})
}
