package worldtest

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// labelled is a file with the path that a search reports for it.
type labelled struct {
	node
	label string
}

// selected returns the files that a search looks at.
func (f *Files) selected(ctx context.Context, policy sandbox.Policy, query fs.Query) (files []labelled, _ error) {
	if err := query.CheckGlob(); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	root, err := f.findReadable(policy, query.Root)
	if err != nil {
		return nil, err
	}
	if !root.isDir {
		return []labelled{{root, query.Label}}, nil
	}
	var walk func(dir string)
	walk = func(dir string) {
		for _, entry := range f.entries(path.Join(query.Root.Key, dir)) {
			below := path.Join(dir, entry.Name)
			key := path.Join(query.Root.Key, below)
			switch {
			case !query.Wants(below, entry.IsDir) || !policy.CanRead(key):
			case entry.IsDir:
				walk(below)
			default:
				files = append(files, labelled{f.nodes[key], path.Join(query.Label, below)})
			}
		}
	}
	walk("")
	return files, ctx.Err()
}

// Glob implements [fs.FS].
func (f *Files) Glob(ctx context.Context, policy sandbox.Policy, query fs.Query) (found fs.Found[string], _ error) {
	files, err := f.selected(ctx, policy, query)
	if err != nil {
		return found, err
	}
	slices.SortFunc(files, func(a, b labelled) int { return a.changed - b.changed })
	var size int64
	for _, file := range files {
		found.Items = append(found.Items, file.label)
		size += int64(len(file.label))
	}
	return found, query.CheckSize(size)
}

// Grep implements [fs.FS], with the syntax of package regexp.
func (f *Files) Grep(ctx context.Context, policy sandbox.Policy, query fs.Query,
	expression string) (found fs.Found[fs.Match], _ error) {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return found, fs.InvalidPattern.Errorf("invalid pattern: %w", err)
	}
	files, err := f.selected(ctx, policy, query)
	if err != nil {
		return found, err
	}
	slices.SortFunc(files, func(a, b labelled) int { return strings.Compare(a.label, b.label) })
	var size int64
	for _, file := range files {
		for _, match := range file.matches(pattern) {
			if query.MaxLineBytes > 0 {
				match = match.Excerpt(query.MaxLineBytes)
			}
			found.Items = append(found.Items, match)
			size += int64(len(match.Path) + len(match.Line))
		}
	}
	return found, query.CheckSize(size)
}

func (l labelled) matches(pattern *regexp.Regexp) (matches []fs.Match) {
	if strings.Contains(l.content, "\x00") {
		return nil
	}
	number := 0
	for line := range strings.Lines(l.content) {
		number++
		line = strings.TrimRight(line, "\r\n")
		if at := pattern.FindStringIndex(line); at != nil {
			matches = append(matches, fs.Match{Path: l.label, LineNumber: number, Line: line, End: at[1]})
		}
	}
	return matches
}
