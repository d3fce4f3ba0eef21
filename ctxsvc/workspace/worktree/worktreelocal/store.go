// Package worktreelocal makes worktrees of this machine's repositories.
//
// A worktree is a directory in a pool, with a repository of its own that borrows the objects of the
// user's. That repository is only for the child: dsh reads and writes the directory through the
// user's repository and an index of its own, so git never obeys what a child configures.
package worktreelocal

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type config struct {
	Dependencies []string `json:"dependencies,omitzero" doc:"names of ignored directories that are copied into a worktree whatever their size"`
	MaxIgnoredMb int      `json:"maxIgnoredMb,omitzero" min:"0" doc:"any other ignored file or directory is copied if it is no larger"`
}

type store struct {
	config
	c         *cordis.Context
	info      *launch.Info
	files     fs.Trees
	processes subprocess.Service

	mu    sync.Mutex
	pools map[string]*pool // by the git directory that they serve
	open  map[string]*slot // by root
}

// Plugin provides [worktree.Key] while the profile's files are this machine's.
func Plugin() plugin.Definition {
	defaults := config{
		Dependencies: []string{"node_modules", ".venv", "venv", "vendor", "deps", "Pods", ".yarn"},
		MaxIgnoredMb: 64,
	}
	return plugin.Define("worktree-local", defaults, func(c *cordis.Context, config config) error {
		// This is mounted apart, so that a profile without files or commands still starts.
		provide := func(c *cordis.Context) error { return provideStore(c, config) }
		_, err := c.Mount(cordis.Plugin{Inject: cordis.Names(fs.Key, subprocess.Key, launch.Key), Apply: provide})
		return err
	})
}

func provideStore(c *cordis.Context, config config) error {
	files, ok := fs.Key.Use(c).(fs.Trees)
	if !ok {
		return nil
	}
	s := &store{
		config: config, c: c, info: launch.Key.Use(c), files: files, processes: subprocess.Key.Use(c),
		pools: map[string]*pool{}, open: map[string]*slot{},
	}
	return errors.Join(c.Defer("worktrees", s.unload), worktree.Key.Provide(c, s))
}

func (s *store) unload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pools {
		p.close()
	}
	return nil
}

func (s *store) Snapshot(ctx context.Context, policy sandbox.Policy) (string, error) {
	r, err := s.find(ctx, policy)
	if err != nil {
		return "", err
	}
	start, err := r.startingPoint(ctx)
	return start.commit, err
}

func (s *store) Open(ctx context.Context, policy sandbox.Policy, request worktree.Request) (worktree.Tree, error) {
	r, err := s.find(ctx, policy)
	if err != nil {
		return worktree.Tree{}, err
	}
	start, err := r.startingPoint(ctx)
	if err != nil {
		return worktree.Tree{}, err
	}
	if request.Base == "" {
		request.Base = start.commit
	} else if err := checkCommits(request.Base); err != nil {
		return worktree.Tree{}, err
	}
	slot, err := r.pool.take(ctx, r)
	if err != nil {
		return worktree.Tree{}, err
	}
	tree, err := slot.fill(ctx, r, request, start.ignored)
	if err != nil {
		r.pool.giveBack(slot, spoiled)
		return worktree.Tree{}, fmt.Errorf("cannot make a worktree of %s: %w", r.top, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[tree.Root] = slot
	return tree, nil
}

func (s *store) Close(ctx context.Context, _ sandbox.Policy, tree worktree.Tree) (worktree.Work, error) {
	s.mu.Lock()
	slot := s.open[tree.Root]
	delete(s.open, tree.Root)
	s.mu.Unlock()
	if slot == nil {
		return worktree.Work{}, fmt.Errorf("%s is not an open worktree", tree.Root)
	}
	work, state, err := slot.commit(ctx, func(commit string) string { return branchName(slot.Label, commit) })
	slot.pool.giveBack(slot, state)
	if err != nil {
		return work, fmt.Errorf("cannot commit the work, which stays in %s: %w", tree.Root, err)
	}
	return work, nil
}

func (s *store) Merge(ctx context.Context, policy sandbox.Policy, work worktree.Work) (worktree.Outcome, error) {
	if work.Commit == "" {
		return worktree.Outcome{}, nil
	}
	if work.ID == "" {
		return worktree.Outcome{}, errors.New("work needs an id to be merged")
	}
	if err := checkCommits(work.Base, work.Commit); err != nil {
		return worktree.Outcome{}, err
	}
	r, err := s.find(ctx, policy)
	if err != nil {
		return worktree.Outcome{}, err
	}
	outcome, err := r.mergeOnce(ctx, work)
	if err != nil || len(outcome.Conflicts) > 0 {
		return outcome, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(r.deleteBranch(ctx, work.Branch, work.Commit), r.deleteAttempts(ctx, work.ID)); err != nil {
		s.c.Logger().Warn("the branch of merged work was not deleted", "branch", work.Branch, "error", err)
	}
	return outcome, nil
}

func (s *store) Discard(ctx context.Context, policy sandbox.Policy, work worktree.Work) error {
	r, err := s.find(ctx, policy)
	if err != nil {
		return err
	}
	return r.deleteBranch(ctx, work.Branch, work.Commit)
}

// tag stands for a path or an id in a name.
func tag(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:24] }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// removeAll also removes directories that were made read-only, as Go's module cache is.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry os.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // The second attempt reports what is left.
		}
		return nil
	})
	return os.RemoveAll(path)
}
