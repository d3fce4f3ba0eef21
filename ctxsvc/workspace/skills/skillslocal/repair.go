package skillslocal

import (
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// entry is a top-level key of front matter, with all the lines up to the next.
type entry struct{ key, lines string }

// repair rewrites front matter that only looks like YAML, as in `description: Use
// when: a tag is pushed`. A value that cannot be decoded becomes text, and of two
// entries with one key the later counts. Every entry stays on its line.
func repair(header string) string {
	entries := splitEntries(header)
	if len(entries) > maxValues {
		return header
	}
	last := map[string]int{}
	for i, e := range entries {
		last[e.key] = i
	}
	var repaired strings.Builder
	for i, e := range entries {
		lineEnds := strings.Repeat("\n", strings.Count(e.lines, "\n"))
		if e.key == "" || last[e.key] != i {
			repaired.WriteString(lineEnds)
		} else if _, err := decode(e.lines); err == nil {
			repaired.WriteString(e.lines)
		} else {
			repaired.WriteString(e.key + ": " + string(jsonx.Must(e.text())) + lineEnds)
		}
	}
	return repaired.String()
}

// splitEntries takes off the indentation of the first key. What comes before that has no key.
func splitEntries(header string) []entry {
	var entries []entry
	var key, indent string
	var lines strings.Builder
	for line := range strings.Lines(header) {
		if key == "" {
			indent = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
		}
		line = strings.TrimPrefix(line, indent)
		if next := keyOf(line); next != "" {
			entries = append(entries, entry{key, lines.String()})
			key = next
			lines.Reset()
		}
		lines.WriteString(line)
	}
	return append(entries, entry{key, lines.String()})
}

// keyOf returns the key that a line starts with, if any.
func keyOf(line string) string {
	key, _, found := strings.Cut(line, ":")
	key = strings.Trim(strings.TrimRight(key, " "), `"'`)
	if !found || strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return ""
	}
	return key
}

// text is the entry's value on one line, without the marks of a block scalar or a quotation.
func (e entry) text() string {
	_, value, _ := strings.Cut(e.lines, ":")
	words := strings.Fields(value)
	if len(words) > 0 && strings.Trim(words[0], "|>+-") == "" {
		words = words[1:]
	}
	value = strings.Join(words, " ")
	if last := len(value) - 1; last > 0 && value[0] == value[last] && strings.ContainsAny(value[:1], `"'`) {
		return value[1:last]
	}
	return value
}
