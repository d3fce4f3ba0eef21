package snapshotlocal

import (
	"context"
	"errors"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

// sightings holds by path, oldest first, the versions that somebody other than the agent may have written.
type sightings map[string][]sighting

type sighting struct {
	State   snapshot.State
	Author  snapshot.Author
	Changed int64
}

func authorOf(item fs.Item, activity snapshot.Activity) snapshot.Author {
	return activity.AuthorOf(item.Path, time.Unix(0, item.Changed).UnixMilli())
}

// isOld reports whether a file is as it was before the recording, though its directory may have been moved.
func isOld(item fs.Item, activity snapshot.Activity) bool {
	return item.Kind == fs.File && time.Unix(0, item.Changed).UnixMilli() < activity.From-snapshot.LagMs
}

// predates reports whether a file with no other name was made before the recording. Unlike
// [isOld], it also holds for one that has itself been moved, which changes its time.
func predates(item fs.Item, activity snapshot.Activity) bool {
	born, names, known := birth(item.Path)
	return item.Kind == fs.File && known && names == 1 && born.UnixMilli() < activity.From-snapshot.LagMs
}

func (s *Store) sightings(id snapshot.ID) sightings {
	seen := sightings{}
	_ = load(s.path(id, openDir, othersFile), &seen) // Most recordings have none.
	return seen
}

// KeepOthers implements [snapshot.Store].
func (s *Store) KeepOthers(
	ctx context.Context, policy sandbox.Policy, id snapshot.ID, path string, activity snapshot.Activity,
) error {
	items, err := s.itemsAt(ctx, forReading(policy), id, path)
	if err != nil {
		return err
	}
	seen, isNew := s.sightings(id), false
	for _, item := range items {
		author, earlier := authorOf(item, activity), seen[item.Path]
		if path != "" && isOld(item, activity) { // It counts only if the workspace had something else there.
			author = snapshot.Either
		}
		if author == snapshot.Agent || len(earlier) > 0 && earlier[len(earlier)-1].Changed == item.Changed {
			continue
		}
		now, err := s.look(policy, item.Path)
		if err != nil {
			continue // What cannot be looked at cannot be restored either.
		}
		state, err := s.keep(id, now)
		if err != nil {
			return err
		}
		seen[item.Path], isNew = append(earlier, sighting{state, author, item.Changed}), true
	}
	if !isNew {
		return nil
	}
	return save(s.path(id, openDir, othersFile), seen)
}

func (s *Store) itemsAt(ctx context.Context, policy sandbox.Policy, id snapshot.ID, path string) ([]fs.Item, error) {
	if path != "" {
		item, _ := s.Files.Describe(policy, path) // The write will say what is wrong with the path.
		return []fs.Item{item}, nil
	}
	if !exists(s.path(id, openDir, indexFile)) {
		return nil, nil
	}
	tree, err := s.scan(ctx, policy)
	if errors.Is(err, snapshot.TooLarge) {
		err = nil
	}
	return tree.Items, err
}

// spareOthers makes each change start from the last version that a person saved.
func (e *ending) spareOthers() error {
	for path, seen := range e.sightings(e.id) {
		change, changed := e.changes[path]
		if !changed { // The agent may have written the old version over the person's.
			now, err := e.look(e.policy, path)
			if err != nil {
				continue
			}
			if err := e.add(now.state(), now); err != nil {
				return err
			}
			change = e.changes[path]
		}
		if change = spare(change, seen); changed || change.Before != change.After {
			e.changes[path] = change
		} else {
			delete(e.changes, path)
		}
	}
	return nil
}

func spare(change snapshot.Change, seen []sighting) snapshot.Change {
	first, endsUnsure := change.Before, change.Unsure
	for _, s := range seen {
		switch {
		case s.State == change.Before:
		case s.Author == snapshot.Either:
			change.Unsure = true
		case s.State == change.After:
			change.Doubtful = true
		default:
			change.Before, change.Unsure = s.State, endsUnsure
		}
	}
	change.Partial = change.Before != first
	return change
}
