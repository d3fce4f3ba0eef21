package webfetch

import (
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	// These two bound the spans of a page, since a few bytes can claim any number of cells.
	maxCells     = 500_000
	maxSpanBytes = 2 << 20

	maxRepeatedBytes = 100
)

// tables renders those of one page. The converter's own plugin puts cells in the wrong
// column after a span, and lets a pipe in code end a cell.
type tables struct{ cells, spanBytes int }

type cell struct {
	text    string
	isTaken bool
}

func (t *tables) render(ctx converter.Context, w converter.Writer, table *html.Node) converter.RenderStatus {
	if table.DataAtom != atom.Table {
		return converter.RenderTryNext
	}
	var out strings.Builder
	for _, caption := range childrenOf(table, atom.Caption) {
		out.WriteString(markdownIn(ctx, caption) + "\n\n")
	}
	var rows [][]cell
	for _, section := range childrenOf(table, atom.Thead, atom.Tbody, atom.Tfoot) {
		rows = append(rows, t.layOut(ctx, childrenOf(section, atom.Tr))...)
	}
	if holdsBlocks(table) {
		writeParagraphs(&out, rows)
	} else if slices.ContainsFunc(rows, func(row []cell) bool { return len(row) > 0 }) {
		writeGrid(&out, rows, hasHeader(table))
	}
	_, _ = w.WriteString("\n\n" + out.String() + "\n\n") // It writes to memory.
	return converter.RenderSuccess
}

// layOut repeats a cell in each place that it spans, so that every row can be read by itself.
func (t *tables) layOut(ctx converter.Context, rows []*html.Node) [][]cell {
	grid := make([][]cell, len(rows))
	for y, row := range rows {
		x, nodes := 0, childrenOf(row, atom.Td, atom.Th)
		for _, node := range nodes {
			for x < len(grid[y]) && grid[y][x].isTaken {
				x++
			}
			width, height := spanOf(node, len(rows)-y)
			if len(nodes) == 1 && len(grid[y]) == 0 && height == 1 { // It is a heading or a note.
				width = 1
			}
			text := markdownIn(ctx, node)
			t.fill(grid[y:y+height], x, width, repeated(text))
			t.put(&grid[y], x, text)
		}
	}
	return grid
}

func (t *tables) fill(rows [][]cell, left, width int, text string) {
	if t.spanBytes += (len(rows)*width - 1) * len(text); t.spanBytes > maxSpanBytes {
		text = ""
	}
	for i := 0; i < len(rows)*width && t.cells < maxCells; i++ {
		t.put(&rows[i/width], left+i%width, text)
	}
}

func (t *tables) put(row *[]cell, x int, text string) {
	missing := max(0, x+1-len(*row))
	t.cells += max(1, missing)
	*row = append(*row, make([]cell, missing)...)
	(*row)[x] = cell{text, true}
}

func spanOf(node *html.Node, rowsLeft int) (width, height int) {
	const maxWidth = 1000 // This is HTML's own limit.
	width, _ = strconv.Atoi(strings.TrimSpace(attribute(node, "colspan")))
	height, err := strconv.Atoi(strings.TrimSpace(attribute(node, "rowspan")))
	if err == nil && height == 0 {
		height = rowsLeft
	}
	return min(max(width, 1), maxWidth), min(max(height, 1), rowsLeft)
}

func repeated(text string) string {
	if len(text) > maxRepeatedBytes {
		return "(same cell)"
	}
	return text
}

func writeGrid(out *strings.Builder, rows [][]cell, hasHeader bool) {
	oneLine := strings.NewReplacer("|", `\|`, "  \n", "<br>", "\n", "<br>")
	writeRow := func(row []cell) {
		for _, c := range row {
			out.WriteString("| " + oneLine.Replace(withoutBlankLines(c.text)) + " ")
		}
		out.WriteString("|\n")
	}
	var header []cell
	width := len(slices.MaxFunc(rows, func(a, b []cell) int { return len(a) - len(b) }))
	if hasHeader {
		header, rows = rows[0], rows[1:]
	}
	writeRow(append(header, make([]cell, width-len(header))...))
	out.WriteString(strings.Repeat("|---", width) + "|\n")
	for _, row := range rows {
		writeRow(row)
	}
}

func withoutBlankLines(text string) string {
	isBlank := func(line string) bool { return strings.TrimSpace(line) == "" }
	return strings.Join(slices.DeleteFunc(strings.Split(strings.TrimSpace(text), "\n"), isBlank), "\n")
}

// writeParagraphs is for a table that Markdown cannot hold.
func writeParagraphs(out *strings.Builder, rows [][]cell) {
	for _, row := range rows {
		for x, c := range row {
			if x > 0 {
				out.WriteString(" | ")
			}
			out.WriteString(c.text)
		}
		out.WriteString("\n\n")
	}
}

func holdsBlocks(table *html.Node) bool {
	blocks := []string{"table", "ul", "ol", "blockquote", "pre", "hr"}
	for node := range table.Descendants() {
		if name := dom.NodeName(node); slices.Contains(blocks, name) || dom.NameIsHeading(name) {
			return true
		}
	}
	return attribute(table, "role") == "presentation"
}

func hasHeader(table *html.Node) bool {
	row := dom.FindFirstNode(table, func(node *html.Node) bool { return node.DataAtom == atom.Tr })
	// A heading that is only in the first cell names its row, and not the columns.
	cells := childrenOf(row, atom.Td, atom.Th)
	return row.Parent.DataAtom == atom.Thead || len(cells) > 0 && cells[len(cells)-1].DataAtom == atom.Th
}

func childrenOf(node *html.Node, kinds ...atom.Atom) []*html.Node {
	isOther := func(child *html.Node) bool { return !slices.Contains(kinds, child.DataAtom) }
	return slices.DeleteFunc(dom.AllChildElements(node), isOther)
}

func markdownIn(ctx converter.Context, node *html.Node) string {
	var out strings.Builder
	ctx.RenderChildNodes(ctx, &out, node)
	return out.String()
}
