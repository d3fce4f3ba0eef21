package cluster

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// source is a repository of the user's from which children are sent.
type source struct {
	*repository
	*sweeper
	name string // This sets its refs apart from those of other users and clones.
	own  git    // This works on its own refs, with commands that run nothing that it names.
}

// sourceOf returns the source whose working tree has this top.
func (c *child) sourceOf(ctx context.Context, top, commit string) (*source, error) {
	gitDir := cmp.Or(gitdir.Pointer(top+"/.git"), top+"/.git")
	gitDir = filepath.Clean(cmp.Or(gitdir.Pointer(gitDir+"/commondir"), gitDir))
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sources[gitDir]; s != nil {
		return s, nil
	}
	host, _ := os.Hostname() // The paths alone nearly always differ too.
	s := &source{name: tag(host, c.info.Home, gitDir), own: newGit(c.info).with("GIT_DIR=" + gitDir)}
	remote, err := s.own.run(ctx, nil, "remote", "get-url", "--push", "--", c.Exchange)
	if err != nil { // It is not the name of one of the repository's remotes.
		remote = c.Exchange
	} else if isPath(remote) {
		remote = gitdir.From(top, remote)
	}
	if err := checkExchange(ctx, c.info, remote); err != nil { // A wrong one fails here, not in every child's push.
		return nil, err
	}
	if s.repository, err = openRepository(ctx, c.info, gitDir, remote, commit); err != nil {
		return nil, err
	}
	s.sweeper = newSweeper(c.coordinator, c.server, s.repository, refRoot+s.name+"/")
	c.sources[gitDir] = s
	return s, nil
}

// abandon gives up the refs of a child that was not started. It may have none, and no source.
func (s *source) abandon(f *files) {
	if f != nil {
		s.dropDir(f.Refs)
	}
}

func (s *source) close() {
	s.sweep()
	s.repository.close()
}

// sendFiles pushes the parent's files as they are now, and returns the request as a parcel.
func (c *child) sendFiles(
	ctx context.Context, w world.World, policy sandbox.Policy, request subagent.Request, encoded []byte,
) (parcel, error) {
	if local, ok := worktree.Key.Get(c.c); !ok || w.Worktrees != local {
		return parcel{}, worktree.Unavailable.Errorf("--exchange needs the row worktrees, and files that are on this machine")
	}
	top, ok := gitdir.Top(policy.Workspace)
	if !ok {
		const advice = "--exchange needs a git repository, and %s is not in one: run git init there"
		return parcel{}, worktree.Unavailable.Errorf(advice, policy.Workspace)
	}
	if policy.Mode == sandbox.ReadOnly { // A snapshot adds objects, and changes no file.
		policy.Mode = sandbox.WorkspaceWrite
	}
	base, err := w.Worktrees.Snapshot(ctx, policy)
	if err != nil {
		return parcel{}, err
	}
	// The commits of a parent that is itself in a worktree are in the user's repository.
	home, _ := gitdir.Top(cmp.Or(w.Origin, top))
	if c.source, err = c.sourceOf(ctx, home, base); err != nil {
		return parcel{}, err
	}
	f := &files{Repository: c.source.name, Refs: newRefDir(c.source.name, c.taskID), Base: base, Top: top}
	f.Below = "." + strings.TrimPrefix(policy.Workspace, top)
	if request.Isolation == "" && w.Origin == "" {
		// A child that expects the parent's own files must see in git what is uncommitted there.
		parents := newGit(c.info).with("GIT_DIR=" + top + "/.git")
		f.Head, _ = parents.run(ctx, nil, "merge-base", "HEAD", base) // There may be no commit.
	}
	if f.Named, err = c.source.refsIn(ctx, request.Prompt); err != nil {
		return parcel{}, err
	}
	refspecs := []string{base + ":" + f.Refs.base()}
	for name, commit := range f.Named {
		refspecs = append(refspecs, commit+":"+f.Refs.named(name))
	}
	sent := parcel{Plain: encoded}
	if len(encoded) > maxPlainBytes {
		if sent, err = c.source.writeParcel(ctx, f.Refs.request(), base, encoded); err != nil {
			return parcel{}, err
		}
		refspecs = append(refspecs, sent.Commit+":"+sent.Ref)
	}
	c.files = f
	if err := c.source.push(ctx, briefly, refspecs...); err != nil {
		return parcel{}, err
	}
	return sent, c.source.anchor(base)
}

// refsIn returns the branches and tags that a prompt names, such as a branch that holds a sibling's work.
func (s *source) refsIn(ctx context.Context, prompt string) (map[string]string, error) {
	const format = "--format=%(objectname) %(refname:lstrip=1)"
	listed, err := s.own.run(ctx, nil, "for-each-ref", format, "refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return nil, err
	}
	isBreak := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune("/-_.+", r)
	}
	words := strings.FieldsFunc(strings.ReplaceAll(prompt, "..", " "), isBreak)
	for i, word := range words {
		words[i] = strings.Trim(word, ".")
	}
	named := map[string]string{}
	for line := range strings.Lines(listed) {
		hash, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, short, _ := strings.Cut(name, "/"); slices.Contains(words, short) {
			named[name] = hash
		}
	}
	return named, nil
}

// keep puts work that has been fetched on its branch, as a local child's is.
func (s *source) keep(ctx context.Context, work worktree.Work) error {
	if err := checkCommits(work.Base, work.Commit); err != nil {
		return err
	}
	// A name that ends in the commit's hash cannot be that of any other work.
	if !strings.HasPrefix(work.Branch, "dsh/") || !strings.HasSuffix(work.Branch, work.Commit[:8]) {
		return fmt.Errorf("%.80q is not a branch for a child's work", work.Branch)
	}
	_, err := s.own.run(ctx, nil, "update-ref", "refs/heads/"+work.Branch, work.Commit)
	return err
}
