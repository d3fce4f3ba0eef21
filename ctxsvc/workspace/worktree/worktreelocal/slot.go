package worktreelocal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

type slotState int

const (
	inUse    slotState = iota
	reusable           // Its index lists all of its files that are not ignored.
	spoiled            // It must be emptied before it is used again.
	retired            // No other child can use it.
	stranded           // It holds work that could not be committed.
)

// slot is a directory that serves one child after another. While a child is in it, the lease
// holds the request, so that another process can save the work if this one is killed.
type slot struct {
	worktree.Request
	pool        *pool
	repo        *repo
	lease       *os.File
	root, index string
	state       slotState // The pool's mutex guards it.
}

func (s *slot) git() git { return s.repo.git(s.root, s.index) }

func (s *slot) wipe() error {
	return errors.Join(removeAll(s.index), removeAll(s.index+".lock"), removeAll(s.root))
}

// fill makes the slot's files those of the request's base. It writes only those that differ.
func (s *slot) fill(ctx context.Context, r *repo, request worktree.Request, ignored []string) (worktree.Tree, error) {
	s.repo, s.Request = r, request
	below := strings.TrimPrefix(r.parent.Workspace, r.top)
	tree := worktree.Tree{Copy: sandbox.Copy{Root: s.root, Dir: s.root + below, Original: r.original}}
	for _, path := range ignored {
		if sandbox.Within(r.parent.Workspace, filepath.Join(r.top, path)) && r.ignores(ctx, below) {
			const advice = "git ignores %s, so no change there could be merged: run git init in it, or leave out isolation"
			return tree, worktree.Unavailable.Errorf(advice, r.parent.Workspace)
		}
	}
	if err := os.MkdirAll(s.root, 0o700); err != nil {
		return tree, err
	}
	if _, err := s.git().run(ctx, "read-tree", "-u", "--reset", request.Base); err != nil {
		return tree, err
	}
	var err error
	if tree.Omitted, err = s.copyIgnored(ctx, ignored); err != nil {
		return tree, err
	}
	if target, _ := sandbox.Follow(tree.Dir, readlink); target != tree.Dir {
		return tree, fmt.Errorf("%s is behind a link in commit %s", below, request.Base)
	}
	if err := errors.Join(os.MkdirAll(tree.Dir, 0o777), s.makeRepository(ctx)); err != nil {
		return tree, err
	}
	_, err = s.lease.WriteAt(jsonx.Must(request), 0)
	return tree, err
}

// ignores tells a directory that git ignores from one that happens to hold only ignored files.
func (r *repo) ignores(ctx context.Context, below string) bool {
	_, err := r.git(r.top, r.pool.dir+"/no-index").run(ctx, "check-ignore", "-q", "--no-index", "."+below)
	return err == nil
}

// makeRepository gives the child a repository with the user's history, branches and config. Its HEAD
// holds the parent's uncommitted work too, so that a checkout or a stash cannot take that back.
func (s *slot) makeRepository(ctx context.Context) error {
	r, dir := s.repo, s.root+"/.git"
	refs, err := r.refs().run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	if strings.Contains(refs+"\n", " refs/heads/dsh\n") { // Git cannot have a branch beneath another.
		const advice = "the branch dsh is in the way of the children's dsh/… branches: rename it with git branch -m dsh NAME"
		return worktree.Unavailable.Errorf(advice)
	}
	if before, _, found := strings.Cut(refs, " refs/heads/"+interruptedBranch(s.ID)); found {
		commit := before[strings.LastIndexByte(before, '\n')+1:]
		if err := r.deleteBranch(ctx, interruptedBranch(s.ID), commit); err != nil {
			return err
		}
	}
	files := map[string]string{
		"HEAD":                    s.Base,
		"config":                  s.config(),
		"objects/info/alternates": r.common + "/objects",
		"packed-refs":             refs,
	}
	if err := resetGitDir(dir); err != nil {
		return err
	}
	for _, name := range []string{"refs/heads", "objects/info", "info"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o777))
	}
	for name, content := range files {
		if content != "" {
			err = errors.Join(err, replaceFile(filepath.Join(dir, name), content+"\n"))
		}
	}
	for _, name := range []string{"shallow", "info/exclude", "info/attributes"} {
		if from := filepath.Join(r.common, name); isFileAt(from) && readlink(from) == "" {
			err = errors.Join(err, copyPath(from, filepath.Join(dir, name)))
		}
	}
	return errors.Join(err, copyPath(s.index, dir+"/index"))
}

