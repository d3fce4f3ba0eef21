// Package shell defines how command lines are run, each in a fresh shell.
package shell

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service.
const Key cordis.Key[Service] = "shell"

// Service runs commands, in the world of the agent that the context acts for, or else in the profile's own.
// An error means that one could not be run or followed: exits, timeouts and kills are results.
type Service interface {
	// Confines reports whether requests are held to their policy.
	Confines() bool
	Runner
}

// Runner runs commands. The subprocess service of another machine is one, so that all
// the steps of a command cross to it together.
type Runner interface {
	// Run waits for a command, which is killed at its timeout or when ctx ends.
	Run(ctx context.Context, request Request) (Result, error)
	// Start begins a command that has no timeout. It is killed when ctx ends.
	Start(ctx context.Context, request Request) (Process, error)
}

// Limited is a [Service] that can say how long it lets commands run.
type Limited interface {
	// Timeouts returns the default of [Request.Timeout], and its maximum.
	Timeouts() (usual, longest time.Duration)
}

// WatcherKey is provided by a front end that shows commands as they run.
const WatcherKey cordis.Key[Watcher] = "shellWatcher"

// Watcher follows the commands that tool calls wait for.
type Watcher interface {
	// Watch returns the [Request.Echo] of a call, and what to call when its command has ended.
	Watch(sessionID, callID string) (echo io.Writer, ended func())
}

// Request is a command to run.
type Request struct {
	Command string
	Dir     string
	Timeout time.Duration // Timeout is zero for the default, and is cut to the provider's maximum.
	Stdin   string
	Env     map[string]string
	Policy  sandbox.Policy
	// MaxOutputBytes, if not zero, bounds the two streams together.
	MaxOutputBytes int
	// Echo, if set, also gets both streams as they come. It must be safe for concurrent use.
	Echo io.Writer
}

// Process is a command that has been started.
type Process interface {
	// Read returns the output since it was last called.
	Read() (stdout, stderr subprocess.Output)
	// Wait returns how the command ended, and leaves the output to Read.
	Wait() (Result, error)
}

// Result is how a command ended, and what it printed.
type Result struct {
	ExitCode  *int              `json:"exitCode"` // ExitCode is nil after a signal.
	Signal    *string           `json:"signal"`
	TimedOut  bool              `json:"timedOut"`
	Aborted   bool              `json:"aborted"`
	Lingered  bool              `json:"lingered,omitzero"` // See [subprocess.Exit].
	TimeoutMs int64             `json:"timeoutMs"`
	Stdout    subprocess.Output `json:"stdout"`
	Stderr    subprocess.Output `json:"stderr"`
	Sandbox   Sandbox           `json:"sandbox,omitzero"`
}

// TruncationNote returns the line that says where all of some output is, or "" if none of it was cut.
func TruncationNote(stdout, stderr subprocess.Output) string {
	if path := cmp.Or(stdout.SpillPath, stderr.SpillPath); path != "" {
		return "[output truncated in the middle; full output: " + path + "]"
	}
	if stdout.Truncated || stderr.Truncated {
		return "[output truncated in the middle; the full output could not be kept]"
	}
	return ""
}

// Sandbox is how a command was confined.
type Sandbox struct {
	Mode         sandbox.Mode        `json:"mode"`
	Denied       bool                `json:"denied"` // Denied says that its output reads like a denial.
	Enforcement  sandbox.Enforcement `json:"enforcement,omitzero"`
	RunnerFailed bool                `json:"runnerFailed,omitzero"`
	// Undone lists what the sandbox did about changes that would run code later.
	Undone []string `json:"undone,omitzero"`
	// NetworkDenied is set with Denied if what was refused is the network.
	NetworkDenied bool `json:"networkDenied,omitzero"`
}
