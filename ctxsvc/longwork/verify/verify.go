// Package verify looks at what a loop has really done: it runs the user's check
// command, and tells whether a workspace has changed.
package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxOutputBytes = 8000
	timeout        = 24 * time.Hour // The shell cuts this to its own maximum.
)

// The endings of a check.
const (
	exited   = "exit code %v"
	killed   = "killed by %v"
	timedOut = "timed out after %v ms"
)

// Ending gives a check's ending its code. Logs, journals and plugins hold only the text.
func Ending(check *wire.Check) fault.Message {
	formats := map[fault.Code]string{"CHECK_EXITED": exited, "CHECK_KILLED": killed, "CHECK_TIMED_OUT": timedOut}
	for code, format := range formats {
		var value string
		if _, err := fmt.Sscanf(check.Ending, format, &value); err == nil {
			return fault.Message{Code: code, Params: []string{value}, Text: check.Ending}
		}
	}
	return fault.Message{Text: check.Ending}
}

// Check runs a command in the agent's directory and sandbox. An error means that
// it could not be run to its end, which is no verdict.
func Check(ctx context.Context, a *agent.Agent, command string) (*wire.Check, error) {
	commands, ok := shell.Key.Get(a.Context())
	policies := world.Of(a.Context(), a).Policies
	if !ok || commands.Confines() && policies == nil {
		return nil, errors.New("the check command cannot run, because this profile has no shell")
	}
	request := shell.Request{Command: command, Dir: a.Cwd(), Timeout: timeout, MaxOutputBytes: maxOutputBytes}
	if policies != nil {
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
		check.Ending = fmt.Sprintf(timedOut, result.TimeoutMs)
	case result.Signal != nil:
		check.Ending = fmt.Sprintf(killed, *result.Signal)
	default:
		check.Ending, check.Passed = fmt.Sprintf(exited, *result.ExitCode), *result.ExitCode == 0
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
