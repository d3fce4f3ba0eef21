package worktreelocal

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// writeWork stores the child's files as a tree. It also reports what differs from the base,
// and whether there were new repositories among the files.
func (s *slot) writeWork(ctx context.Context) (tree string, changes []change, nested bool, err error) {
	var filled time.Time
	if index, err := os.Stat(s.index); err == nil {
		filled = index.ModTime()
	}
	g := s.git()
	if tree, nested, err = g.writeTree(ctx, s.forced(ctx)...); err != nil {
		return "", nil, nested, err
	}
	if changes, err = g.compare(ctx, s.Base, tree); err != nil {
		return "", nil, nested, err
	}
	destinations, err := s.likelyDestinations(ctx, changes, filled)
	if len(destinations) == 0 {
		return tree, changes, nested, err
	}
	if tree, err = s.addMoved(ctx, destinations); err == nil {
		changes, err = g.compare(ctx, s.Base, tree)
	}
	return tree, changes, nested, err
}

// forced lists the files that the child tracks though git ignores them, as after git mv or git add -f.
// Only names are taken from its index, and one that is damaged gives none.
func (s *slot) forced(ctx context.Context) []string {
	childs := s.repo.git(s.root, s.root+"/.git/index")
	paths, _ := childs.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	return slices.DeleteFunc(paths, func(path string) bool { return !isFileAt(filepath.Join(s.root, path)) })
}

// likelyDestinations lists the new ignored files to which the removed ones may have been moved: those with
// the name or directory of one, or its size and an old time. Trying all would store a whole build.
func (s *slot) likelyDestinations(ctx context.Context, changes []change, filled time.Time) ([]string, error) {
	names, dirs, sizes := map[string]bool{}, map[string]bool{}, map[int64]bool{}
	var largest int64
	for _, c := range changes {
		if c.newMode != absentMode {
			continue
		}
		// If the parent has changed the file since, its removal is a conflict, and nothing is lost.
		if info, err := os.Lstat(filepath.Join(s.repo.top, c.name)); err == nil {
			names[filepath.Base(c.name)], dirs[filepath.Dir(c.name)], sizes[info.Size()] = true, true, true
			largest = max(largest, info.Size())
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	ignored, err := s.git().list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(ignored, func(path string) bool {
		full := filepath.Join(s.root, path)
		info, err := os.Lstat(full)
		if err != nil || info.IsDir() || info.Size() > 2*largest { // Git sees no rename in so much growth.
			return true
		}
		untouched := sizes[info.Size()] && !info.ModTime().After(filled)
		likely := untouched || names[filepath.Base(path)] || dirs[filepath.Dir(path)]
		return !likely || exists(filepath.Join(s.repo.top, path)) || isUnreadable(full)
	}), nil
}

// addMoved adds the ignored files that git takes for renames. Without them, a move would merge as a deletion.
func (s *slot) addMoved(ctx context.Context, destinations []string) (tree string, err error) {
	g := s.git()
	if tree, _, err = g.writeTree(ctx, destinations...); err != nil {
		return "", err
	}
	moved, err := g.list(ctx, "diff-tree", "-r", "-z", "--name-only", "-M", "-l0", "--diff-filter=R", s.Base, tree)
	if err != nil {
		return "", err
	}
	others := slices.DeleteFunc(destinations, func(path string) bool { return slices.Contains(moved, path) })
	if len(others) == 0 {
		return tree, nil
	}
	if _, err := g.feed(ctx, others, "update-index", "-z", "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	return g.run(ctx, "write-tree")
}
