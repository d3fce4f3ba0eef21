package markdown

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Block returns the elements of a plugin's Markdown or table, and none for its other blocks.
func (p *Parser) Block(block wire.PanelBlock) []Node {
	if block.Markdown != "" {
		return p.Parse(block.Markdown)
	} else if block.Table == nil {
		return nil
	}
	alignments := make([]string, len(block.Table.Columns))
	for i := range alignments {
		hasWords := func(row []string) bool { return row[i] != "" && !isQuantity(row[i]) }
		hasNumber := func(row []string) bool { return isQuantity(row[i]) }
		if !slices.ContainsFunc(block.Table.Rows, hasWords) && slices.ContainsFunc(block.Table.Rows, hasNumber) {
			alignments[i] = "right"
		}
	}
	line := func(tag string, cells []string) Node {
		row := Node{Tag: "tr"}
		for i, cell := range cells {
			row.Children = append(row.Children, Node{Tag: tag, Arg: alignments[i], Text: cell})
		}
		return row
	}
	head, body := Node{Tag: "thead", Children: []Node{line("th", block.Table.Columns)}}, Node{Tag: "tbody"}
	for _, row := range block.Table.Rows {
		body.Children = append(body.Children, line("td", row))
	}
	return []Node{{Tag: "table", Children: []Node{head, body}}}
}

// isQuantity is true of a number, which may have a sign or a currency before it and a short unit after it.
func isQuantity(cell string) bool {
	const longestUnit = 4
	number := strings.TrimLeft(cell, "+-<>~$€£¥")
	unit := strings.TrimLeft(number, "0123456789.,")
	return unit != number && len(unit) <= longestUnit
}
