package worktreelocal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	ownEmail    = "dsh@localhost"
	taskTrailer = "Task" // It names the id of the work in its commit.
)

// overrides keep git from running hooks, and from trusting anything but the files themselves.
var overrides = []string{
	"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.untrackedCache=false",
	"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "index.sparse=false",
	"-c", "core.ignoreStat=false", "-c", "core.checkStat=default", "-c", "core.trustctime=true",
	"-c", "core.safecrlf=false", "-c", "core.bare=false", "-c", "submodule.recurse=false",
}

// git runs the plumbing of the user's repository on some directory, in the sandbox. The repository's
// filters run with it, so it can write only what the command needs.
type git struct {
	repo       *repo
	dir, index string
	writable   []string
}

// git returns one that can add objects, and write the pool.
func (r *repo) git(dir, index string) git {
	return git{r, dir, index, []string{r.pool.dir, r.common + "/objects", r.common + "/lfs"}}
}

// refs returns one for the commands that change branches. Those run nothing that the repository names.
func (r *repo) refs() git {
	return git{r, r.common, r.pool.dir + "/no-index", []string{r.common}}
}

// exitError is a command that ran and failed.
type exitError struct {
	command, stderr string
	code            int
}

func (e *exitError) Error() string {
	return fmt.Sprintf("git %s ended with code %d: %s", e.command, e.code, text.Line(e.stderr, 500))
}

// saidNo reports whether a command gave the answer no, as opposed to failing.
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == 1
}

// run returns the output without its last line end, even if the command fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.feed(ctx, nil, args...)
}

// list runs a command that ends each item with a NUL.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.run(ctx, args...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// feed gives a command items on its input, each ended with a NUL.
func (g git) feed(ctx context.Context, items []string, args ...string) (string, error) {
	confinement, err := g.confine(slices.Concat([]string{"git"}, overrides, args))
	if err != nil {
		return "", err
	}
	var stdout strings.Builder
	stderr := subprocess.Tail{Limit: 2000}
	spec := subprocess.Spec{
		Argv: confinement.Argv, Isolation: confinement.Isolation, Dir: g.dir, Stdout: &stdout, Stderr: &stderr,
		Env: map[string]string{
			"GIT_DIR": g.repo.gitDir, "GIT_WORK_TREE": g.dir, "GIT_INDEX_FILE": g.index,
			"GIT_AUTHOR_NAME": "dsh", "GIT_AUTHOR_EMAIL": ownEmail,
			"GIT_COMMITTER_NAME": "dsh", "GIT_COMMITTER_EMAIL": ownEmail,
			"GIT_TERMINAL_PROMPT": "0", "TMPDIR": g.repo.pool.dir,
		},
	}
	maps.Copy(spec.Env, confinement.Env)
	if len(items) > 0 {
		spec.Stdin = strings.NewReader(strings.Join(items, "\x00") + "\x00")
	}
	process, err := g.repo.processes.Spawn(ctx, spec)
	if err != nil {
		return "", err
	}
	exit, err := process.Wait()
	switch {
	case err != nil:
		return "", err
	case exit.Terminated:
		return "", context.Cause(ctx)
	case exit.Code != 0:
		err = &exitError{args[0], stderr.String(), exit.Code}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (g git) confine(argv []string) (sandbox.Confinement, error) {
	policy := g.repo.user
	if !policy.Confined() {
		return sandbox.Confinement{Argv: argv}, nil
	}
	// Whatever runs filters can write no hook and no config, so there is nothing to guard.
	policy.Writable, policy.Guard = g.writable, nil
	service, _ := sandbox.Key.Get(g.repo.c)
	confinement, _, err := policy.Confine(service, argv)
	return confinement, err
}

// checkVersion refuses a git that cannot merge without a checkout.
func (r *repo) checkVersion(ctx context.Context) error {
	const needs = "worktrees need git 2.38 or later"
	if _, err := r.processes.LookPath("git"); err != nil {
		return worktree.Unavailable.Errorf("%s: %w", needs, err)
	}
	version, err := r.refs().run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err == nil && major*1000+minor < 2038 {
		return worktree.Unavailable.Errorf("%s, and this is %s", needs, version)
	}
	return nil
}

// checkCommits keeps what a caller gives from being taken for an option or a branch.
func checkCommits(commits ...string) error {
	for _, commit := range commits {
		if len(commit) != 40 && len(commit) != 64 || strings.Trim(commit, "0123456789abcdef") != "" {
			return fmt.Errorf("%.80q is not the full hash of a commit", commit)
		}
	}
	return nil
}

func branchName(label, commit string) string {
	words := regexp.MustCompile(`[\pL\pN]{1,16}`).FindAllString(strings.ToLower(label), 4)
	return "dsh/" + strings.Join(append(words, commit[:8]), "-")
}

// deleteAttempts deletes the branches of earlier attempts at some work. A kill can come between the
// making of one and the telling of it. One that a person has amended or added to stays.
func (r *repo) deleteAttempts(ctx context.Context, id string) error {
	const format = "%(refname:lstrip=2) %(objectname) %(committeremail) %(trailers:key=" + taskTrailer + ",valueonly)"
	branches, err := r.refs().run(ctx, "for-each-ref", "--format="+format, "refs/heads/dsh/")
	for line := range strings.SplitSeq(branches, "\n") {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && fields[2] == "<"+ownEmail+">" && fields[3] == id {
			err = errors.Join(err, r.deleteBranch(ctx, fields[0], fields[1]))
		}
	}
	return err
}

// deleteBranch leaves a branch that has moved, or that the user has checked out.
func (r *repo) deleteBranch(ctx context.Context, branch, commit string) error {
	if branch == "" {
		return nil
	}
	r.pool.deleting.Lock() // Git gives up if another deletion holds packed-refs for long.
	defer r.pool.deleting.Unlock()
	ref := "refs/heads/" + branch
	found, err := r.refs().run(ctx, "for-each-ref", "--format=%(objectname)%(worktreepath)", ref)
	if err == nil && found == commit {
		_, err = r.refs().run(ctx, "update-ref", "-d", ref, commit)
	}
	return err
}
