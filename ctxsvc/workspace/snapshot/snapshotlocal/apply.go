package snapshotlocal

import (
	"errors"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

// Apply implements [snapshot.Store]. The changes are in order of path, so going backwards empties
// a directory before it is removed, and going forwards makes one before it is filled.
func (s *Store) Apply(policy sandbox.Policy, id snapshot.ID, changes []snapshot.Change) []snapshot.Outcome {
	outcomes := make([]snapshot.Outcome, len(changes))
	for i, change := range slices.Backward(changes) {
		if change.After.Kind == fs.Absent {
			outcomes[i] = s.apply(policy, id, change)
		}
	}
	for i, change := range changes {
		if change.After.Kind != fs.Absent {
			outcomes[i] = s.apply(policy, id, change)
		}
	}
	return outcomes
}

func (s *Store) apply(policy sandbox.Policy, id snapshot.ID, change snapshot.Change) snapshot.Outcome {
	from, to := change.Before, change.After
	isUnknown := func(state snapshot.State) bool {
		return state.Kind == fs.Special || state.Kind == fs.File && state.Hash == ""
	}
	if isUnknown(from) || isUnknown(to) {
		return snapshot.NotKept
	}
	now, err := s.look(policy, change.Path)
	if err != nil {
		return outcomeOf(err)
	}
	if state := now.state(); state == to {
		return snapshot.Needless
	} else if state != from || change.Doubtful {
		return snapshot.Edited
	}
	var content []byte
	if to.Kind == fs.File {
		if content, err = s.Content(id, to); err != nil {
			return snapshot.NotKept
		}
	}
	err = s.Files.Put(policy, now.Item, fs.Item{Kind: to.Kind, Permissions: to.Permissions, Target: to.Target}, content)
	return outcomeOf(err)
}

func outcomeOf(err error) snapshot.Outcome {
	switch {
	case err == nil:
		return snapshot.Applied
	case errors.Is(err, fs.SandboxDenied):
		return snapshot.Forbidden
	case errors.Is(err, fs.StaleVersion), errors.Is(err, fs.NotDirectory):
		return snapshot.Edited
	}
	return snapshot.Failed
}
