package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
)

const parcelFile = "parcel.json"

// These say how long a transfer is tried again. The first rides out a lock that another machine
// holds in the exchange. The second is for a result, whose loss would cost the whole child.
const (
	briefly   = time.Second
	patiently = time.Minute
)

// localReceiver takes a push into a directory of this machine. A child may be able to write
// there, so it runs nothing that the directory names.
const localReceiver = "git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.alternateRefsCommand=true " +
	"-c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"

// repository moves commits between a repository of this machine and the exchange. It does so from a
// git directory in dsh's home that shares only the objects, so the repository's own config can
// neither run a program nor send a push elsewhere.
type repository struct {
	git     git
	dir     string
	remote  string
	pushes  batcher[string]
	fetches batcher[wanted]
	close   context.CancelFunc
}

// wanted is a ref to fetch, with a commit that is here and that it is near, if one is known.
type wanted struct{ ref, near string }

// openRepository takes the git directory that has the objects, and any commit that it is to hold.
func openRepository(ctx context.Context, info *launch.Info, gitDir, remote, commit string) (*repository, error) {
	r := &repository{dir: info.HomePath("cluster", "git", tag(gitDir)), remote: absolute(info, remote)}
	if err := initialize(ctx, newGit(info), r.dir, commit); err != nil {
		return nil, err
	}
	r.git = newGit(info).with("GIT_DIR="+r.dir, "GIT_OBJECT_DIRECTORY="+gitDir+"/objects")
	stale := []string{r.dir + "/shallow"}
	if _, err := r.git.run(ctx, nil, "cat-file", "-e", "latest"); err != nil {
		stale = append(stale, r.dir+"/refs/heads/latest")
	}
	for _, path := range stale {
		if err := os.RemoveAll(path); err != nil {
			return nil, err
		}
	}
	shallow, err := os.ReadFile(gitDir + "/shallow")
	if err == nil {
		err = os.WriteFile(r.dir+"/shallow", shallow, 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	r.close = stop
	r.pushes.run = func(refspecs []string) error { return r.runPush(life, refspecs) }
	r.fetches.run = func(refs []wanted) error { return r.runFetch(life, refs) }
	return r, nil
}

// initialize makes a git directory unless it exists. Another process never sees half of one.
func initialize(ctx context.Context, g git, dir, commit string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".new")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if _, err := g.run(ctx, nil, "init", "--quiet", "--bare", "--template=", objectFormat(commit), draft); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// checkExchange fails unless this machine can read the remote.
func checkExchange(ctx context.Context, info *launch.Info, remote string) error {
	r := &repository{git: newGit(info), remote: absolute(info, remote)}
	_, err := r.list(ctx, refRoot)
	return err
}

func absolute(info *launch.Info, remote string) string {
	if isPath(remote) && !filepath.IsAbs(remote) {
		return filepath.Join(info.Cwd, remote)
	}
	return remote
}

// isPath follows git: a colon before the first slash marks a host or a scheme.
func isPath(remote string) bool {
	first, _, _ := strings.Cut(remote, "/")
	return !strings.Contains(first, ":")
}

// anchor notes a commit that is here whole, so that a fetch neither asks for nor checks what leads to it.
func (r *repository) anchor(commit string) error {
	return renameio.WriteFile(r.dir+"/refs/heads/latest", []byte(commit+"\n"), 0o600, renameio.WithTempDir(r.dir))
}

// push takes refspecs.
func (r *repository) push(ctx context.Context, limit time.Duration, refspecs ...string) error {
	return r.retry(ctx, limit, "push to", func() error { return r.pushes.do(ctx, refspecs...) })
}

func (r *repository) fetch(ctx context.Context, limit time.Duration, refs ...wanted) error {
	return r.retry(ctx, limit, "fetch from", func() error { return r.fetches.do(ctx, refs...) })
}

func (r *repository) retry(ctx context.Context, limit time.Duration, what string, transfer func() error) error {
	err := transfer()
	failed := time.Now()
	for delay := 500 * time.Millisecond; err != nil && time.Since(failed) < limit && sleep(ctx, delay); delay *= 2 {
		err = transfer()
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	shown := withoutLogin(r.remote)
	why := strings.ReplaceAll(err.Error(), r.remote, shown)
	return ExchangeFailed.Errorf("cannot %s the exchange %s: %s", what, shown, why)
}

func (r *repository) runPush(ctx context.Context, refspecs []string) error {
	args := []string{"push", "--quiet", "--force", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"}
	if isPath(r.remote) || strings.HasPrefix(r.remote, "file://") {
		args = append(args, "--receive-pack="+localReceiver)
	}
	_, err := r.git.run(ctx, nil, append(append(args, "--", r.remote), refspecs...)...)
	return err
}

func (r *repository) runFetch(ctx context.Context, refs []wanted) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"}
	var names []string
	for _, w := range refs {
		if names = append(names, w.ref); w.near != "" {
			args = append(args, "--negotiation-tip="+w.near)
		}
	}
	_, err := r.git.run(ctx, nil, append(append(args, "--", r.remote), names...)...)
	return err
}

// list returns the exchange's refs that start with a prefix.
func (r *repository) list(ctx context.Context, prefix string) (refs []string, _ error) {
	var output string
	err := r.retry(ctx, briefly, "read", func() (err error) {
		output, err = r.git.run(ctx, nil, "ls-remote", "--refs", "--", r.remote, prefix+"*")
		return err
	})
	for line := range strings.Lines(output) {
		if _, ref, _ := strings.Cut(strings.TrimSpace(line), "\t"); strings.HasPrefix(ref, prefix) {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// writeParcel commits data on top of parent, so that the one ref brings both.
func (r *repository) writeParcel(ctx context.Context, ref, parent string, data []byte) (parcel, error) {
	const script = "commit refs/parcel\nmark :1\ncommitter dsh <dsh@localhost> %d +0000\ndata 0\nfrom %s\n" +
		"deleteall\nM 100644 inline %s\ndata %d\n%s\n\nget-mark :1\nreset refs/parcel\n"
	input := fmt.Appendf(nil, script, time.Now().Unix(), parent, parcelFile, len(data), data)
	commit, err := r.git.run(ctx, input, "fast-import", "--quiet")
	return parcel{Ref: ref, Commit: commit}, err
}

func (r *repository) readParcel(ctx context.Context, commit string) ([]byte, error) {
	if err := checkCommits(commit); err != nil {
		return nil, err
	}
	data, err := r.git.run(ctx, nil, "cat-file", "blob", commit+":"+parcelFile)
	return []byte(data), err
}
