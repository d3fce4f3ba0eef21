package fslocal

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/linematch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	chunkBytes   = 128 << 10
	maxLineBytes = 16 << 20
)

var (
	errBinary   = errors.New("it is a binary file")
	errLongLine = errors.New("it has a line of more than 16 MiB, and was searched only up to there")
)

func (f *files) Grep(ctx context.Context, policy sandbox.Policy, query fs.Query,
	expression string) (found fs.Found[fs.Match], err error) {
	pattern, err := linematch.Compile(expression)
	if err != nil {
		return found, fs.InvalidPattern.Errorf("invalid pattern: %s", text.Clip(err.Error(), 500))
	}
	if err := query.CheckGlob(); err != nil {
		return found, err
	}
	s := f.newSearch(policy, query)
	newScanner := func() *scanner { return &scanner{s, pattern.Matcher(ctx), make([]byte, chunkBytes)} }
	if !f.isFile(ctx, query.Root) {
		found, err = walkTree(ctx, s, func() visitor[fs.Match] { return newScanner().visit })
		slices.SortFunc(found.Items, func(a, b fs.Match) int {
			return cmp.Or(strings.Compare(a.Path, b.Path), a.LineNumber-b.LineNumber)
		})
		return found, err
	}
	file, _, err := f.Open(ctx, policy, query.Root)
	if err != nil {
		return found, err
	}
	defer file.Close()
	found.Items, err = newScanner().scan(ctx, file, query.Root.Key)
	if errors.Is(err, errLongLine) {
		found.Skipped, err = []string{query.Label + ": " + err.Error()}, nil
	}
	return found, err
}

// scanner searches one file after another.
type scanner struct {
	*search
	matcher *linematch.Matcher
	buffer  []byte
}

func (s *scanner) visit(ctx context.Context, e entry) ([]fs.Match, error) {
	file, stat, err := s.openListed(e.parent.handle, e.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if stat.Size == 0 { // The size may be unknown, as in /proc.
		return s.scan(ctx, file, e.path)
	}
	return s.scan(ctx, io.LimitReader(file, stat.Size), e.path) // The limit saves a read at the end.
}

// scan searches a file in chunks of whole lines. A file that the caller named is
// searched even if it is binary.
func (s *scanner) scan(ctx context.Context, file io.Reader, path string) (matches []fs.Match, err error) {
	chunks := bufio.NewScanner(&decoder{file: file})
	chunks.Buffer(s.buffer, maxLineBytes+len("\n"))
	chunks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if path != s.Root.Key && bytes.IndexByte(data, 0) >= 0 {
			return 0, nil, errBinary
		}
		return wholeLines(data, atEOF)
	})
	number, label := 1, ""
	for ctx.Err() == nil && chunks.Scan() {
		chunk, counted := chunks.Bytes(), 0
		if s.FirstOnly && len(matches) > 0 {
			continue // The rest may yet show that the file is binary.
		}
		if number == 1 {
			chunk = bytes.TrimPrefix(chunk, []byte("\uFEFF"))
		}
		for start, line := range s.matcher.Lines(chunk) {
			if label == "" {
				label = s.label(path)
			}
			number, counted = number+bytes.Count(chunk[counted:start], []byte("\n")), start
			match := s.match(chunk[start:], line)
			match.Path, match.LineNumber = label, number
			if err := s.charge(len(label) + len(match.Line)); err != nil {
				return nil, err
			}
			matches = append(matches, match)
			if s.FirstOnly {
				break
			}
		}
		number += bytes.Count(chunk[counted:], []byte("\n"))
	}
	switch err := chunks.Err(); {
	case errors.Is(err, errBinary):
		return nil, err
	case errors.Is(err, bufio.ErrTooLong):
		return matches, errLongLine
	case err != nil:
		return matches, err
	default:
		return matches, context.Cause(ctx)
	}
}

// match describes the line that a text begins with.
func (s *scanner) match(text, line []byte) fs.Match {
	const shortLine = 200
	m := fs.Match{Line: strings.ToValidUTF8(string(line), "\uFFFD")}
	if len(line) > shortLine {
		end := min(s.matcher.End(text), len(line))
		m.End = min(len(bytes.ToValidUTF8(line[:end], []byte("\uFFFD"))), len(m.Line))
	}
	if s.MaxLineBytes > 0 {
		return m.Excerpt(s.MaxLineBytes)
	}
	return m
}

// wholeLines is a [bufio.SplitFunc] that takes all the lines there are, each with a line feed.
func wholeLines(data []byte, atEOF bool) (advance int, lines []byte, err error) {
	switch end := linematch.LastLine(data); {
	case end > 0:
		return end, data[:end], nil
	case atEOF && len(data) > 0:
		return len(data), append(data, '\n'), nil
	}
	return 0, nil, nil
}

// decoder reads a file as it is, or as UTF-8 if it begins with the byte order mark of UTF-16.
type decoder struct {
	file  io.Reader
	begun bool
}

func (d *decoder) Read(p []byte) (int, error) {
	n, err := d.file.Read(p)
	if d.begun {
		return n, err
	}
	d.begun = true
	if start := p[:n]; bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff")) {
		whole := io.MultiReader(bytes.NewReader(bytes.Clone(start)), d.file)
		d.file = transform.NewReader(whole, unicode.BOMOverride(transform.Nop))
		return d.file.Read(p)
	}
	return n, err
}
