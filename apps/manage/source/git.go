package source

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// fetchGit runs the user's git, for their keys and helpers. It checks nothing out, so no hook runs.
func (f *Fetcher) fetchGit(ctx context.Context, spec Spec, got *Fetched) error {
	if !matches(`^([0-9a-f]{40}|[0-9a-f]{64})?$`, got.Resolved) {
		return fmt.Errorf("%.80q is not a commit", got.Resolved)
	}
	repo := repository(filepath.Join(f.Scratch, "repository.git"))
	if _, err := repo.run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	commit, err := repo.fetch(ctx, spec.Address, cmp.Or(got.Resolved, spec.Ref, "HEAD"))
	if err != nil {
		return err
	}
	if got.Resolved != "" && commit != got.Resolved {
		return mismatch(commit, got.Resolved)
	}
	dir, err := f.export(ctx, repo, commit)
	got.Resolved, got.Path = commit, filepath.Join(dir, spec.Dir)
	if err == nil && !isDir(got.Path) {
		return fmt.Errorf("the repository has no directory %s", spec.Dir)
	}
	return err
}

// repository is the path of a bare one.
type repository string

func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", string(r)}, args...)...)
	// A hook that runs dsh sets these for its own repository.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return matches(`^GIT_(WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|COMMON_DIR)=`, variable)
	})
	cmd.Dir, cmd.WaitDelay = filepath.Dir(string(r)), time.Second
	return cmd
}

func (r repository) run(ctx context.Context, args ...string) (string, error) {
	output, err := r.command(ctx, args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("git %s failed: %s", args[0], bytes.TrimSpace(failure.Stderr))
	} else if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("install git, and put it on the PATH")
	}
	return strings.TrimSpace(string(output)), err
}

// fetch falls back on all of the history, since a plain HTTP server or a short hash allows no less.
func (r repository) fetch(ctx context.Context, remote, revision string) (commit string, err error) {
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc"}
	if _, err := r.run(ctx, slices.Concat(fetch, []string{"--depth=1", "--", remote, revision})...); err == nil {
		return r.run(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	}
	refs := []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	if revision == "HEAD" {
		refs, revision = []string{"HEAD"}, "FETCH_HEAD"
	}
	if _, err := r.run(ctx, slices.Concat(fetch, []string{"--", remote}, refs)...); err != nil {
		return "", err
	}
	if commit, err = r.run(ctx, "rev-parse", "--verify", revision+"^{commit}"); err != nil {
		return "", fmt.Errorf("the repository has no branch, tag or commit %s", revision)
	}
	return commit, nil
}

// export unpacks a commit's files as they were committed, whatever its attributes ask for.
func (f *Fetcher) export(ctx context.Context, repo repository, commit string) (string, error) {
	const verbatim = "* -export-ignore -export-subst -filter -text -ident\n"
	info := filepath.Join(string(repo), "info")
	if err := os.MkdirAll(info, 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(info, "attributes"), []byte(verbatim), 0o600); err != nil {
		return "", err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var complaint strings.Builder
	cmd := repo.command(ctx, "archive", "--format=tar", commit)
	cmd.Stderr = &complaint
	archive, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	dir, err := f.unpack(tar.NewReader(archive), f.admitter())
	if err != nil {
		stop()
	}
	if cmd.Wait() != nil && err == nil {
		err = fmt.Errorf("git archive failed: %s", strings.TrimSpace(complaint.String()))
	}
	return dir, err
}
