package draw

import (
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dsh-go/dsh/apps/conversation/markdown"
)

// proseWidth keeps lines short enough to read in a wide window.
const proseWidth = 118

// Markdown returns a text's lines. Those of code are not wrapped, so that they can be copied.
func (p *Painter) Markdown(source string, width int) []string {
	return blocks(p.parser.Parse(source), min(width, proseWidth), true)
}

// Settled returns the length of the part of a growing text that will look the same
// whatever follows: the blocks before the last one that begins after a blank line.
func Settled(source string) (length int) {
	at, fence, afterBlank := 0, "", false
	for line := range strings.Lines(source) {
		words := strings.TrimSpace(line)
		if fence == "" && afterBlank && words != "" && line[0] != ' ' && line[0] != '\t' {
			length = at
		}
		switch {
		case fence != "" && strings.HasPrefix(words, fence) && strings.Trim(words, fence[:1]) == "":
			fence = ""
		case fence == "" && isFence(words):
			fence = words[:len(words)-len(strings.TrimLeft(words, words[:1]))]
		}
		at, afterBlank = at+len(line), words == ""
	}
	return length
}

// Tail returns the last lines of a text, after any earlier ones that open or close code.
// Drawing it costs the same however long a block has grown.
func Tail(source string, lines int) string {
	var kept strings.Builder
	skip := strings.Count(source, "\n") - lines
	for line := range strings.Lines(source) {
		if skip--; skip < 0 || isFence(strings.TrimSpace(line)) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func isFence(line string) bool {
	return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
}

func blocks(nodes []markdown.Node, width int, spaced bool) (lines []string) {
	for _, node := range nodes {
		drawn := block(node, width)
		if spaced && len(lines) > 0 && len(drawn) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, drawn...)
	}
	return lines
}

func block(node markdown.Node, width int) []string {
	switch node.Tag {
	case "pre":
		return Code(node.Text, node.Arg)
	case "ul", "ol":
		return list(node, width)
	case "table":
		return table(node, width)
	case "hr":
		return []string{Faint.Paint("───")}
	case "blockquote":
		lines := blocks(node.Children, width-2, true)
		for i := range lines {
			lines[i] = Faint.Paint("│ ") + lines[i]
		}
		return lines
	case "h1", "h2":
		return inline(node, Bold.And(Underline)).wrap(width)
	case "h3", "h4", "h5", "h6":
		return inline(node, Bold).wrap(width)
	}
	if node.Text == "" && len(node.Children) == 0 {
		return nil
	}
	return inline(node, Plain).wrap(width)
}

func list(node markdown.Node, width int) (lines []string) {
	start, _ := strconv.Atoi(node.Arg) // A list that has no numbers has no start.
	for i, item := range node.Children {
		marker := "- "
		switch {
		case item.Arg == "task completed":
			marker = "[x] "
		case strings.HasPrefix(item.Arg, "task"):
			marker = "[ ] "
		case node.Tag == "ol":
			marker = strconv.Itoa(start+i) + ". "
		}
		lines = append(lines, Hang(marker, blocks(item.Children, width-len(marker), false))...)
	}
	return lines
}

var inlineStyles = map[string]Style{
	"em": Italic, "strong": Bold, "th": Bold, "del": Struck, "code": Cyan, "a": Underline,
}

func inline(node markdown.Node, style Style) *paragraph {
	p := new(paragraph)
	p.addNode(node, style)
	return p
}

func (p *paragraph) addNode(node markdown.Node, style Style) {
	style = style.And(inlineStyles[node.Tag])
	start := p.text.Len()
	p.add(node.Text, style)
	for _, child := range node.Children {
		p.addNode(child, style)
	}
	if node.Tag == "br" {
		p.add("\n", Plain)
	} else if node.Tag == "a" && !strings.HasSuffix(node.Arg, p.text.String()[start:]) {
		p.add(" ("+node.Arg+")", Faint)
	}
}

// table narrows its widest columns until it fits, and wraps their cells.
func table(node markdown.Node, width int) (lines []string) {
	const gap = 2
	var rows [][]markdown.Node
	for _, section := range node.Children {
		for _, row := range section.Children {
			rows = append(rows, row.Children)
		}
	}
	if len(rows) == 0 || len(rows[0]) == 0 {
		return nil
	}
	widths, total := make([]int, len(rows[0])), 0
	for i := range widths {
		for _, row := range rows {
			if i < len(row) {
				widths[i] = max(widths[i], min(width, Width(inline(row[i], Plain).text.String())))
			}
		}
		total += widths[i] + gap
	}
	for ; total-gap > width && slices.Max(widths) > 4; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, row := range rows {
		lines = append(lines, tableRow(row, widths, gap)...)
		if i == 0 {
			lines = append(lines, Faint.Paint(strings.Repeat("─", total-gap)))
		}
	}
	return lines
}

func tableRow(cells []markdown.Node, widths []int, gap int) (lines []string) {
	column := 0
	for i, cell := range cells[:min(len(cells), len(widths))] {
		for j, words := range inline(cell, Plain).wrap(widths[i]) {
			if j == len(lines) {
				lines = append(lines, "")
			}
			padding := column - ansi.StringWidth(lines[j])
			if cell.Arg == "right" {
				padding += widths[i] - ansi.StringWidth(words)
			}
			lines[j] += strings.Repeat(" ", max(0, padding)) + words
		}
		column += widths[i] + gap
	}
	return lines
}
