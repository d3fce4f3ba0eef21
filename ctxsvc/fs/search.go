package fs

import "github.com/dsh-go/dsh/runtime/fault"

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
	// MaxBytes bounds the results. More is a SearchOverflow.
	MaxBytes int
}

// Found is the outcome of a search.
type Found[T any] struct {
	Items   []T
	Skipped []string // what could not be searched, each with the reason
}

// Match is a line of a file.
type Match struct {
	Path       string `json:"path"`
	LineNumber int    `json:"lineNumber"`
	Line       string `json:"line"`
}
