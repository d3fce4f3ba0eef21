// Package worktree defines private copies of a workspace, and how the work done in one comes back.
//
// A [Store] belongs to a world. Each method is one round trip of plain data. Its policy is that of
// the parent: the agent whose workspace is copied, and into whose files work is merged.
package worktree

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the store of the profile's own world.
const Key cordis.Key[Store] = "worktrees"

// The codes of worktrees.
const (
	Unavailable fault.Code = "WORKTREE_UNAVAILABLE" // The workspace cannot have any.
	Conflict    fault.Code = "MERGE_CONFLICT"       // Work was not merged, and is still on its branch.
)

// Store makes worktrees, and merges commits into a workspace. It never changes the user's index or
// current branch, and is safe for concurrent use.
type Store interface {
	// Snapshot commits the parent's files as they are, on top of HEAD and on no branch.
	Snapshot(ctx context.Context, policy sandbox.Policy) (commit string, err error)
	// Open returns a worktree, which the caller must close.
	Open(ctx context.Context, policy sandbox.Policy, request Request) (Tree, error)
	// Close commits what has changed in a worktree to a new branch, and gives the worktree up.
	Close(ctx context.Context, policy sandbox.Policy, tree Tree) (Work, error)
	// Merge merges work into the parent's files, whole or not at all, and then deletes its branch
	// and those of earlier attempts with its id. Work whose id has been merged before is not merged
	// again, and has the same outcome.
	Merge(ctx context.Context, policy sandbox.Policy, work Work) (Outcome, error)
	// Discard deletes the branch of some work, unless it has moved since.
	Discard(ctx context.Context, policy sandbox.Policy, work Work) error
}

// Request asks for a worktree.
type Request struct {
	// ID is that of the work. What a killed dsh left of the same id is dropped.
	ID string `json:"id"`
	// Label says what the work is. Its branch is named after it.
	Label string `json:"label,omitzero"`
	// Base is the commit to start from. It is a new snapshot by default.
	Base string `json:"base,omitzero"`
}

// Tree is an open worktree.
type Tree struct {
	sandbox.Copy
	// Omitted lists the ignored paths that were too large to copy.
	Omitted []string `json:"omitted,omitzero"`
}

// Work is the changes from one commit to a descendant, both in the parent's repository.
type Work struct {
	ID     string   `json:"id"`
	Base   string   `json:"base"`
	Commit string   `json:"commit,omitzero"` // It is empty if nothing changed.
	Branch string   `json:"branch,omitzero"` // It holds Commit.
	Files  []string `json:"files,omitzero"`  // the paths that differ, from the top of the repository
}

// Outcome is what came of a merge.
type Outcome struct {
	// Conflicts lists the paths that kept the work from being merged. It is empty if it was merged.
	Conflicts []string `json:"conflicts,omitzero"`
	// Reason says what is wrong with them.
	Reason string `json:"reason,omitzero"`
}
