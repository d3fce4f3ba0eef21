package webfetch

import (
	"fmt"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

// spellMath replaces a formula with its TeX.
func spellMath(math *html.Node) {
	// KaTeX and MediaWiki follow the wrapper of a formula with a drawing of the same.
	if drawing := dom.NextSiblingElement(math.Parent); drawing != nil && isHidden(drawing) && isAlone(math) {
		replace(drawing, "")
	}
	tex := attribute(math, "alttext")
	for node := range math.Descendants() {
		if node.Data == "annotation" && attribute(node, "encoding") == "application/x-tex" {
			tex = dom.CollectText(node)
		}
	}
	if tex == "" {
		tex = texOf(math)
	}
	replace(math, "$"+strings.TrimSpace(tex)+"$")
}

// isAlone reports whether an element's parent holds nothing else.
func isAlone(element *html.Node) bool {
	if dom.PrevSiblingElement(element) != nil || dom.NextSiblingElement(element) != nil {
		return false
	}
	return strings.TrimSpace(dom.CollectText(element.Parent)) == strings.TrimSpace(dom.CollectText(element))
}

// texOf translates the layout of MathML, without which a fraction or a power would read as one number.
func texOf(node *html.Node) string {
	if node.Type == html.TextNode {
		return strings.Trim(node.Data, " \t\n\u2061\u2062\u2063") // The last three are invisible operators.
	}
	var parts []string
	for child := range node.ChildNodes() {
		if part := texOf(child); part != "" || child.Type == html.ElementNode {
			parts = append(parts, part)
		}
	}
	switch name, count := node.Data, len(parts); {
	case name == "annotation", name == "annotation-xml", name == "mphantom":
		return ""
	case (name == "msup" || name == "mover") && count == 2:
		return fmt.Sprintf("%s^{%s}", grouped(parts[0]), parts[1])
	case (name == "msub" || name == "munder") && count == 2:
		return fmt.Sprintf("%s_{%s}", grouped(parts[0]), parts[1])
	case (name == "msubsup" || name == "munderover") && count == 3:
		return fmt.Sprintf("%s_{%s}^{%s}", grouped(parts[0]), parts[1], parts[2])
	case name == "mfrac" && count == 2 && attribute(node, "linethickness") == "0":
		return fmt.Sprintf(`{%s \atop %s}`, parts[0], parts[1])
	case name == "mfrac" && count == 2:
		return fmt.Sprintf(`\frac{%s}{%s}`, parts[0], parts[1])
	case name == "mroot" && count == 2:
		return fmt.Sprintf(`\sqrt[%s]{%s}`, parts[1], parts[0])
	case name == "msqrt":
		return `\sqrt{` + strings.Join(parts, " ") + "}"
	case name == "mfenced":
		return dom.GetAttributeOr(node, "open", "(") + strings.Join(parts, ", ") + dom.GetAttributeOr(node, "close", ")")
	case name == "mtable":
		return `\begin{matrix} ` + strings.Join(parts, ` \\ `) + ` \end{matrix}`
	case name == "mtr":
		return strings.Join(parts, " & ")
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

func grouped(base string) string {
	if strings.ContainsAny(base, " ^_") {
		return "{" + base + "}"
	}
	return base
}