// resetGitDir empties a directory, but for the config: the sandbox's guard would put that back.
func resetGitDir(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return os.RemoveAll(dir)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "config" {
			err = errors.Join(err, removeAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// replaceFile does not write through a link that the last child may have left.
func replaceFile(path, content string) error {
	if err := os.WriteFile(path+".new", []byte(content), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (s *slot) config() string {
	format := "[core]\nrepositoryformatversion = 0\n"
	if len(s.Base) == 64 {
		format = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	path := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s.repo.common + "/config")
	return format + "[include]\npath = \"" + path + "\"\n" +
		"[core]\nbare = false\nfsmonitor = false\nsparseCheckout = false\nsplitIndex = false\n[gc]\nauto = 0"
}

// commit puts what has changed on a branch, and says what state that leaves the slot in.
func (s *slot) commit(ctx context.Context, branch func(commit string) string) (worktree.Work, slotState, error) {
	work, g := worktree.Work{ID: s.ID, Base: s.Base}, s.git()
	tree, changes, nested, err := s.writeWork(ctx)
	for _, c := range changes {
		work.Files = append(work.Files, c.name)
	}
	slices.Sort(work.Files)
	if err == nil && len(work.Files) > 0 {
		// The id keeps two children that made the same change from sharing a branch.
		message := cmp.Or(text.Line(s.Label, 72), "A subagent's work") + "\n\n" + taskTrailer + ": " + s.ID
		work.Commit, err = g.commit(ctx, tree, s.Base, message)
	}
	if err == nil && work.Commit != "" {
		work.Branch = branch(work.Commit)
		_, err = s.repo.refs().run(ctx, "update-ref", "refs/heads/"+work.Branch, work.Commit)
	}
	switch {
	case err != nil:
		return worktree.Work{}, stranded, err
	case hasProcess(s.root): // It could write into the next child's work.
		return work, retired, nil
	case !s.hasRepository(): // The sandbox's guard would take a new one for a command's doing.
		return work, retired, nil
	case nested:
		return work, spoiled, nil
	}
	return work, reusable, nil
}

// hasRepository reports whether the child has left the repository that it was given.
func (s *slot) hasRepository() bool {
	isInclude := func(entry gitdir.Entry) bool { return entry.Key() == "include.path" }
	return slices.ContainsFunc(gitdir.ReadConfig(s.root+"/.git/config"), isInclude)
}

// hasProcess reports whether a process works in a directory, where the system shows that.
func hasProcess(dir string) bool {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if sandbox.Within(readlink(process+"/cwd"), dir) {
			return true
		}
	}
	return false
}

func interruptedBranch(id string) string { return "dsh/interrupted-" + tag(id)[:8] }

// salvage puts on a branch what a killed process left in the slot, and empties it.
func (s *slot) salvage(ctx context.Context) error {
	left, err := io.ReadAll(s.lease)
	if err != nil {
		return err
	}
	// Without the index, ignored files that the base tracks would look deleted, but nothing is lost.
	if jsonx.Unmarshal(left, &s.Request) == nil && exists(s.root) {
		os.Remove(s.index + ".lock")
		work, _, err := s.commit(ctx, func(string) string { return interruptedBranch(s.ID) })
		if err != nil {
			return err
		}
		if work.Branch != "" {
			const note = "the work of the interrupted subagent %q is on the branch %s, until that subagent runs again"
			s.pool.store.c.Logger().Warn(fmt.Sprintf(note, s.Label, work.Branch))
		}
	}
	return errors.Join(s.lease.Truncate(0), s.wipe())
}

// readlink returns "" for a path that is no link.
func readlink(path string) string {
	target, _ := os.Readlink(path)
	return target
}
