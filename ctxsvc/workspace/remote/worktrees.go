package remote

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	snapshotFiles method[under[none], string]                    = "worktree.snapshot"
	openWorktree  method[under[worktree.Request], worktree.Tree] = "worktree.open"
	closeWorktree method[under[worktree.Tree], worktree.Work]    = "worktree.close"
	mergeWork     method[under[worktree.Work], worktree.Outcome] = "worktree.merge"
	discardWork   method[under[worktree.Work], none]             = "worktree.discard"
)

type worktrees struct{ machine *machine }

func carryWorktrees() carried {
	return carried{
		name:  "worktrees",
		has:   func(w world.World) bool { return w.Worktrees != nil },
		proxy: func(m *machine, w *world.World) { w.Worktrees = worktrees{m} },
		serve: serveWorktrees,
	}
}

func (w worktrees) Snapshot(ctx context.Context, policy sandbox.Policy) (string, error) {
	return callUnder(ctx, w.machine, snapshotFiles, policy, false)
}

func (w worktrees) Open(ctx context.Context, policy sandbox.Policy, request worktree.Request) (worktree.Tree, error) {
	return callUnder(ctx, w.machine, openWorktree, policy, request)
}

func (w worktrees) Close(ctx context.Context, policy sandbox.Policy, tree worktree.Tree) (worktree.Work, error) {
	return callUnder(ctx, w.machine, closeWorktree, policy, tree)
}

// Merge asks again if the answer is lost. That is safe, and otherwise merged work could pass for a conflict.
func (w worktrees) Merge(ctx context.Context, policy sandbox.Policy, work worktree.Work) (worktree.Outcome, error) {
	outcome, lost := callUnder(ctx, w.machine, mergeWork, policy, work)
	if !errors.Is(lost, Lost) {
		return outcome, lost
	}
	outcome, err := callUnder(ctx, w.machine, mergeWork, policy, work)
	if errors.Is(err, Unreachable) { // That would say that nothing was sent.
		err = lost
	}
	return outcome, err
}

func (w worktrees) Discard(ctx context.Context, policy sandbox.Policy, work worktree.Work) error {
	_, err := callUnder(ctx, w.machine, discardWork, policy, work)
	return err
}

func serveWorktrees(s *server) {
	serveUnder(s, snapshotFiles, func(r *request, policy sandbox.Policy, _ none) (string, error) {
		return r.Worktrees.Snapshot(r, policy)
	})
	serveUnder(s, openWorktree, func(r *request, policy sandbox.Policy, request worktree.Request) (worktree.Tree, error) {
		tree, err := r.Worktrees.Open(r, policy, request)
		tree.Holder = s.agents.run
		return tree, err
	})
	serveUnder(s, closeWorktree, func(r *request, policy sandbox.Policy, tree worktree.Tree) (worktree.Work, error) {
		if err := s.agents.checkHeld(tree.Copy); err != nil {
			return worktree.Work{}, err
		}
		return r.Worktrees.Close(r, policy, tree)
	})
	serveUnder(s, mergeWork, func(r *request, policy sandbox.Policy, work worktree.Work) (worktree.Outcome, error) {
		return r.Worktrees.Merge(r, policy, work)
	})
	serveUnder(s, discardWork, func(r *request, policy sandbox.Policy, work worktree.Work) (none, error) {
		return false, r.Worktrees.Discard(r, policy, work)
	})
}
