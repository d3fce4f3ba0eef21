package worktreelocal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
)

// maxAttempts bounds how often a merge starts over because somebody wrote one of its files.
const maxAttempts = 3

const (
	absentMode     = "000000"
	executableMode = "100755"

	stillChanging = "they kept changing during the merge"
)

// change is a path that a merge writes or removes.
type change struct {
	name             string // from the top
	oldMode, newMode string
	hash             string
	was              fs.Item
}

// mergeOnce merges work unless the record of its id exists.
func (r *repo) mergeOnce(ctx context.Context, work worktree.Work) (outcome worktree.Outcome, _ error) {
	lock, err := r.pool.lock(ctx)
	if err != nil {
		return outcome, err
	}
	defer lock.release()
	record := filepath.Join(r.pool.state, "merged", tag(work.ID))
	if exists(record) {
		return outcome, nil
	}
	scratch := r.pool.dir + "/merge"
	defer os.RemoveAll(scratch)
	for range maxAttempts {
		if err := errors.Join(removeAll(scratch), os.MkdirAll(scratch+"/files", 0o700)); err != nil {
			return outcome, err
		}
		var changes []change
		changes, outcome, err = r.plan(ctx, work, scratch)
		if err == nil && outcome.Conflicts == nil {
			return outcome, r.apply(lock, changes, scratch+"/files", record)
		}
		if outcome.Reason != stillChanging {
			break
		}
	}
	return outcome, err
}

// plan works out what a merge would change, and puts the new files beneath scratch.
func (r *repo) plan(ctx context.Context, work worktree.Work, scratch string) ([]change, worktree.Outcome, error) {
	var none worktree.Outcome
	ours, err := r.currentTree(ctx)
	if err != nil {
		return nil, none, err
	}
	// Away from the parent's files, git finds no attributes that would name a merge driver.
	g := r.git(scratch+"/files", scratch+"/index")
	merged, conflicts, err := g.mergeTree(ctx, ours, work)
	if err != nil || conflicts != nil {
		return nil, worktree.Outcome{Conflicts: conflicts, Reason: "both sides changed them"}, err
	}
	changes, err := g.compare(ctx, ours, merged)
	if err != nil {
		return nil, none, err
	}
	if refused, err := r.inspect(changes); err != nil || refused.Conflicts != nil {
		return nil, refused, err
	}
	var entries []string
	for _, c := range changes {
		if c.newMode != absentMode {
			entries = append(entries, c.newMode+" "+c.hash+"\t"+c.name)
		}
	}
	g.dir = r.top // Filters and line ends follow the parent's attributes.
	if err := g.enter(ctx, entries); err != nil {
		return nil, none, err
	}
	if _, err := g.run(ctx, "checkout-index", "--all", "--prefix="+scratch+"/files/"); err != nil {
		return nil, none, err
	}
	// What was written since the tree was stored would be lost. From inspect on, Put notices that itself.
	written, err := r.git(r.top, r.mirror().index).changed(ctx)
	slices.Sort(written)
	return changes, refuse(changes, stillChanging, func(c change) bool {
		_, found := slices.BinarySearch(written, c.name)
		return found
	}), err
}

func (g git) mergeTree(ctx context.Context, ours string, work worktree.Work) (tree string, conflicts []string, _ error) {
	// Git finds the base by ancestry, so ours is made a child of it, whatever the user has committed since.
	commit, err := g.commit(ctx, ours, work.Base, "Uncommitted work")
	if err != nil {
		return "", nil, err
	}
	output, err := g.list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", commit, work.Commit)
	switch {
	case saidNo(err) && len(output) > 1:
		return "", output[1:], nil
	case saidNo(err) && len(output) == 1 && len(work.Files) > 0: // A conflict of directories names no file.
		return "", work.Files, nil
	case err != nil:
		return "", nil, err
	}
	return output[0], nil, nil
}

// compare lists the removals first, since a new file may take the place of their directory.
func (g git) compare(ctx context.Context, from, to string) ([]change, error) {
	output, err := g.list(ctx, "diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", from, to)
	if err != nil {
		return nil, err
	}
	var removed, written []change
	for pair := range slices.Chunk(output, 2) {
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(pair) < 2 || len(fields) < 4 || !filepath.IsLocal(pair[1]) {
			return nil, fmt.Errorf("git named a change that cannot be made: %.200q", pair)
		}
		c := change{name: pair[1], oldMode: fields[0], newMode: fields[1], hash: fields[3]}
		if c.newMode == absentMode {
			removed = append(removed, c)
		} else {
			written = append(written, c)
		}
	}
	return append(removed, written...), nil
}

// inspect notes what is at each path now, and refuses the changes that must not be made.
func (r *repo) inspect(changes []change) (worktree.Outcome, error) {
	const forbidden = "the sandbox does not let the parent change them"
	refused := refuse(changes, forbidden, func(c change) bool {
		return c.newMode == gitlinkMode || !r.parent.CanEdit(filepath.Join(r.top, c.name))
	})
	if refused.Conflicts != nil {
		return refused, nil
	}
	for i, c := range changes {
		path := filepath.Join(r.top, c.name)
		changes[i].was = fs.Item{Path: path}
		if dir := filepath.Dir(path); c.oldMode == absentMode && resolved(dir) != dir {
			continue // The link on the way is removed first, or else the merge fails.
		}
		var err error
		if changes[i].was, err = r.files.Describe(r.parent, path); err != nil {
			return worktree.Outcome{}, err
		}
	}
	return refuse(changes, "ignored files are in their place", func(c change) bool {
		return c.oldMode == absentMode && c.was.Kind != fs.Absent && c.was.Kind != fs.Directory
	}), nil
}

func refuse(changes []change, reason string, matches func(change) bool) (outcome worktree.Outcome) {
	for _, c := range changes {
		if matches(c) {
			outcome.Conflicts, outcome.Reason = append(outcome.Conflicts, c.name), reason
		}
	}
	return outcome
}
