package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/ctxsvc/fs/local/linematch"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	chunkBytes   = 128 << 10
	maxLineBytes = 16 << 20
	// Each pair of braces multiplies the work of matching a glob.
	maxAlternatives = 1024
)

var (
	errBinary   = errors.New("it is a binary file")
	errLongLine = errors.New("it has a line of more than 16 MiB, and was searched only up to there")
)

func checkGlob(glob string) error {
	alternatives := 1
	for group := range strings.SplitSeq(glob, "{") {
		if alternatives *= 1 + strings.Count(group, ","); alternatives > maxAlternatives {
			return fs.InvalidPattern.Errorf("invalid glob: its braces allow more than %d alternatives", maxAlternatives)
		}
	}
	if !doublestar.ValidatePattern(glob) {
		return fs.InvalidPattern.Errorf("invalid glob %q: a bracket or brace is not closed", glob)
	}
	return nil
}

func (f *files) Glob(ctx context.Context, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
	if err := checkGlob(query.Glob); err != nil {
		return fs.Found[string]{}, err
	}
	if info, err := f.Stat(query.Root.Key); err == nil && !info.IsDir && policy.CanRead(query.Root.Key) {
		return fs.Found[string]{Items: []string{query.Label}}, nil
	}
	type dated struct {
		path     string
		modified int64
	}
	w := &walk[dated]{reader: newReader(policy), Query: query}
	w.newVisitor = func() func(context.Context, entry) ([]dated, error) {
		return func(_ context.Context, e entry) ([]dated, error) {
			stat, err := e.parent.handle.stat(e.name)
			if err != nil {
				return nil, err
			}
			path := w.label(e.path)
			return []dated{{path, stat.Mtim.Nano()}}, w.charge(len(path))
		}
	}
	found, err := w.run(ctx)
	slices.SortFunc(found.Items, func(a, b dated) int {
		return cmp.Or(cmp.Compare(a.modified, b.modified), strings.Compare(a.path, b.path))
	})
	paths := make([]string, len(found.Items))
	for i, file := range found.Items {
		paths[i] = file.path
	}
	return fs.Found[string]{Items: paths, Skipped: found.Skipped}, err
}

func (f *files) Grep(ctx context.Context, policy sandbox.Policy, query fs.Query, expression string) (found fs.Found[fs.Match], err error) {
	pattern, err := linematch.Compile(expression)
	if err != nil {
		return found, fs.InvalidPattern.Errorf("invalid pattern: %w", err)
	}
	if err := checkGlob(query.Glob); err != nil {
		return found, err
	}
	w := &walk[fs.Match]{reader: newReader(policy), Query: query, ignoring: true}
	newScanner := func() *scanner { return &scanner{w, pattern.Matcher(), make([]byte, chunkBytes)} }
	if info, err := f.Stat(query.Root.Key); err == nil && !info.IsDir {
		file, _, err := f.Open(policy, query.Root)
		if err != nil {
			return found, err
		}
		defer file.Close()
		if found.Items, err = newScanner().scan(ctx, file, query.Root.Key, -1); errors.Is(err, errLongLine) {
			found.Skipped, err = []string{query.Label + ": " + err.Error()}, nil
		}
		return found, err
	}
	w.newVisitor = func() func(context.Context, entry) ([]fs.Match, error) { return newScanner().visit }
	found, err = w.run(ctx)
	slices.SortFunc(found.Items, func(a, b fs.Match) int { return cmp.Or(strings.Compare(a.Path, b.Path), a.LineNumber-b.LineNumber) })
	return found, err
}

func isUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
}

// scanner searches one file after another.
type scanner struct {
	walk    *walk[fs.Match]
	matcher *linematch.Matcher
	buffer  []byte
}

func (s *scanner) visit(ctx context.Context, e entry) ([]fs.Match, error) {
	file, stat, err := s.walk.openListed(e.parent.handle, e.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return s.scan(ctx, file, e.path, stat.Size)
}

// scan searches a file in chunks of whole lines. Knowing its size saves a read.
// A file that the caller named is searched even if it is binary.
func (s *scanner) scan(ctx context.Context, file io.Reader, path string, size int64) (matches []fs.Match, err error) {
	number, held, label := 1, 0, ""
	for ended := false; !ended && ctx.Err() == nil; {
		if held == len(s.buffer)-1 { // the last byte is spare, for a final line feed
			if held >= maxLineBytes {
				return matches, errLongLine
			}
			s.buffer = append(s.buffer, make([]byte, min(held, maxLineBytes-held))...)
		}
		n, err := file.Read(s.buffer[held:min(len(s.buffer)-1, held+chunkBytes)])
		if size -= int64(n); err != nil && !errors.Is(err, io.EOF) {
			return matches, err
		}
		fresh := s.buffer[held : held+n]
		if number == 1 && held == 0 && isUTF16(fresh) {
			decoded, err := text.Read(io.MultiReader(bytes.NewReader(fresh), file))
			if err != nil {
				return nil, err
			}
			return s.scan(ctx, bytes.NewReader(decoded), path, -1)
		}
		if path != s.walk.Root.Key && bytes.IndexByte(fresh, 0) >= 0 {
			return nil, errBinary
		}
		whole := 0
		if held, ended = held+n, n == 0 || size == 0; ended && held > 0 && s.buffer[held-1] != '\n' {
			s.buffer[held], held, whole = '\n', held+1, held+1
		} else if last := bytes.LastIndexByte(fresh, '\n'); last >= 0 {
			whole = held - n + last + 1
		}
		lines, counted := s.buffer[:whole], 0
		if number == 1 {
			lines = bytes.TrimPrefix(lines, []byte("\uFEFF"))
		}
		for start, line := range s.matcher.Lines(lines) {
			if label == "" {
				label = s.walk.label(path)
			}
			if err := s.walk.charge(len(label) + len(line)); err != nil {
				return nil, err
			}
			number, counted = number+bytes.Count(lines[counted:start], []byte("\n")), start
			matches = append(matches, fs.Match{Path: label, LineNumber: number, Line: strings.ToValidUTF8(string(line), "\uFFFD")})
		}
		if !ended && whole > 0 {
			number, held = number+bytes.Count(lines[counted:], []byte("\n")), copy(s.buffer, s.buffer[whole:held])
		}
	}
	return matches, context.Cause(ctx)
}
