package subagent

import (
	"context"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
)

const maxListedFiles = 1000

// ChangesOf describes work that has a status, unless it changed nothing.
func ChangesOf(work worktree.Work, status string) wire.Changes {
	if work.Commit == "" {
		status = wire.ChangesNone
	}
	return wire.Changes{Status: status, Branch: work.Branch, Files: listed(work.Files), FileCount: len(work.Files)}
}

func listed(paths []string) []string {
	return append([]string{}, paths[:min(len(paths), maxListedFiles)]...)
}

// Merge merges a child's work into its parent's files, once however often it is called, and where a
// person can undo it. Work that is not merged, for whatever reason, is a conflict and stays on its branch.
func (s *Service) Merge(ctx context.Context, parent *agent.Agent, work worktree.Work) wire.Changes {
	changes := ChangesOf(work, wire.ChangesMerged)
	if work.Commit == "" {
		return changes
	}
	var outcome worktree.Outcome
	store, policy, err := s.worktrees(parent)
	if err == nil {
		merge := func() { outcome, err = store.Merge(ctx, policy, work) }
		if history, ok := snapshot.HistoryKey.Get(s.c); ok {
			history.Record(ctx, parent, merge)
		} else {
			merge()
		}
	}
	switch {
	case err != nil:
		changes.Status, changes.Reason = wire.ChangesConflict, err.Error()
	case len(outcome.Conflicts) > 0:
		changes.Status, changes.Conflicts = wire.ChangesConflict, listed(outcome.Conflicts)
		changes.Reason = outcome.Reason + ": " + someOf(outcome.Conflicts)
	}
	return changes
}

// Discard deletes the branch of a child's work.
func (s *Service) Discard(ctx context.Context, parent *agent.Agent, work worktree.Work) error {
	if work.Branch == "" {
		return nil
	}
	store, policy, err := s.worktrees(parent)
	if err != nil {
		return err
	}
	return store.Discard(ctx, policy, work)
}

// Summary says what has become of changes, to a person or a model.
func Summary(changes wire.Changes) string {
	files := someOf(changes.Files)
	if changes.FileCount > len(changes.Files) {
		files = fmt.Sprintf("%d files", changes.FileCount)
	}
	switch changes.Status {
	case wire.ChangesMerged:
		return "merged " + files
	case wire.ChangesConflict:
		return fmt.Sprintf("not merged, and kept on the branch %s, because %s", changes.Branch, changes.Reason)
	case wire.ChangesHeld:
		return fmt.Sprintf("held on the branch %s: %s", changes.Branch, files)
	case wire.ChangesKept:
		return fmt.Sprintf("unfinished work is on the branch %s: %s", changes.Branch, files)
	case wire.ChangesDiscarded:
		return "discarded the branch " + changes.Branch
	}
	return "changed no files"
}
