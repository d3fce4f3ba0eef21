package lsp

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxProblems     = 20
	maxProblemChars = 400
)

// problem is an error in a file of the workspace.
type problem struct {
	server     *server
	path       string
	at         position
	message    string
	sourceLine string // sourceLine is empty unless the file is open.
}

// problems returns the errors that hold once the server sees a text as a file's, in order of place.
func (c *client) problems(ctx context.Context, file source) (found []problem, _ error) {
	all, err := c.diagnose(ctx, c.show(file))
	if err != nil {
		return nil, err
	}
	for path, diagnostics := range all {
		if len(diagnostics) == 0 || !sandbox.Within(path, c.server.policy.Workspace) {
			continue
		}
		var lines []string
		if at := slices.IndexFunc(c.documents, func(d *document) bool { return d.path == path }); at >= 0 {
			lines = strings.Split(c.documents[at].text, "\n")
		}
		for _, d := range diagnostics {
			p := problem{server: c.server, path: path, at: d.Range.Start, message: d.Message}
			if p.at.Line >= 0 && p.at.Line < len(lines) {
				p.sourceLine = strings.TrimSpace(lines[p.at.Line])
			}
			if d.isError() {
				found = append(found, p)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b problem) int {
		return cmp.Or(strings.Compare(a.path, b.path), a.at.Line-b.at.Line, a.at.Character-b.at.Character)
	})
	return found, nil
}

// subtract returns the problems that are not among the known ones. An edit moves lines and changes
// them, so a problem is paired by its place only where the rest leaves a choice.
func subtract(problems, known []problem) []problem {
	for _, identity := range []func(problem) problem{
		func(p problem) problem { return p },
		func(p problem) problem { return problem{path: p.path, message: p.message, sourceLine: p.sourceLine} },
		func(p problem) problem { return problem{path: p.path, message: p.message} },
	} {
		problems, known = unpaired(problems, known, identity), unpaired(known, problems, identity)
	}
	return problems
}

func unpaired(problems, others []problem, identity func(problem) problem) (rest []problem) {
	counts := map[problem]int{}
	for _, other := range others {
		counts[identity(other)]++
	}
	for _, p := range problems {
		if counts[identity(p)]--; counts[identity(p)] < 0 {
			rest = append(rest, p)
		}
	}
	return rest
}

// describe returns "" if there are no problems.
func describe(heading string, problems []problem) string {
	if len(problems) == 0 {
		return ""
	}
	lines := []string{heading}
	for _, p := range problems[:min(len(problems), maxProblems)] {
		place := placeOf(p.server.policy.Workspace, p.path, p.at)
		lines = append(lines, place+": "+text.Line(p.message, maxProblemChars))
	}
	if len(problems) > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(problems)-maxProblems))
	}
	return strings.Join(lines, "\n")
}

// placeOf words a position as editors do, counting from one.
func placeOf(root, path string, at position) string {
	if relative, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	return fmt.Sprintf("%s:%d:%d", text.Line(path, 1000), at.Line+1, at.Character+1)
}
