package local

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/fs"
)

// search is one glob or grep: which files it looks at, and how much it has found.
type search struct {
	reader
	fs.Query
	ignoring bool         // pass over hidden and ignored entries
	size     atomic.Int64 // of the results so far
}

func (f *files) isFile(target fs.Target) bool {
	info, err := f.Stat(target.Key)
	return err == nil && !info.IsDir
}

// directory stays open until all of its entries have been visited.
type directory struct {
	file    *os.File
	handle  handle
	ignores *ignores
	pending atomic.Int64
}

func (d *directory) release() {
	if d.pending.Add(-1) == 0 {
		d.file.Close()
	}
}

type entry struct {
	parent     *directory
	name, path string
	isDir      bool
}

// begin returns the entries to visit in the root.
func (s *search) begin(ctx context.Context) ([]entry, error) {
	root, err := s.openDir(s.Root)
	if err != nil {
		return nil, err
	}
	var inherited *ignores
	if s.ignoring {
		inherited = s.ignoresAbove(s.Root.Key)
	}
	entries, err := s.expand(ctx, root, inherited)
	return entries, failure(s.Root.Path, err)
}

// enter returns the entries to visit in a subdirectory.
func (s *search) enter(ctx context.Context, e entry) ([]entry, error) {
	file, err := e.parent.handle.list(e.name, e.path)
	if err != nil {
		return nil, err
	}
	return s.expand(ctx, file, e.parent.ignores)
}

// expand takes over an open directory.
func (s *search) expand(ctx context.Context, file *os.File, inherited *ignores) ([]entry, error) {
	dir := &directory{file: file, handle: handle(file.Fd())}
	dir.pending.Store(1)
	defer dir.release()
	listed, err := file.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	prefix := withSlash(file.Name())
	if s.ignoring {
		dir.ignores = s.ignoresOf(prefix, inherited, func(name string) bool {
			return slices.ContainsFunc(listed, func(e os.DirEntry) bool { return e.Name() == name })
		})
	}
	entries := make([]entry, 0, len(listed))
	for _, item := range listed {
		if ctx.Err() != nil { // matching is slow if the rules are many
			break
		}
		e := entry{parent: dir, name: item.Name(), path: prefix + item.Name(), isDir: item.IsDir()}
		if (e.isDir || item.Type().IsRegular()) && s.wants(e) && s.policy.CanRead(e.path) {
			entries = append(entries, e)
		}
	}
	dir.pending.Add(int64(len(entries)))
	return entries, nil
}

// wants follows ripgrep: what the glob matches is settled by it, even if it is ignored.
func (s *search) wants(e entry) bool {
	switch e.name {
	case ".git", ".svn", ".hg", ".bzr", ".jj", ".sl":
		return false
	}
	if glob, inverted := strings.CutPrefix(s.Glob, "!"); glob != "" {
		if s.matches(glob, e) {
			return !inverted
		} else if !e.isDir {
			return inverted
		}
	}
	return !s.ignoring || !e.parent.ignores.hide(e)
}

func (s *search) matches(glob string, e entry) bool {
	if !strings.Contains(glob, "/") {
		return matchGlob(glob, e.name)
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	return matchGlob(glob, s.below(e.path)) || s.Label != "" && matchGlob(glob, s.label(e.path))
}

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// below returns a file's path from the root.
func (s *search) below(file string) string { return strings.TrimPrefix(file[len(s.Root.Key):], "/") }

// label returns a file's path as it is reported.
func (s *search) label(file string) string { return path.Join(s.Label, s.below(file)) }

// charge counts a result of n bytes against the limit.
func (s *search) charge(n int) error {
	const overhead = 32
	if s.size.Add(int64(n+overhead)) > int64(s.MaxBytes) {
		return fs.SearchOverflow.Errorf("the results exceed %d bytes: narrow the pattern or the path", s.MaxBytes)
	}
	return nil
}
