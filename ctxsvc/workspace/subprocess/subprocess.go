// Package subprocess defines how plugins start programs.
package subprocess

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service.
const Key cordis.Key[Service] = "subprocess"

// The codes of a program that did not start.
const (
	SpawnFailed     fault.Code = "SPAWN_FAILED"
	IsolationFailed fault.Code = "ISOLATION_FAILED"
)

// Service starts programs. They and their descendants end, at the latest, when
// the provider unloads or dsh dies.
type Service interface {
	// LookPath finds a program as Spawn would.
	LookPath(name string) (string, error)
	// Spawn starts a program. When ctx ends, it and its descendants get SIGTERM
	// and, after the grace, SIGKILL.
	Spawn(ctx context.Context, spec Spec) (Wait, error)
}

// Wait returns once a program has ended and its output has been delivered. It
// may be called any number of times, or never.
type Wait func() (Exit, error)

// Spec describes a program to start. No shell is involved.
type Spec struct {
	Argv []string
	Dir  string // the launch directory if empty
	// Env is laid over dsh's own environment, from which secrets are removed.
	Env map[string]string
	// A nil stream is the null device, and an *os.File is handed over as it is.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grace is also how long descendants may hold the output open after the
	// program has ended. Zero means 3 seconds.
	Grace     time.Duration
	Isolation Isolation
}

// Isolation is the part of a sandbox that cannot be put in a program's argv.
// With either kind the program also loses the privileges that could undo it.
type Isolation struct {
	// Wrapper is a command, such as bwrap, that runs the command after it in a
	// sandbox. It is slow to start, so one run of it serves all the programs that
	// have the same Wrapper and Version.
	Wrapper []string
	Version string
	// Ruleset is a Landlock ruleset. The caller closes it.
	Ruleset *os.File
	// A ruleset does not govern a file's mode, owner, times or extended attributes.
	// With one, those can be changed only beneath Writable, and not beneath Protected.
	Writable, Protected []string
	// With either kind, a program can connect to the Unix sockets that isolated programs made,
	// and to those at or beneath Sockets. An abstract name follows an "@".
	Sockets []string
	// Offline leaves of the network only TCP over loopback to the servers of isolated programs.
	Offline bool
}

// Exit is how a program ended.
type Exit struct {
	Code       int    // -1 after a signal
	Signal     string // such as SIGKILL
	Terminated bool   // the context ended while it ran
	Lingered   bool   // descendants outstayed the grace with its output open, and were killed
}

// Conn is a program that speaks a protocol on its standard input and output.
type Conn struct {
	io.Reader
	io.Writer
	Wait  Wait
	close func() error
}

// Close ends the program's input, terminates it and waits.
func (c *Conn) Close() error { return c.close() }

// Dial starts a program with pipes in the place of spec's Stdin and Stdout.
func Dial(ctx context.Context, service Service, spec Spec) (*Conn, error) {
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer stdout.Close()
	ctx, terminate := context.WithCancel(ctx)
	release := func() { input.Close(); terminate(); output.Close() }
	spec.Stdin, spec.Stdout = stdin, stdout
	wait, err := service.Spawn(ctx, spec)
	if err != nil {
		release()
		return nil, err
	}
	return &Conn{output, input, wait, func() error {
		release()
		_, err := wait()
		return err
	}}, nil
}
