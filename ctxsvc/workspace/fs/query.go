package fs

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// These methods are the rules of a search, which are the same in every world.

const (
	maxGlobBytes = 4096
	// Each pair of braces multiplies the work of matching a glob.
	maxAlternatives = 1024
)

// CheckGlob refuses a glob that is malformed or would take too long to match.
func (q *Query) CheckGlob() error {
	glob := q.Glob
	if len(glob) > maxGlobBytes {
		return InvalidPattern.Errorf("invalid glob: it is longer than the limit of %d bytes", maxGlobBytes)
	}
	alternatives := 1
	for group := range strings.SplitSeq(glob, "{") {
		alternatives *= 1 + strings.Count(group, ",")
		if alternatives > maxAlternatives {
			return InvalidPattern.Errorf("invalid glob: its braces allow more than %d alternatives", maxAlternatives)
		}
	}
	if !doublestar.ValidatePattern(glob) {
		return InvalidPattern.Errorf("invalid glob %q: a bracket or brace is not closed", glob)
	}
	return nil
}

// CheckSize refuses results of this many bytes if they are too many.
func (q *Query) CheckSize(bytes int64) error {
	if bytes > int64(q.MaxBytes) {
		return SearchOverflow.Errorf("the results exceed %d bytes: narrow the pattern or the path", q.MaxBytes)
	}
	return nil
}

// Wants reports whether a search looks at a file, or into a directory, given its path
// below the root. The glob must have been checked.
func (q *Query) Wants(below string, isDir bool) bool {
	switch path.Base(below) {
	case ".git", ".svn", ".hg", ".bzr", ".jj", ".sl":
		return false
	}
	if glob, inverted := strings.CutPrefix(q.Glob, "!"); inverted {
		return !q.matches(glob, below)
	}
	return q.Glob == "" || isDir || q.matches(q.Glob, below)
}

// matches also takes brackets literally, since web frameworks put them in names, as in app/[id]/page.tsx.
func (q *Query) matches(glob, below string) bool {
	if q.matchesAsWritten(glob, below) {
		return true
	}
	return strings.Contains(glob, "[") && q.matchesAsWritten(strings.ReplaceAll(glob, "[", `\[`), below)
}

func (q *Query) matchesAsWritten(glob, below string) bool {
	if !strings.Contains(glob, "/") {
		return doublestar.MatchUnvalidated(glob, path.Base(below))
	}
	glob = unanchored(glob)
	if doublestar.MatchUnvalidated(glob, below) {
		return true
	}
	return q.Label != "" && doublestar.MatchUnvalidated(glob, path.Join(q.Label, below))
}

// SpellsOut reports whether the glob begins with a path below the root, as dist/*.js does with dist.
func (q *Query) SpellsOut(below string) bool {
	glob := unanchored(q.Glob) + "/"
	if strings.HasPrefix(glob, below+"/") {
		return true
	}
	return q.Label != "" && strings.HasPrefix(glob, path.Join(q.Label, below)+"/")
}

func unanchored(glob string) string { return strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/") }
