package search

import (
	"bufio"
	"context"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// maxLineBytes is the longest line that a search gets past.
const maxLineBytes = 16 << 20

// addContext reads the files of the matches that are shown, which are in order of path.
func (t *toolset) addContext(ctx context.Context, call *tools.Call, g *grepped, shown []fs.Match, radius int) error {
	here, err := world.Require(t.c, call.Agent, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return err
	}
	policy := here.Policies.Resolve(call.Agent)
	read := func(matches []fs.Match) error {
		target, err := fs.Locate(ctx, here.Files, call.Agent, policy, matches[0].Path)
		if err != nil {
			return err
		}
		file, _, err := here.Files.Open(ctx, policy, target)
		if err != nil {
			return err
		}
		defer file.Close()
		lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(nil, maxLineBytes)
		g.Context = append(g.Context, around(ctx, lines, matches, radius)...)
		return lines.Err()
	}
	for len(shown) > 0 {
		count := 1
		for count < len(shown) && shown[count].Path == shown[0].Path {
			count++
		}
		if err := read(shown[:count]); err != nil {
			g.skipped = append(g.skipped, shown[0].Path+": its context could not be read: "+err.Error())
		}
		shown = shown[count:]
	}
	return ctx.Err()
}

// around returns the lines that lie within radius of the matches of one file, without those.
func around(ctx context.Context, lines *bufio.Scanner, matches []fs.Match, radius int) (found []fs.Match) {
	path, end := matches[0].Path, matches[len(matches)-1].LineNumber+radius
	trailing := 0 // It is the last line that follows the previous match.
	for number := 1; number <= end && ctx.Err() == nil && lines.Scan(); number++ {
		switch {
		case len(matches) > 0 && number == matches[0].LineNumber:
			matches, trailing = matches[1:], number+radius
		case number <= trailing, len(matches) > 0 && number >= matches[0].LineNumber-radius:
			line := fs.Match{Path: path, LineNumber: number, Line: strings.ToValidUTF8(lines.Text(), "\uFFFD")}
			found = append(found, line.Excerpt(keptLineBytes))
		}
	}
	return found
}
