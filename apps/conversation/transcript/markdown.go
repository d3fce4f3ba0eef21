package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/text"
)

// Markdown is the conversation as a document. What the person and the model said stays
// Markdown, less anything that would load or run; what tools took and gave is in code fences.
func (t *Transcript) Markdown(header session.Header) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n", escapeMarkdown(text.Line(cmp.Or(t.Title, header.ID), 200)))
	for _, fact := range facts(header, t) {
		fmt.Fprintf(&page, "- %s\n", escapeMarkdown(fact))
	}
	gfm := parser.New(parser.WithExtensions(extension.NewGFMParser()))
	for _, item := range t.Items {
		level := "###"
		if item.Kind == User {
			level = "##"
		}
		fmt.Fprintf(&page, "\n%s %s\n", level, escapeMarkdown(heading(item)))
		for _, block := range blocks(gfm, item) {
			fmt.Fprintf(&page, "\n%s\n", block)
		}
	}
	return page.String()
}

func blocks(gfm parser.Parser, item Item) (all []string) {
	meta, _ := item.Meta.(map[string]any)
	if diff, _ := meta["diff"].(string); strings.HasSuffix(diff, "\n") { // One that was cut says less than the input.
		return []string{fenced("diff", text.Inert(strings.TrimSuffix(diff, "\n")))}
	}
	for _, body := range bodies(item) {
		switch body = text.Inert(body); item.Kind {
		case User, Assistant, Reasoning, Compaction:
			all = append(all, prose(gfm, body))
		default:
			all = append(all, fenced("", body))
		}
	}
	return all
}

func fenced(language, body string) string {
	fence := "```"
	for strings.Contains(body, fence) {
		fence += fence
	}
	return fence + language + "\n" + body + "\n" + fence
}

// prose escapes the HTML, the images and the odd links of a text. One that cannot be
// made safe so, or that would swallow what follows it, is fenced.
func prose(gfm parser.Parser, body string) string {
	const maxBytes, maxCells, maxPasses = 128 << 10, 5_000_000, 4
	if len(body) > maxBytes || strings.Count(body, "|")*strings.Count(body, "\n") > maxCells {
		return fenced("", body)
	}
	const sequel = "\n\n# next"
	source := []byte(body + sequel)
	for range maxPasses { // What was inside an escaped construct may be one itself.
		document := gfm.Parse(source)
		starts := unsafeStarts(document, source)
		if len(starts) == 0 && document.LastChild().Kind() == ast.KindHeading {
			return strings.TrimSuffix(string(source), sequel)
		}
		if len(starts) == 0 || slices.Min(starts) < 0 {
			break
		}
		source = escapeAt(source, starts)
	}
	return fenced("", body)
}

// unsafeStarts returns where each construct begins that must not stay one. A definition
// is among them because it would apply to the other messages too.
func unsafeStarts(parent ast.Node, source []byte) (starts []int) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		safe := true
		switch n := n.(type) {
		case *ast.RawHTML, *ast.HTMLBlock, *ast.Image, *ast.LinkReferenceDefinition:
			safe = false
		case *ast.Link:
			safe = isSafeAddress(n.Destination.Value(source))
		case *ast.AutoLink:
			safe = isSafeAddress(n.Destination.Value(source))
		}
		if !safe {
			starts = append(starts, n.Pos())
		}
		starts = append(starts, unsafeStarts(n, source)...)
	}
	return starts
}

func isSafeAddress(address string) bool {
	scheme, _, absolute := strings.Cut(address, ":")
	return !absolute || scheme == "http" || scheme == "https" || scheme == "mailto"
}

func escapeAt(source []byte, starts []int) (escaped []byte) {
	slices.Sort(starts)
	from := 0
	for _, start := range slices.Compact(starts) {
		escaped = append(escaped, source[from:start]...)
		escaped = append(escaped, '\\')
		from = start
	}
	return append(escaped, source[from:]...)
}

func escapeMarkdown(line string) string {
	var escaped strings.Builder
	for _, r := range line {
		if strings.ContainsRune("\\`*_[]<>&#!|~$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
