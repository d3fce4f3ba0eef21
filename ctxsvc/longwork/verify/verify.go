// Package verify looks at what a loop has really done: it runs the user's check
// command, and tells whether a workspace has changed.
package verify

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
)

const (
	maxOutputBytes = 8000
	timeout        = 24 * time.Hour // the shell cuts this to its own maximum
)

// Check runs a command in the agent's directory and sandbox. An error means that
// it could not be run to its end, which is no verdict.
func Check(ctx context.Context, a *agent.Agent, command string) (*wire.Check, error) {
	commands, ok := shell.Key.Get(a.Context())
	policies, hasPolicy := sandbox.PolicyKey.Get(a.Context())
	if !ok || commands.Confines() && !hasPolicy {
		return nil, errors.New("the check command cannot run, because this profile has no shell")
	}
	request := shell.Request{Command: command, Dir: a.Cwd(), Timeout: timeout, MaxOutputBytes: maxOutputBytes}
	if hasPolicy {
		request.Policy = policies.Resolve(a)
	}
	if env, ok := shell.EnvKey.Get(a.Context()); ok {
		request.Env = env.For(a)
	}
	result, err := commands.Run(agent.With(ctx, a), request)
	check := &wire.Check{Command: command, Output: outputOf(result)}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the check command could not run: %w", err)
	case result.Aborted:
		return nil, errors.New("the check command was cancelled")
	case result.TimedOut:
		check.Ending = fmt.Sprintf("timed out after %d ms", result.TimeoutMs)
	case result.Signal != nil:
		check.Ending = "killed by " + *result.Signal
	default:
		check.Ending, check.Passed = fmt.Sprint("exit code ", *result.ExitCode), *result.ExitCode == 0
	}
	return check, nil
}

func outputOf(result shell.Result) string {
	var output string
	note := shell.TruncationNote(result.Stdout, result.Stderr)
	for _, part := range []string{result.Stdout.Text, result.Stderr.Text, note} {
		output = strings.TrimSpace(output + "\n" + part)
	}
	return output
}

// Workspace returns a digest that changes when anything in the agent's directory
// is written, made, removed or committed. It opens no file.
func Workspace(ctx context.Context, a *agent.Agent) (string, error) {
	var home os.FileInfo // the logs in it change with every round
	if info, ok := launch.Key.Get(a.Context()); ok {
		home, _ = os.Stat(info.Home)
	}
	digest := fnv.New64a()
	err := filepath.WalkDir(a.Cwd()+"/", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what cannot be read counts as absent
		}
		info, err := entry.Info()
		// Of a repository's own files only the reflog counts: git status rewrites others.
		inGit := path.Base(path.Dir(name)) == ".git"
		switch {
		case err != nil:
		case info.IsDir() && (inGit && entry.Name() != "logs" || os.SameFile(info, home)):
			return fs.SkipDir
		case info.IsDir():
			fmt.Fprintln(digest, name)
		case !inGit:
			fmt.Fprintln(digest, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
		return context.Cause(ctx)
	})
	return fmt.Sprintf("%x", digest.Sum64()), err
}
