package fslocal

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/gitignore"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// lister is what the goroutines of a scan share.
type lister struct {
	fs.Scan
	search  *search
	stop    context.CancelCauseFunc
	spare   chan struct{} // It holds a token for each goroutine beyond the first.
	workers sync.WaitGroup

	mu      sync.Mutex
	batches [][]fs.Item
	count   int
	leftOut []string
}

func (f *files) Scan(ctx context.Context, policy sandbox.Policy, scan fs.Scan) (fs.Tree, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	search := f.newSearch(policy, fs.Query{Root: fs.Target{Key: scan.Root, Path: scan.Root}})
	root, err := search.openDir(search.Root)
	if err != nil {
		return fs.Tree{}, err
	}
	s := &lister{Scan: scan, search: search, stop: stop, spare: make(chan struct{}, runtime.GOMAXPROCS(0))}
	s.visit(ctx, root, func([]os.DirEntry) *gitignore.Scope { return search.ignoresAt(ctx, scan.Root) })
	s.workers.Wait()
	return fs.Tree{Items: slices.Concat(s.batches...), LeftOut: s.leftOut}, context.Cause(ctx)
}

// visit takes over an open directory.
func (s *lister) visit(ctx context.Context, file *os.File, ignores func([]os.DirEntry) *gitignore.Scope) {
	defer file.Close()
	listed, err := file.ReadDir(-1)
	if err != nil {
		s.leaveOut(file.Name())
		return
	}
	dir := &directory{handle: handle(file.Fd()), ignores: ignores(listed)}
	prefix, items := withSlash(file.Name()), make([]fs.Item, 0, len(listed))
	for _, named := range listed {
		e := entry{parent: dir, name: named.Name(), path: prefix + named.Name(), isDir: named.IsDir()}
		if ctx.Err() != nil {
			return
		}
		if !s.wants(e) {
			s.leaveOut(e.path)
			continue
		}
		item, err := describe(dir.handle, e.name, e.path)
		if err != nil || item.Kind == fs.Special {
			s.leaveOut(e.path)
		} else if item.Kind != fs.Absent {
			items = append(items, item)
		}
		if item.Kind == fs.Directory {
			s.enter(ctx, e)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, items)
	if s.count += len(listed); s.count > s.MaxItems {
		s.stop(fs.TooLarge.Errorf("it has more than %d files", s.MaxItems))
	}
}

func (s *lister) wants(e entry) bool {
	if !s.search.Wants(e.name, e.isDir) || e.isDir && s.Skips(e.path) {
		return false
	}
	if !s.search.policy.CanRead(e.path) {
		return false
	}
	return !e.parent.ignores.Ignores(e.name, e.isDir) || !e.isDir && s.Includes != nil && s.Includes(e.name)
}

func (s *lister) enter(ctx context.Context, e entry) {
	file, err := e.parent.handle.list(e.name, e.path)
	if err != nil {
		s.leaveOut(e.path)
		return
	}
	ignores := func(listed []os.DirEntry) *gitignore.Scope { return s.search.ignoresIn(e, listed) }
	select {
	case s.spare <- struct{}{}:
		s.workers.Go(func() {
			s.visit(ctx, file, ignores)
			<-s.spare
		})
	default:
		s.visit(ctx, file, ignores)
	}
}

func (s *lister) leaveOut(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leftOut = append(s.leftOut, path)
}

// describe returns what a directory has under a name.
func describe(dir handle, name, path string) (fs.Item, error) {
	item := fs.Item{Path: path}
	stat, err := dir.stat(name)
	if errors.Is(err, unix.ENOENT) {
		return item, nil
	} else if err != nil {
		return item, err
	}
	permissions := uint32(stat.Mode) & 0o777 //nolint:unconvert // It is narrower on macOS.
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		item.Kind, item.Permissions = fs.File, permissions
		item.Size, item.Inode = stat.Size, inodeOf(&stat).number
		item.Modified, item.Changed = stat.Mtim.Nano(), stat.Ctim.Nano()
	case unix.S_IFDIR:
		item.Kind, item.Permissions = fs.Directory, permissions
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(int(dir), name, target)
		if err != nil {
			return item, err
		}
		item.Kind, item.Target, item.Changed = fs.Link, string(target[:n]), stat.Ctim.Nano()
	default:
		item.Kind = fs.Special
	}
	return item, nil
}
