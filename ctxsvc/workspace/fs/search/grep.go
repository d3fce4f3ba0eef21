package search

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// keptLineBytes bounds a line in the value and in a saved result, which a few minified files would fill.
const keptLineBytes = 4000

type grepArgs struct {
	Pattern string `json:"pattern" doc:"A regular expression in ripgrep's syntax, matched within one line. Begin with (?i) to ignore case, and escape literal brackets and dots."`
	Path    string `json:"path,omitzero" doc:"The file or directory to search. The default is the working directory."`
	Include string `json:"include,omitzero" doc:"One glob that files must match, such as *.go or *.{js,jsx}."`
	Ignored
}

type grepped struct {
	Matches []fs.Match `json:"matches"`

	saved   string
	skipped []string
	ignored bool
}

func (t *toolset) grepTool() tools.Tool {
	return tools.Define(tools.Tool{
		Name:    "grep",
		Display: wire.Shows(wire.SearchTool, "pattern"),
		Description: fmt.Sprintf("Find the lines that match a regular expression, grouped by file and with their "+
			"numbers. It skips binary files, and git-ignored ones unless path names them. It shows %d "+
			"lines and saves a longer result to a file.", t.GrepMaxMatches),
		ReadOnly: true,
	}, t.grep, t.renderGrep)
}

func (t *toolset) grep(ctx context.Context, call *tools.Call, args grepArgs) (grepped, error) {
	if args.Pattern == "" {
		return grepped{}, tools.InvalidArgs.Errorf("pattern must not be empty")
	}
	blank := args.Include != "" && strings.TrimSpace(args.Include) == ""
	if blank || strings.HasPrefix(args.Include, "!") || isList(args.Include) {
		const rule = "include must be one positive glob, not a list or a negation: write alternatives as *.{js,jsx}"
		return grepped{}, tools.InvalidArgs.Errorf(rule)
	}
	grep := func(ctx context.Context, files fs.FS, policy sandbox.Policy, query fs.Query) (fs.Found[fs.Match], error) {
		return files.Grep(ctx, policy, query, args.Pattern)
	}
	query := fs.Query{Glob: args.Include, IncludeIgnored: args.IncludeIgnored}
	query.MaxLineBytes = max(keptLineBytes, 2*t.GrepMaxLineBytes)
	_, found, err := search(ctx, t, call, args.Path, query, grep)
	g := grepped{Matches: found.Items, skipped: found.Skipped, ignored: found.Ignored}
	if err == nil && len(g.Matches) > t.GrepMaxMatches {
		g.saved = t.save(ctx, call, func() string { return group(g.Matches, math.MaxInt) })
	}
	return g, err
}

// isList reports whether a glob has a comma outside its braces.
func isList(glob string) bool {
	depth := 0
	for _, r := range glob {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && depth <= 0:
			return true
		}
	}
	return false
}

func (t *toolset) renderGrep(_ grepArgs, g grepped) string {
	total := len(g.Matches)
	text := group(g.Matches[:min(total, t.GrepMaxMatches)], t.GrepMaxLineBytes)
	switch total {
	case 0:
		text = "No matches found" + ignoredNote(g.ignored)
	case 1:
		text = "Found 1 match\n\n" + text
	default:
		text = fmt.Sprintf("Found %d matches\n\n%s", total, text)
	}
	if total > t.GrepMaxMatches {
		const footer = "\n\n(Showing %d of %d matches; %d omitted.%s)"
		text += fmt.Sprintf(footer, t.GrepMaxMatches, total, total-t.GrepMaxMatches, g.saved)
	}
	return text + skippedNote(g.skipped)
}

func group(matches []fs.Match, maxLineBytes int) string {
	var out strings.Builder
	for i, m := range matches {
		if i == 0 || m.Path != matches[i-1].Path {
			out.WriteString("\n\n" + m.Path)
		}
		out.WriteString("\nLine " + strconv.Itoa(m.LineNumber) + ": ")
		out.WriteString(m.Excerpt(maxLineBytes).Line)
	}
	return strings.TrimPrefix(out.String(), "\n\n")
}
