package worktreelocal

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
)

// repo is the files of a parent, and the repository that keeps their commits.
type repo struct {
	*store
	pool   *pool
	parent sandbox.Policy // This says what a merge may write.
	user   sandbox.Policy // This is that of the user's own workspace, from which git's is derived.

	top            string
	gitDir, common string // These differ in a linked worktree.
	index          string // This lists the tracked files, and is only read.
	head           string // This is a revision.
	original       []string
}

// find returns the repository of a policy's workspace.
func (s *store) find(ctx context.Context, policy sandbox.Policy) (*repo, error) {
	if policy.Invalid != nil {
		return nil, policy.Invalid
	}
	if outer := s.slotAround(policy.Workspace); outer != nil {
		// The branches of a worktree's own children must outlast it, so they go to the user's repository.
		r := *outer.repo
		r.parent, r.top, r.index, r.head, r.original = policy, outer.root, outer.index, outer.Base, []string{outer.root}
		return &r, nil
	}
	top, ok := gitdir.Top(policy.Workspace)
	if !ok {
		const advice = "worktrees need a git repository, and %s is not in one: run git init there, or leave out isolation"
		return nil, worktree.Unavailable.Errorf(advice, policy.Workspace)
	}
	r := &repo{store: s, parent: policy, user: policy, top: top, head: "HEAD"}
	r.gitDir = resolved(cmp.Or(gitdir.Pointer(top+"/.git"), top+"/.git"))
	r.common = resolved(cmp.Or(gitdir.Pointer(r.gitDir+"/commondir"), r.gitDir))
	r.index, r.original = r.gitDir+"/index", []string{top, r.common}
	switch {
	case !exists(r.gitDir + "/HEAD"):
		return nil, worktree.Unavailable.Errorf("%s/.git does not lead to a git repository", top)
	case !policy.CanWrite(r.common):
		const advice = "worktrees need to write the repository %s, which the sandbox forbids: pass it to --add-dir"
		return nil, worktree.Unavailable.Errorf(advice, r.common)
	}
	var err error
	if r.pool, err = s.poolOf(r); err != nil {
		return nil, err
	}
	return r, r.pool.prepare(ctx, r)
}

func (s *store) slotAround(path string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	for root, slot := range s.open {
		if sandbox.Within(path, root) {
			return slot
		}
	}
	return nil
}

// resolved returns a path as it is if it leads nowhere.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// copies reports whether a path may be shown to a child. Credentials and dsh's own files never are,
// even with full access, since they would end up in a commit.
func (r *repo) copies(path string) bool {
	policy := r.parent
	policy.Mode = sandbox.ReadOnly
	return policy.CanRead(path) && (!sandbox.Within(path, r.pool.home) || sandbox.Within(r.top, r.pool.home))
}
