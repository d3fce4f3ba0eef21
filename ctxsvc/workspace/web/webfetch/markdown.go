package webfetch

import (
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func markdownOf(from *url.URL, source io.Reader) (string, error) {
	document, err := html.Parse(source)
	if err != nil {
		return "", err
	}
	movedTo := resolveLinks(from, document)
	convert := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(),
		strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	))
	for _, tag := range []string{"svg", "template", "title"} {
		convert.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	convert.Register.Renderer(keepApart, converter.PriorityEarly)
	markdown, err := convert.ConvertNode(document)
	content := strings.TrimPrefix(string(markdown), "\uFEFF")
	if movedTo != "" {
		content = "This page redirects to " + movedTo + "\n\n" + content
	}
	return strings.TrimSpace(content), err
}

// keepApart marks what would run into its neighbour and make a false number: a superscript, or a
// cell of a table that Markdown cannot hold.
func keepApart(ctx converter.Context, w converter.Writer, node *html.Node) converter.RenderStatus {
	write := func(text string) { _, _ = w.WriteString(text) } // It writes to memory.
	if node.DataAtom == atom.Sup {
		write("^")
	}
	if node.DataAtom != atom.Tr { // Only the rows of such a table come here.
		return converter.RenderTryNext
	}
	write("\n\n")
	for i, cell := range dom.AllChildElements(node) {
		if i > 0 {
			write(" | ")
		}
		ctx.RenderNodes(ctx, w, cell)
	}
	write("\n\n")
	return converter.RenderSuccess
}

// resolveLinks makes a document's links absolute. It returns where a refresh would send a browser, if anywhere.
func resolveLinks(from *url.URL, document *html.Node) (movedTo string) {
	refresh := regexp.MustCompile(`(?i)^\s*[\d.]+\s*[;,]\s*url\s*=\s*["']?([^"']+)`)
	for node := range document.Descendants() {
		if node.DataAtom == atom.Meta && strings.EqualFold(dom.GetAttributeOr(node, "http-equiv", ""), "refresh") {
			if target := refresh.FindStringSubmatch(dom.GetAttributeOr(node, "content", "")); target != nil {
				movedTo = absolute(from, target[1])
			}
		}
		if node.DataAtom == atom.Base {
			if declared, err := from.Parse(dom.GetAttributeOr(node, "href", "")); err == nil {
				from = declared
			}
		}
		for i, attribute := range node.Attr {
			if attribute.Key == "href" || attribute.Key == "src" {
				node.Attr[i].Val = absolute(from, attribute.Val)
			}
		}
	}
	return movedTo
}

// absolute makes a link one that can be fetched. Inline data would only fill the model's context.
func absolute(from *url.URL, link string) string {
	origin := *from
	origin.User = nil
	resolved, err := origin.Parse(strings.TrimSpace(link))
	if err != nil || resolved.Scheme == "data" {
		return ""
	}
	return resolved.String()
}
