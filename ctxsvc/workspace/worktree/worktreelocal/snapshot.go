package worktreelocal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
)

const gitlinkMode = "160000"

// mirror is dsh's own index of a parent's files. It is used under the pool's lock.
type mirror struct {
	index  string
	source os.FileInfo // the user's index, when this was copied from it
	latest start
}

// start is what a worktree is made from.
type start struct {
	commit  string
	ignored []string
	began   time.Time
}

// startingPoint commits the parent's files. Callers that wait together share one commit.
func (r *repo) startingPoint(ctx context.Context) (start, error) {
	asked := time.Now()
	lock, err := r.pool.lock(ctx)
	if err != nil {
		return start{}, err
	}
	defer lock.release()
	m := r.mirror()
	if m.latest.began.After(asked) {
		return m.latest, nil
	}
	now, g := start{began: time.Now()}, r.git(r.top, m.index)
	tree, err := r.currentTree(ctx)
	if err != nil {
		return start{}, err
	}
	if now.commit, err = r.commitOnHead(ctx, g, tree); err != nil {
		return start{}, err
	}
	now.ignored, err = g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return start{}, err
	}
	m.latest = now
	return now, nil
}

// commitOnHead returns HEAD itself if it has that tree.
func (r *repo) commitOnHead(ctx context.Context, g git, tree string) (string, error) {
	head, err := g.run(ctx, "rev-list", "--ignore-missing", "--no-commit-header", "--format=%H %T", "-1", r.head, "--")
	if err != nil {
		return "", err
	}
	commit, headTree, _ := strings.Cut(head, " ")
	if headTree == tree {
		return commit, nil
	}
	return g.commit(ctx, tree, commit, "Uncommitted work")
}

// commit makes a first commit if there is no parent.
func (g git) commit(ctx context.Context, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return g.run(ctx, args...)
}

func (r *repo) mirror() *mirror {
	if r.pool.mirrors[r.top] == nil {
		r.pool.mirrors[r.top] = &mirror{index: filepath.Join(r.pool.dir, r.pool.id+tag(r.top)+".index")}
	}
	return r.pool.mirrors[r.top]
}

// currentTree stores the parent's files as they are. The caller holds the pool's lock.
func (r *repo) currentTree(ctx context.Context) (string, error) {
	m := r.mirror()
	g := r.git(r.top, m.index)
	source, _ := os.Stat(r.index) // A new repository has none.
	if exists(m.index) && sameVersion(source, m.source) {
		if tree, _, err := g.writeTree(ctx); err == nil {
			return tree, nil
		} // Git may have pruned an object that only the mirror named.
	}
	err := errors.Join(os.RemoveAll(m.index), os.RemoveAll(m.index+".lock"))
	if err == nil && source != nil {
		err = g.copyIndex(ctx, r.index)
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(m.index))
	}
	m.source = source
	tree, _, err := g.writeTree(ctx)
	return tree, err
}

func sameVersion(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime())
}

// copyIndex starts from the user's index, which saves reading the files that it knows. It drops
// submodules, whose files count as any others, and the marks that hide changes from git.
func (g git) copyIndex(ctx context.Context, from string) error {
	if err := copyPath(from, g.index); err != nil {
		return err
	}
	entries, err := g.list(ctx, "ls-files", "-z", "--stage", "-v")
	if err != nil {
		return err
	}
	var edits []string
	for _, line := range entries {
		mark, entry, _ := strings.Cut(line, " ")
		if rest, ok := strings.CutPrefix(entry, gitlinkMode); ok {
			edits = append(edits, "0"+rest)
		} else if mark != "H" && mark != "M" {
			edits = append(edits, entry)
		}
	}
	return g.enter(ctx, edits)
}

// enter puts entries of the form "MODE HASH\tPATH" in the index. Mode 0 removes one.
func (g git) enter(ctx context.Context, entries []string) (err error) {
	if len(entries) > 0 {
		_, err = g.feed(ctx, entries, "update-index", "-z", "--index-info")
	}
	return err
}

// writeTree brings the index up to date with the files, and stores it. Of the ignored files it adds
// only the forced. It also reports whether there were new repositories among them.
func (g git) writeTree(ctx context.Context, forced ...string) (tree string, nested bool, err error) {
	added, nested, err := g.untracked(ctx)
	if err != nil {
		return "", nested, err
	}
	added = append(added, forced...)
	changed, err := g.changed(ctx)
	if err != nil {
		return "", nested, err
	}
	withheld := func(path string) bool { return !g.repo.copies(filepath.Join(g.dir, path)) }
	changed, added = slices.DeleteFunc(changed, withheld), slices.DeleteFunc(added, withheld)
	if !sandbox.Within(g.dir, g.repo.pool.dir) { // A child's work must not be left out in silence.
		added = slices.DeleteFunc(added, func(path string) bool { return isUnreadable(filepath.Join(g.dir, path)) })
	} else { // A child that drops an ignore rule has not made the user's .env its work.
		added = slices.DeleteFunc(added, func(path string) bool {
			return isUntouchedCopy(filepath.Join(g.repo.top, path), filepath.Join(g.dir, path))
		})
	}
	// Git refuses to look for a file behind a link, or where a repository is now.
	var gone []string
	changed = slices.DeleteFunc(changed, func(path string) bool {
		if isFileAt(filepath.Join(g.dir, path)) {
			return false
		}
		gone = append(gone, path)
		return true
	})
	if len(gone) > 0 {
		_, err = g.feed(ctx, gone, "update-index", "-z", "--force-remove", "--stdin")
	}
	if paths := slices.Concat(changed, added); err == nil && len(paths) > 0 {
		_, err = g.feed(ctx, paths, "update-index", "-z", "--add", "--remove", "--replace", "--stdin")
	}
	if err == nil {
		tree, err = g.run(ctx, "write-tree")
	}
	return tree, nested, err
}

// isUnreadable holds for a file such as a container leaves as root, at which git would give up.
func isUnreadable(path string) bool {
	return errors.Is(unix.Access(path, unix.R_OK), unix.EACCES) && readlink(path) == ""
}

// isFileAt reports whether a file or a link is at a path, with no link on the way.
func isFileAt(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir() && resolved(filepath.Dir(path)) == filepath.Dir(path)
}

// changed lists the entries of the index whose files may differ from them.
func (g git) changed(ctx context.Context) ([]string, error) {
	return g.list(ctx, "diff-files", "-z", "--name-only", "--no-renames", "--ignore-submodules=all")
}

// untracked lists the files that are neither in the index nor ignored, those in nested repositories too.
func (g git) untracked(ctx context.Context) (paths []string, nested bool, _ error) {
	entered := map[string]bool{}
	for {
		paths, err := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
		if err != nil {
			return nil, nested, err
		}
		repositories := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasSuffix(path, "/") })
		if len(repositories) == 0 {
			return paths, nested, nil
		}
		// Git looks inside a repository once the index has an entry there. This one has no file, so it does not last.
		empty, err := g.run(ctx, "hash-object", "--stdin")
		if err != nil {
			return nil, nested, err
		}
		var entries []string
		for _, dir := range slices.Compact(slices.Sorted(slices.Values(repositories))) {
			if entered[dir] {
				return nil, nested, worktree.Unavailable.Errorf("git cannot list the files in the repository %s", dir)
			}
			entered[dir], nested = true, true
			entries = append(entries, "100644 "+empty+"\t"+dir+".dsh-placeholder")
		}
		if err := g.enter(ctx, entries); err != nil {
			return nil, nested, err
		}
	}
}
