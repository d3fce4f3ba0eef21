package worktreelocal

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const pathsPerCommand = 100

// writeWork stores the child's files as a tree, and reports whether there were new repositories among them.
func (s *slot) writeWork(ctx context.Context) (tree string, nested bool, err error) {
	var filled time.Time
	if index, err := os.Stat(s.index); err == nil {
		filled = index.ModTime()
	}
	if tree, nested, err = s.git().writeTree(ctx, s.forced(ctx)...); err != nil {
		return "", nested, err
	}
	moved, err := s.movedOutOfSight(ctx, tree, filled)
	if len(moved) > 0 {
		tree, _, err = s.git().writeTree(ctx, moved...)
	}
	return tree, nested, err
}

// forced lists the files that the child tracks though git ignores them, as after git mv or git add -f.
// Only names are taken from its index, and one that is damaged gives none.
func (s *slot) forced(ctx context.Context) []string {
	childs := s.repo.git(s.root, s.root+"/.git/index")
	paths, _ := childs.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	return slices.DeleteFunc(paths, func(path string) bool { return !isFileAt(filepath.Join(s.root, path)) })
}

// movedOutOfSight lists the ignored files that hold what a tree has lost. Without them, a move would merge as a deletion.
func (s *slot) movedOutOfSight(ctx context.Context, tree string, filled time.Time) (moved []string, _ error) {
	g := s.git()
	lost, err := g.deletedBlobs(ctx, s.Base, tree)
	if len(lost) == 0 {
		return nil, err
	}
	ignored, err := g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	// A move keeps a file's time. What a build has copied is newer, and the parent's own files are not work.
	ignored = slices.DeleteFunc(ignored, func(path string) bool {
		full := filepath.Join(s.root, path)
		info, err := os.Lstat(full)
		return err != nil || !info.Mode().IsRegular() || info.ModTime().After(filled) ||
			exists(filepath.Join(s.repo.top, path)) || isUnreadable(full)
	})
	for paths := range slices.Chunk(ignored, pathsPerCommand) {
		blobs, err := g.run(ctx, append([]string{"hash-object", "--"}, paths...)...)
		if err != nil {
			return nil, err
		}
		for i, blob := range strings.Fields(blobs) {
			if lost[blob] {
				moved = append(moved, paths[i])
			}
		}
	}
	return moved, nil
}

// deletedBlobs returns the contents of the files that are gone from one tree to the next, and not just renamed.
func (g git) deletedBlobs(ctx context.Context, from, to string) (map[string]bool, error) {
	deletions, err := g.run(ctx, "diff-tree", "-r", "-M100%", "--diff-filter=D", from, to)
	blobs := map[string]bool{}
	for line := range strings.Lines(deletions) {
		if fields := strings.Fields(line); len(fields) > 2 { // Two modes come before the old blob.
			blobs[fields[2]] = true
		}
	}
	return blobs, err
}
