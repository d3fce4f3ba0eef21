package fs

import (
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of searches.
const (
	InvalidPattern fault.Code = "SEARCH_INVALID_PATTERN"
	SearchFailed   fault.Code = "SEARCH_FAILED"
	SearchOverflow fault.Code = "SEARCH_RAW_OUTPUT_OVERFLOW"
	SearchAborted  fault.Code = "SEARCH_ABORTED"
)

// Query says where to search. A search follows no link below the root, and passes
// over version-control directories and whatever the policy hides.
type Query struct {
	Root Target
	// Label stands for the root in the paths that are found. It may be empty.
	Label string
	// Glob, if not empty, selects files: by name if it has no slash, and otherwise
	// by their path below the root, with or without the label. A leading ! inverts it.
	Glob string
	// IncludeIgnored asks for what git ignores. So does a root that is ignored, or a
	// glob that spells out such a path from its start.
	IncludeIgnored bool
	// FirstOnly says that one match in each file is enough.
	FirstOnly bool
	// MaxLineBytes, if not zero, cuts a longer line down to the part around its match.
	MaxLineBytes int
	// MaxBytes bounds the results. More is a SearchOverflow.
	MaxBytes int
}

// Found is the outcome of a search.
type Found[T any] struct {
	Items   []T
	Skipped []string // Skipped lists what could not be searched, each with the reason.
	Ignored bool     // Something was left out because git ignores it.
}

// Match is a line of a file.
type Match struct {
	Path       string `json:"path"`
	LineNumber int    `json:"lineNumber"`
	Line       string `json:"line"`
	End        int    `json:"-"` // End is about where in a long line the first match ends.
}

// Excerpt cuts a line that is longer than limit down to the part around its match.
func (m Match) Excerpt(limit int) Match {
	const before, after = "(line truncated) ...", "... (line truncated)"
	if len(m.Line) <= limit {
		return m
	}
	start := 0
	if m.End > limit {
		start = min(m.End-limit/2, len(m.Line)-limit)
	}
	end := start + limit
	for start < end && !utf8.RuneStart(m.Line[start]) {
		start++
	}
	part := strings.ToValidUTF8(m.Line[start:end], "")
	if end < len(m.Line) {
		part += after
	}
	if start > 0 {
		part, m.End = before+part, m.End-start+len(before)
	}
	m.Line = part
	return m
}
