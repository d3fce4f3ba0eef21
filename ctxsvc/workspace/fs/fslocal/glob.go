package fslocal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

func (f *files) Glob(ctx context.Context, policy sandbox.Policy, query fs.Query) (fs.Found[string], error) {
	if err := query.CheckGlob(); err != nil {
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
