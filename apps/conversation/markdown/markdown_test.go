package markdown_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/apps/conversation/markdown"
)

// outline writes an element as tag[arg](content).
func outline(nodes []markdown.Node) string {
	var s strings.Builder
	for _, n := range nodes {
		content := n.Text + outline(n.Children)
		if n.Tag != "" {
			content = strings.TrimSuffix(n.Tag+"["+n.Arg+"]", "[]") + "(" + content + ")"
		}
		s.WriteString(content)
	}
	return s.String()
}

func TestParse(t *testing.T) {
	var parser markdown.Parser
	for source, want := range map[string]string{
		"# A\n\n*b* `c` &amp; ~~d~~\ne":            "h1(A)p(em(b) code(c) & del(d)\ne)",
		"a\r\nb  \r\nc":                            "p(a\nbbr()c)",
		"这是**「重要」**的":                              "p(这是strong(「重要」)的)",
		"snake_case_name and 2 * 3 * 4":            "p(snake_case_name and 2 * 3 * 4)",
		"```Go title\nx < y\n":                     "pre[go](x < y\n)",
		"3. a\n\n- [x] b":                          "ol[3](li(p(a)))ul(li[task completed](p(b)))",
		"|a|\n|-:|\n|b|":                           "table(thead(tr(th[right](a)))tbody(tr(td[right](b))))",
		"a <b onclick=x>c</b>":                     "p(a <b onclick=x>c</b>)",
		"<script>\nalert(1)\n</script>":            "p[verbatim](<script>\nalert(1)\n</script>)",
		"[a](https://x.test) <me@x.test>":          "p(a[https://x.test](a) a[mailto:me@x.test](me@x.test))",
		"![a](https://x.test/p.png)":               "p(a[https://x.test/p.png](a))",
		"[a](JavaScript:x) [b](java&#115;cript:x)": "p(a b)",
		"[a](data:text/html,x) [b](/api) [c](//x.test) [d](file:///etc)": "p(a b c d)",
	} {
		assert.Equal(t, want, outline(parser.Parse(source)), source)
	}
}

func TestTextPastTheLimitsIsShownAsWritten(t *testing.T) {
	var parser markdown.Parser
	table := func(indent string, columns, rows int) string {
		return indent + strings.Repeat("|a", columns) + "\n" + indent + strings.Repeat("|-", columns) + "\n" + strings.Repeat(indent+"a\n", rows)
	}
	for name, source := range map[string]string{
		"deep": strings.Repeat("> ", 100) + "x", "long": strings.Repeat("*a* ", 50_000),
		"padded table": table("", 300, 300), "quoted table": table("> ", 300, 300),
		"repeated address": "[r]: https://x.test/" + strings.Repeat("a", 10_000) + "\n\n" + strings.Repeat("[r] ", 100),
	} {
		blocks := parser.Parse(source)
		assert.True(t, len(blocks) == 1 && blocks[0].Arg == "verbatim" && blocks[0].Text == source, name)
	}
	assert.Equal(t, "table", parser.Parse(table("", 20, 1000))[0].Tag)
}

func BenchmarkHostileText(b *testing.B) {
	var parser markdown.Parser
	for _, unit := range []string{"[", "[a](", "*a ", "*a_ ", ">", "- ", "`a``", "<a ", "|a", "a@"} {
		b.Run(unit, func(b *testing.B) {
			for b.Loop() {
				parser.Parse(strings.Repeat(unit, 128_000/len(unit)))
			}
		})
	}
}

// FuzzOnlyHarmlessElements holds the tree to what the page does with it: a tag becomes an
// element, and the argument of a link its address.
func FuzzOnlyHarmlessElements(f *testing.F) {
	for _, seed := range []string{"[a](java\tscript:x) [b](<https://x.test/ a>) <javascript:x> www.x.test", "<script>a</script>\n\n<a onclick=x>",
		"[r]: \x01javascript://x.test/%0aalert(1)\n\n![r] [s][r]", "|a|\n|:-|\n|`b`|\n\n1. [ ] c\n\n```\"><x\n"} {
		f.Add(seed)
	}
	tags := strings.Fields("p h1 h2 h3 h4 h5 h6 blockquote em strong del code pre hr br a ol ul li table thead tbody tr th td")
	var check func(*testing.T, []markdown.Node)
	check = func(t *testing.T, nodes []markdown.Node) {
		for _, n := range nodes {
			if n.Tag != "" {
				assert.Contains(t, tags, n.Tag)
			}
			if n.Tag == "a" {
				assert.Regexp(t, `^(?i:https?://|mailto:)`, n.Arg)
			}
			check(t, n.Children)
		}
	}
	var parser markdown.Parser
	f.Fuzz(func(t *testing.T, source string) { check(t, parser.Parse(source)) })
}
