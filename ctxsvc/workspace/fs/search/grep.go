package search

import (
	"context"
	"fmt"
	"math"
	"slices"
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
	Pattern   string `json:"pattern" doc:"In ripgrep's syntax, matched within one line. Begin with (?i) to ignore case."`
	Path      string `json:"path,omitzero" doc:"A file or directory; by default the working directory."`
	Include   string `json:"include,omitzero" doc:"One glob that files must match, such as *.go or *.{js,jsx}."`
	Context   int    `json:"context,omitzero" min:"0" max:"100" doc:"Lines to show before and after each match."`
	FilesOnly bool   `json:"files_only,omitzero" doc:"List only the paths."`
	Ignored
}

type grepped struct {
	Matches []fs.Match `json:"matches"`
	Context []fs.Match `json:"context,omitzero" doc:"the lines around the matches that are shown"`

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
	query := fs.Query{Glob: args.Include, IncludeIgnored: args.IncludeIgnored, FirstOnly: args.FilesOnly}
	query.MaxLineBytes = max(keptLineBytes, 2*t.GrepMaxLineBytes)
	_, found, err := search(ctx, t, call, args.Path, query, grep)
	if err != nil {
		return grepped{}, err
	}
	g := grepped{Matches: found.Items, skipped: found.Skipped, ignored: found.Ignored}
	if args.FilesOnly { // A world may give more than it was asked for.
		g.Matches = slices.CompactFunc(g.Matches, func(a, b fs.Match) bool { return a.Path == b.Path })
	}
	shown := t.shown(args, g.Matches)
	if len(shown) < len(g.Matches) {
		g.saved = t.save(ctx, call, func() string { return list(args, grepped{Matches: g.Matches}, math.MaxInt) })
	}
	if args.Context > 0 && !args.FilesOnly {
		err = t.addContext(ctx, call, &g, shown, args.Context)
	}
	return g, err
}

// shown returns the first matches, as many as fit the limit on lines with their context.
func (t *toolset) shown(args grepArgs, matches []fs.Match) []fs.Match {
	limit := t.GrepMaxMatches
	if !args.FilesOnly {
		limit = max(limit/(1+2*args.Context), 1)
	}
	return matches[:min(len(matches), limit)]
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

func (t *toolset) renderGrep(args grepArgs, g grepped) string {
	total, shown := len(g.Matches), t.shown(args, g.Matches)
	one, many := "match", "matches"
	if args.FilesOnly {
		one, many = "file", "files"
	}
	text := list(args, grepped{Matches: shown, Context: g.Context}, t.GrepMaxLineBytes)
	switch total {
	case 0:
		text = "No matches found" + ignoredNote(g.ignored)
	case 1:
		text = fmt.Sprintf("Found 1 %s\n\n%s", one, text)
	default:
		text = fmt.Sprintf("Found %d %s\n\n%s", total, many, text)
	}
	if len(shown) < total {
		const footer = "\n\n(Showing %d of %d %s; %d omitted.%s)"
		text += fmt.Sprintf(footer, len(shown), total, many, total-len(shown), g.saved)
	}
	return text + skippedNote(g.skipped)
}

// list groups lines by file. As in grep, a colon follows the number of a match, and a dash that of its context.
func list(args grepArgs, g grepped, maxLineBytes int) string {
	var out strings.Builder
	var last fs.Match
	write := func(m fs.Match, mark string) {
		if m.Path != last.Path {
			out.WriteString("\n\n" + m.Path)
		} else if len(g.Context) > 0 && m.LineNumber > last.LineNumber+1 {
			out.WriteString("\n--")
		}
		out.WriteString("\nLine " + strconv.Itoa(m.LineNumber) + mark + m.Excerpt(maxLineBytes).Line)
		last = m
	}
	around := g.Context
	for _, m := range g.Matches {
		if args.FilesOnly {
			out.WriteString("\n" + m.Path)
			continue
		}
		for ; len(around) > 0 && precedes(around[0], m); around = around[1:] {
			write(around[0], "- ")
		}
		write(m, ": ")
	}
	for _, line := range around {
		write(line, "- ")
	}
	return strings.TrimLeft(out.String(), "\n")
}

func precedes(a, b fs.Match) bool {
	return a.Path < b.Path || a.Path == b.Path && a.LineNumber < b.LineNumber
}
