package fslocal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

const (
	maxGlobBytes = 4096
	// Each pair of braces multiplies the work of matching a glob.
	maxAlternatives = 1024
)

func checkGlob(glob string) error {
	if len(glob) > maxGlobBytes {
		return fs.InvalidPattern.Errorf("invalid glob: it is longer than the limit of %d bytes", maxGlobBytes)
	}
	alternatives := 1
	for group := range strings.SplitSeq(glob, "{") {
		alternatives *= 1 + strings.Count(group, ",")
		if alternatives > maxAlternatives {
			return fs.InvalidPattern.Errorf("invalid glob: its braces allow more than %d alternatives", maxAlternatives)
		}
	}
	if !doublestar.ValidatePattern(glob) {
		return fs.InvalidPattern.Errorf("invalid glob %q: a bracket or brace is not closed", glob)
	}
	return nil
}

// matchGlob takes a glob that has been checked.
func matchGlob(glob, name string) bool { return doublestar.MatchUnvalidated(glob, name) }

func (f *files) Glob(ctx context.Context, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
	if err := checkGlob(query.Glob); err != nil {
		return fs.Found[string]{}, err
	}
	if f.isFile(ctx, query.Root) && policy.CanRead(query.Root.Key) {
		return fs.Found[string]{Items: []string{query.Label}}, nil
	}
	type dated struct {
		path     string
		modified int64
	}
	s := f.newSearch(policy, query)
	date := func(_ context.Context, e entry) ([]dated, error) {
		stat, err := e.parent.handle.stat(e.name)
		if err != nil {
			return nil, err
		}
		path := s.label(e.path)
		return []dated{{path, stat.Mtim.Nano()}}, s.charge(len(path))
	}
	found, err := walkTree(ctx, s, func() visitor[dated] { return date })
	slices.SortFunc(found.Items, func(a, b dated) int {
		return cmp.Or(cmp.Compare(a.modified, b.modified), strings.Compare(a.path, b.path))
	})
	paths := make([]string, len(found.Items))
	for i, file := range found.Items {
		paths[i] = file.path
	}
	return fs.Found[string]{Items: paths, Skipped: found.Skipped, Ignored: found.Ignored}, err
}
