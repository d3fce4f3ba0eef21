package fstool

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// maxEditBytes bounds a file before and after an edit, which holds both in memory.
const maxEditBytes = 64 << 20

func errTooLarge() error {
	return fs.TooLarge.Errorf("edit handles files of less than %d MiB: use a command such as sed", maxEditBytes>>20)
}

func withLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// lineEnd returns the kind that a text has most of.
func lineEnd(content string) string {
	if 2*strings.Count(content, "\r\n") > strings.Count(content, "\n") {
		return "\r\n"
	}
	return "\n"
}

// replace matches as if every line ended with LF. It then changes only what differs
// between the two strings, so each line end that was there stays as it was. New
// ones are of the kind that the file has most of.
func replace(content, old, replacement string, all bool) (string, error) {
	if rest, ok := strings.CutPrefix(old, bom); ok && rest != "" { // Leave the mark out of the match.
		old, replacement = rest, strings.TrimPrefix(replacement, bom)
	}
	plain, old, replacement := withLF(content), withLF(old), withLF(replacement)
	count := strings.Count(plain, old)
	switch {
	case count == 0:
		const missing = "the text to replace was not found: it must match the file exactly, white space included"
		return "", fs.EditNotFound.Errorf("%s%s", missing, nearest(plain, old))
	case count > 1 && !all:
		const ambiguous = "the text to replace occurs %d times: add surrounding lines to single one out"
		return "", fs.AmbiguousEdit.Errorf(ambiguous, count)
	case len(plain)+count*(len(replacement)-len(old)) >= maxEditBytes:
		return "", errTooLarge()
	case len(plain) == len(content):
		return strings.ReplaceAll(content, old, replacement), nil
	}
	edits, end := udiff.Strings(old, replacement), lineEnd(content)
	for i := range edits {
		edits[i].New = strings.ReplaceAll(edits[i].New, "\n", end)
	}
	var out strings.Builder
	out.Grow(len(content))
	source := crlfCursor{rest: content}
	for from := 0; count > 0; count-- {
		at := from + strings.Index(plain[from:], old)
		for _, edit := range edits {
			out.WriteString(source.takeUntil(at + edit.Start))
			out.WriteString(edit.New)
			source.takeUntil(at + edit.End)
		}
		from = at + len(old)
	}
	out.WriteString(source.rest)
	return out.String(), nil
}

// crlfCursor goes through a text by offsets that count CRLF as one byte.
type crlfCursor struct {
	rest   string
	offset int
}

func (c *crlfCursor) takeUntil(offset int) (taken string) {
	n := 0
	for ; c.offset < offset; c.offset++ {
		if strings.HasPrefix(c.rest[n:], "\r\n") {
			n++
		}
		n++
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

// insert puts lines after a line of content, or before the first if that is 0.
func insert(content string, after int, lines string) (string, error) {
	end := lineEnd(content)
	lines = strings.ReplaceAll(withLF(lines), "\n", end)
	last := strings.Count(content, "\n") + 1
	switch {
	case after < 0 || after > last:
		return "", fs.NotFound.Errorf("insert_line must be from 0 to %d, not %d", last, after)
	case after == last:
		return content + end + lines, nil
	}
	rest := strings.TrimPrefix(content, bom)
	for range after {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return content[:len(content)-len(rest)] + lines + end + rest, nil
}
