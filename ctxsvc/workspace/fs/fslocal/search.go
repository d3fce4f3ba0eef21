package fslocal

import (
	"context"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/gitignore"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// search is one glob or grep: which files it looks at, and how much it has found.
type search struct {
	reader
	fs.Query
	files   *files
	size    atomic.Int64 // It counts the bytes of the results so far.
	ignored atomic.Bool  // Something has been left out for git's sake.
}

func (f *files) newSearch(policy sandbox.Policy, query fs.Query) *search {
	return &search{reader: newReader(policy), Query: query, files: f}
}

func (f *files) isFile(ctx context.Context, target fs.Target) bool {
	info, err := f.Stat(ctx, target.Key)
	return err == nil && !info.IsDir
}

// directory stays open until all of its entries have been visited.
type directory struct {
	file    *os.File
	handle  handle
	ignores *gitignore.Scope // It is nil if ignored files are wanted.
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
	ignores := func([]os.DirEntry) *gitignore.Scope { return s.ignoresAt(ctx, s.Root.Key) }
	entries, err := s.expand(ctx, root, ignores)
	return entries, failure(s.Root.Path, err)
}

// enter returns the entries to visit in a subdirectory.
func (s *search) enter(ctx context.Context, e entry) ([]entry, error) {
	file, err := e.parent.handle.list(e.name, e.path)
	if err != nil {
		return nil, err
	}
	return s.expand(ctx, file, func(listed []os.DirEntry) *gitignore.Scope { return s.ignoresIn(e, listed) })
}

// expand takes over an open directory.
func (s *search) expand(ctx context.Context, file *os.File,
	ignores func([]os.DirEntry) *gitignore.Scope) ([]entry, error) {
	dir := &directory{file: file, handle: handle(file.Fd())}
	dir.pending.Store(1)
	defer dir.release()
	listed, err := file.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	prefix := withSlash(file.Name())
	if !s.IncludeIgnored {
		dir.ignores = ignores(listed)
	}
	entries := make([]entry, 0, len(listed))
	for _, item := range listed {
		if ctx.Err() != nil { // Matching is slow if the rules are many.
			break
		}
		e := entry{parent: dir, name: item.Name(), path: prefix + item.Name(), isDir: item.IsDir()}
		wanted := (e.isDir || item.Type().IsRegular()) && s.Wants(s.below(e.path), e.isDir)
		if wanted && s.policy.CanRead(e.path) && !s.leavesOut(e) {
			entries = append(entries, e)
		}
	}
	dir.pending.Add(int64(len(entries)))
	return entries, nil
}

func (s *search) leavesOut(e entry) bool {
	if s.IncludeIgnored || !e.parent.ignores.Ignores(e.name, e.isDir) || s.spellsOut(e) {
		return false
	}
	s.ignored.Store(true)
	return true
}

func (s *search) spellsOut(e entry) bool { return s.SpellsOut(s.below(e.path)) }

func withSlash(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// below returns a file's path from the root.
func (s *search) below(file string) string { return strings.TrimPrefix(file[len(s.Root.Key):], "/") }

// label returns a file's path as it is reported.
func (s *search) label(file string) string { return path.Join(s.Label, s.below(file)) }

// charge counts a result of n bytes against the limit.
func (s *search) charge(n int) error {
	const overhead = 32
	return s.CheckSize(s.size.Add(int64(n + overhead)))
}
