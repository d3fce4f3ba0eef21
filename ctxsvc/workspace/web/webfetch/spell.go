package webfetch

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// spellOut puts into text what a page says by position or by a symbol. It changes the
// document itself, since the converter takes only the text of what is in code.
func spellOut(node *html.Node, isInPre bool) {
	switch {
	case node.DataAtom == atom.Math:
		spellMath(node)
		return
	case node.DataAtom == atom.Script && strings.HasPrefix(attribute(node, "type"), "math/tex"):
		replace(node, "$"+dom.CollectText(node)+"$")
		return
	case node.DataAtom == atom.Svg:
		if !isInPre && !isHidden(node) { // In a listing it is a button.
			spellIcon(node)
		}
		return
	}
	for _, child := range dom.AllChildNodes(node) {
		spellOut(child, isInPre || node.DataAtom == atom.Pre)
	}
	switch node.DataAtom {
	case atom.Sup:
		spellScript(node, "^")
	case atom.Sub:
		spellScript(node, "_")
	case atom.Input:
		spellInput(node)
	case atom.Img:
		if attribute(node, "src") == "" && !isHidden(node) {
			replace(node, attribute(node, "alt"))
		}
	case atom.Td, atom.Th:
		spellEmptyCell(node)
	}
	if isInPre {
		spellLayout(node)
	}
}

// spellScript marks a superscript or subscript, with parentheses where its end would be unclear.
func spellScript(node *html.Node, mark string) {
	content := strings.TrimSpace(dom.CollectText(node))
	if content == "" {
		return
	}
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	isFootnote := strings.HasPrefix(content, "[") && strings.HasSuffix(content, "]")
	isOneTerm := utf8.RuneCountInString(content) == 1 || strings.TrimFunc(content, isWord) == ""
	var next rune
	if node.NextSibling != nil {
		next, _ = utf8.DecodeRuneInString(dom.CollectText(node.NextSibling))
	}
	if !isFootnote && (!isOneTerm || isWord(next)) {
		mark += "("
		node.AppendChild(textNode(")"))
	}
	node.InsertBefore(textNode(mark), node.FirstChild)
}

func spellIcon(svg *html.Node) {
	label := attribute(svg, "aria-label")
	for child := range svg.ChildNodes() {
		if child.DataAtom == atom.Title {
			label = cmp.Or(label, dom.CollectText(child))
		}
	}
	if label != "" {
		replace(svg, " "+label+" ")
	}
}

func spellInput(input *html.Node) {
	if kind := strings.ToLower(attribute(input, "type")); kind != "checkbox" && kind != "radio" || isHidden(input) {
		return
	}
	if _, isChecked := dom.GetAttribute(input, "checked"); isChecked {
		replace(input, "[x] ")
	} else {
		replace(input, "[ ] ")
	}
}

// spellEmptyCell gives a cell that holds only an icon the name that a screen reader would say.
func spellEmptyCell(cell *html.Node) {
	labelOf := func(node *html.Node) string { return cmp.Or(attribute(node, "aria-label"), attribute(node, "title")) }
	label := labelOf(cell)
	for node := range cell.Descendants() {
		if node.DataAtom == atom.Img || node.Type == html.TextNode && strings.TrimSpace(node.Data) != "" {
			return
		}
		label = cmp.Or(label, labelOf(node))
	}
	if label != "" {
		cell.AppendChild(textNode(label))
	}
}

// spellLayout keeps apart the cells and lines of preformatted text.
func spellLayout(node *html.Node) {
	switch node.DataAtom {
	case atom.Table, atom.Thead, atom.Tbody, atom.Tfoot, atom.Tr:
		for _, child := range dom.AllChildNodes(node) {
			if child.Type == html.TextNode { // It can only be the indentation of the markup.
				node.RemoveChild(child)
			}
		}
	case atom.Td, atom.Th:
		if dom.NextSiblingElement(node) != nil {
			node.AppendChild(textNode("\t"))
		}
	}
	switch node.DataAtom {
	case atom.Tr, atom.Caption, atom.P, atom.Li:
		if !strings.HasSuffix(dom.CollectText(node), "\n") {
			node.AppendChild(textNode("\n"))
		}
	case atom.Table:
		before := node.PrevSibling
		if before != nil && !strings.HasSuffix(dom.CollectText(before), "\n") {
			node.InsertBefore(textNode("\n"), node.FirstChild)
		}
	}
}

// replace makes an element a span of text.
func replace(node *html.Node, text string) {
	node.DataAtom, node.Data, node.Namespace, node.Attr = atom.Span, "span", "", nil
	node.FirstChild, node.LastChild = nil, nil
	node.AppendChild(textNode(text))
}

func textNode(text string) *html.Node { return &html.Node{Type: html.TextNode, Data: text} }

func attribute(node *html.Node, key string) string { return dom.GetAttributeOr(node, key, "") }

func isHidden(node *html.Node) bool {
	_, hidden := dom.GetAttribute(node, "hidden")
	return hidden || attribute(node, "aria-hidden") == "true"
}
