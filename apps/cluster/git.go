package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
)

// git runs git outside the sandbox, with the user's logins.
type git struct{ env []string }

func newGit(info *launch.Info) git {
	// These would lead git to another repository than the one that it is given.
	places := []string{
		"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY",
	}
	var g git
	for name, value := range info.Env.All(launch.FromProcess) {
		if !slices.Contains(places, name) {
			g.env = append(g.env, name+"="+value)
		}
	}
	return g.with("GIT_TERMINAL_PROMPT=0")
}

func (g git) with(variables ...string) git { return git{slices.Concat(g.env, variables)} }

// run returns the output without its last line end.
func (g git) run(ctx context.Context, input []byte, args ...string) (string, error) {
	// A collection must never start: a [repository] has none of the refs that keep the user's objects.
	overrides := []string{
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.writeCommitGraph=false",
		"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false",
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append(overrides, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", g.env, time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); ctx.Err() != nil {
		return "", context.Cause(ctx)
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, text.Line(stderr.String(), 500))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// checkCommits keeps what another machine says from being taken for an option or a path.
func checkCommits(commits ...string) error {
	for _, commit := range commits {
		if len(commit) != 40 && len(commit) != 64 || strings.Trim(commit, "0123456789abcdef") != "" {
			return fmt.Errorf("%.80q is not the full hash of a commit", commit)
		}
	}
	return nil
}

// objectFormat is the option that makes a repository which can hold a commit.
func objectFormat(commit string) string {
	if len(commit) == 64 {
		return "--object-format=sha256"
	}
	return "--object-format=sha1"
}

// tag stands for some strings in a name.
func tag(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))[:16]
}
