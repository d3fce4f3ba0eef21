// Package markdown turns Markdown into a tree of elements that a page builds node
// by node. No HTML is written or parsed on the way, so none can slip through.
package markdown

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
)

// Text past any of these limits is shown as it was written. The last two stop a short
// text from making a huge tree: short rows are padded, and one address serves many links.
const (
	maxBytes        = 128 << 10
	maxDepth        = 40
	maxTableCells   = 50_000
	maxAddressBytes = 4 * maxBytes
)

// Node is an element or, with no tag, text.
type Node struct {
	Tag      string `json:"tag,omitzero"`
	Text     string `json:"text,omitzero"`
	Arg      string `json:"arg,omitzero"` // the address of a, the language of pre, the start of ol, or a class
	Children []Node `json:"children,omitzero"`
}

// Parser reads GitHub's dialect. It must not be used concurrently.
type Parser struct{ parser parser.Parser }

// Parse returns the blocks of a text. Raw HTML stays text, an image becomes a link,
// and a link stays one only if it is to the web or to mail.
func (p *Parser) Parse(text string) []Node {
	verbatim := []Node{{Tag: "p", Arg: "verbatim", Text: text}}
	if len(text) > maxBytes || tableCells(text) > maxTableCells {
		return verbatim
	}
	if p.parser == nil {
		// CommonMark's own rule finds no emphasis in Chinese such as 是**「重要」**的.
		p.parser = parser.New(
			parser.WithExtensions(extension.NewGFMParser()),
			parser.WithParseDelimiterFunc(parser.ParseDelimiterSimple),
		)
	}
	doc := document{source: []byte(text)}
	blocks := doc.children(p.parser.Parse(doc.source), 0)
	if doc.pastLimits() {
		return verbatim
	}
	return blocks
}

// tableCells is at least the number of cells below the rule of any table in text.
func tableCells(text string) (cells int) {
	columns := 0
	for line := range strings.Lines(text) {
		if strings.Trim(line, " \t\r\n") == "" {
			columns = 0
		} else if strings.Trim(line, "|-:> \t\r\n\v\f") == "" {
			columns = max(columns, strings.Count(line, "|")+1)
		}
		cells += columns
	}
	return cells
}

type document struct {
	source       []byte
	deepest      int
	addressBytes int
}

func (d *document) pastLimits() bool { return d.deepest > maxDepth || d.addressBytes > maxAddressBytes }

func (d *document) children(parent ast.Node, depth int) (nodes []Node) {
	d.deepest = max(d.deepest, depth)
	for n := parent.FirstChild(); n != nil && !d.pastLimits(); n = n.NextSibling() {
		node := d.element(n)
		node.Children = d.children(n, depth+1)
		if n.Kind() == gfm.KindTableHeader {
			node.Children = []Node{{Tag: "tr", Children: node.Children}}
		}
		nodes = append(nodes, node)
		if text, ok := n.(*ast.Text); ok && text.HardLineBreak() {
			nodes = append(nodes, Node{Tag: "br"})
		} else if ok && text.SoftLineBreak() {
			nodes[len(nodes)-1].Text += "\n"
		}
	}
	return nodes
}

func (d *document) element(n ast.Node) Node {
	switch n := n.(type) {
	case *ast.Text:
		return Node{Text: n.Value.Value(d.source)}
	case *ast.RawHTML:
		return Node{Text: n.Value.Str(d.source)}
	case *ast.HTMLBlock:
		return Node{Tag: "p", Arg: "verbatim", Text: n.Value.Str(d.source)}
	case *ast.CodeSpan:
		return Node{Tag: "code", Text: n.Value.Value(d.source)}
	case *ast.CodeBlock:
		language, _, _ := strings.Cut(n.Info.Value(d.source), " ")
		return Node{Tag: "pre", Arg: strings.ToLower(language), Text: n.Value.Str(d.source)}
	case *ast.Link:
		return d.link(n.Destination.Value(d.source), "")
	case *ast.Image:
		if n.FirstChild() == nil {
			return d.link(n.Destination.Value(d.source), n.Destination.Value(d.source))
		}
		return d.link(n.Destination.Value(d.source), "")
	case *ast.AutoLink:
		return d.link(n.Destination.Value(d.source), n.Label.Value(d.source))
	case *ast.Heading:
		return Node{Tag: "h" + strconv.Itoa(n.Level)}
	case *ast.List:
		if n.IsOrdered() {
			return Node{Tag: "ol", Arg: strconv.Itoa(n.Start)}
		}
		return Node{Tag: "ul"}
	case *ast.ListItem:
		if status, ok := extension.TaskStatusOf(n); ok {
			return Node{Tag: "li", Arg: "task " + string(status)}
		}
		return Node{Tag: "li"}
	case *gfm.TableCell:
		return cell(n)
	}
	return Node{Tag: plainTag(n.Kind())}
}

func plainTag(kind ast.NodeKind) string {
	switch kind {
	case ast.KindParagraph:
		return "p"
	case ast.KindBlockquote:
		return "blockquote"
	case ast.KindEmphasis:
		return "em"
	case ast.KindStrong:
		return "strong"
	case ast.KindThematicBreak:
		return "hr"
	case gfm.KindStrikethrough:
		return "del"
	case gfm.KindTable:
		return "table"
	case gfm.KindTableHeader:
		return "thead"
	case gfm.KindTableBody:
		return "tbody"
	case gfm.KindTableRow:
		return "tr"
	}
	return ""
}

func cell(n *gfm.TableCell) Node {
	node := Node{Tag: "td", Arg: n.Alignment.String()}
	if n.Parent().Kind() == gfm.KindTableHeader {
		node.Tag = "th"
	}
	return node
}

func (d *document) link(address, text string) Node {
	d.addressBytes += len(address)
	u, err := url.Parse(address)
	if err == nil && (u.Scheme == "mailto" || u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")) {
		return Node{Tag: "a", Arg: address, Text: text}
	}
	return Node{Text: text}
}
