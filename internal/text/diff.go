package text

import "strings"

// CountChanges returns how many lines the unified diff of one file adds and removes.
func CountChanges(unified string) (added, removed int) {
	_, hunks, _ := strings.Cut(unified, "\n@@ ") // The header's lines also begin with + and -.
	return strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
}
