package webfetch

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func markdownOf(from *url.URL, source string) (string, error) {
	document, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return "", err
	}
	movedTo := resolveLinks(from, document)
	hasScripts := dom.ContainsNode(document, func(node *html.Node) bool { return node.DataAtom == atom.Script })
	spellOut(document, false)
	markdown, err := newConverter().ConvertNode(document)
	content := strings.TrimSpace(string(markdown))
	switch {
	case movedTo != "":
		content = strings.TrimSpace("This page redirects to " + movedTo + "\n\n" + content)
	case content == "" && hasScripts:
		content = "This page has no text until its scripts run, and web_fetch runs none. " +
			"Look for the same content elsewhere, such as in an API or a source repository."
	}
	return content, err
}

func newConverter() *converter.Converter {
	convert := converter.NewConverter(
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin()),
		// A model would copy the backslashes, and escaping takes quadratic time on a line of brackets.
		converter.WithEscapeMode(converter.EscapeModeDisabled),
	)
	for _, tag := range []string{"svg", "template", "title"} {
		convert.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityEarly)
	}
	convert.Register.PreRenderer(prune, converter.PriorityEarly-1)
	convert.Register.Renderer(new(tables).render, converter.PriorityEarly)
	return convert
}

// prune removes what is not shown and joins the text around it, which takes the converter quadratic time.
func prune(ctx converter.Context, parent *html.Node) {
	var joined strings.Builder
	for _, node := range dom.AllChildNodes(parent) {
		switch kind, _ := ctx.GetTagType(dom.NodeName(node)); {
		case kind == converter.TagTypeRemove:
			parent.RemoveChild(node)
		case node.Type == html.TextNode:
			if joined.Len() > 0 {
				parent.RemoveChild(node.PrevSibling)
			}
			joined.WriteString(node.Data)
			node.Data = joined.String()
		default:
			joined.Reset()
			prune(ctx, node)
		}
	}
}

// resolveLinks makes a document's links absolute. It returns where a refresh would send a browser, if anywhere.
func resolveLinks(from *url.URL, document *html.Node) (movedTo string) {
	refresh := regexp.MustCompile(`(?i)^\s*[\d.]+\s*[;,]\s*url\s*=\s*["']?([^"']+)`)
	for node := range document.Descendants() {
		if node.DataAtom == atom.Meta && strings.EqualFold(attribute(node, "http-equiv"), "refresh") {
			if target := refresh.FindStringSubmatch(attribute(node, "content")); target != nil {
				movedTo = absolute(from, target[1])
			}
		}
		if node.DataAtom == atom.Base {
			if declared, err := from.Parse(attribute(node, "href")); err == nil {
				from = declared
			}
		}
		for i, attr := range node.Attr {
			if attr.Key == "href" || attr.Key == "src" {
				node.Attr[i].Val = absolute(from, attr.Val)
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
