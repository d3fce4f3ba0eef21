package draw

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
)

func plain(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestMarkdownFitsItsWidth(t *testing.T) {
	for source, want := range map[string]string{
		"see a/long/path.go and --flag":                  "see\na/long/path.go\nand --flag",
		"用 Go 写一个服务器吧，好吗":                                "用 Go 写一个服务\n器吧，好吗",
		"9. one two three four\n10. five\n    - six":     "9. one two three\n   four\n10. five\n    - six",
		"- [x] done\n- [ ] not":                          "[x] done\n[ ] not",
		"> [a](http://b.c)":                              "│ a (http://b.c)",
		"| a | b |\n|---|--:|\n| 一 two three four | 1 |": "a              b\n────────────────\n一 two three   1\nfour",
		"```\nnever wrapped, to be copied\n```":          "never wrapped, to be copied",
	} {
		assert.Equal(t, want, plain(new(Painter).Markdown(source, 16)), source)
	}
}

func TestAReplyLooksTheSameInPartsAsWhole(t *testing.T) {
	const reply = "# One\n\nTwo\nlines.\n\n````md\n```\n\nin\n```\n\nstill in\n````\n\n- a\n\n  more of a\n\nEnd."
	p := Painter{Width: 40}
	var parts []string
	done := 0
	for end := range len(reply) + 1 {
		if settled := Settled(reply[done:end]); settled > 0 {
			parts = append(parts, plain(p.Reply(reply[done:done+settled], done == 0)))
			done += settled
		}
	}
	assert.Equal(t, "End.", reply[done:])
	assert.Equal(t, plain(p.Reply(reply, true)), strings.Join(append(parts, "  End."), "\n\n"))
}

func TestCodeIsColoured(t *testing.T) {
	want := Magenta.Paint("return") + " x.type, " + Green.Paint(`"a \" // b"`) + ", " + Cyan.Paint("12") + " " +
		Faint.Paint("// if")
	assert.Equal(t, []string{want}, Code(`return x.type, "a \" // b", 12 // if`, "go"))
	assert.Equal(t, []string{"return 1"}, Code("return 1", "text"))
}

func TestADiffInACommandsOutputIsColoured(t *testing.T) {
	lines := (&Painter{Width: 40}).Result("--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n", false)
	assert.Equal(t, []string{"  " + Red.Paint("-old"), "  " + Green.Paint("+new")}, lines[3:])
}
