// Package subprocess defines how plugins start programs.
package subprocess

import (
	"context"
	"io"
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
	Spawn(ctx context.Context, spec Spec) (Process, error)
}

// Process is a program that has been started.
type Process interface {
	// Wait returns once the program has ended and its output has been delivered. It
	// may be called any number of times, or never.
	Wait() (Exit, error)
	// Signal sends a signal, named like SIGINT, to the program and its descendants.
	// If it has a terminal, the signal goes to the job in the foreground instead.
	Signal(name string) error
	// Resize changes the size of the program's terminal, and fails if it has none.
	Resize(size Size) error
	// Pipes returns the program's input and output if its spec asked for Pipes or a
	// Terminal, and otherwise nil. The caller closes both.
	Pipes() (WritePipe, ReadPipe)
}

// JobControl is a [Process] that can say what runs on its terminal.
type JobControl interface {
	// Foreground fails if the program has no terminal, or has ended.
	Foreground() (Job, error)
}

// Job is the process group in the foreground of a terminal.
type Job struct {
	Group   int `json:"group"`
	Session int `json:"session"` // Session is the process id of the terminal's first program.
	// Reading says that the job waits for the keyboard and all its output has been read.
	// It is nil where that cannot be told.
	Reading *bool `json:"reading,omitzero"`
}

// WritePipe leads to a program's input.
type WritePipe interface {
	io.WriteCloser
	SetDeadline(t time.Time) error
}

// ReadPipe brings a program's output.
type ReadPipe interface {
	io.ReadCloser
	SetDeadline(t time.Time) error
}

// Size is the size of a terminal, in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Spec describes a program to start. No shell is involved. All but its streams are plain data.
type Spec struct {
	Argv []string `json:"argv"`
	// Dir is the launch directory if it is empty.
	Dir string `json:"dir,omitzero"`
	// Env is laid over the provider's own environment, from which secrets are removed.
	Env map[string]string `json:"env,omitzero"`
	// A nil stream is the null device.
	Stdin          io.Reader `json:"-"`
	Stdout, Stderr io.Writer `json:"-"`
	// Pipes puts [Process.Pipes] in the place of Stdin and Stdout.
	Pipes bool `json:"pipes,omitzero"`
	// Terminal gives the program a controlling terminal of this size in the place of all three streams.
	// [Process.Pipes] is its keyboard and screen, and closing both hangs it up.
	Terminal *Size `json:"terminal,omitzero"`
	// Grace is also how long descendants may hold the output open after the
	// program has ended. Zero means 3 seconds.
	Grace     time.Duration `json:"grace,omitzero"`
	Isolation Isolation     `json:"isolation,omitzero"`
}

// Exit is how a program ended.
type Exit struct {
	Code       int    // -1 after a signal
	Signal     string // Signal is a name such as SIGKILL.
	Terminated bool   // Terminated says that the context ended while it ran.
	// Lingered says that descendants outstayed the grace with its output open, and were killed.
	Lingered bool
}

// Conn is a program that speaks a protocol on its standard input and output.
type Conn struct {
	Process
	Input  WritePipe
	Output ReadPipe
	// Terminate ends the program as the end of its context would.
	Terminate context.CancelFunc
}

// Dial starts a program with pipes in the place of spec's Stdin and Stdout.
func Dial(ctx context.Context, service Service, spec Spec) (*Conn, error) {
	ctx, terminate := context.WithCancel(ctx)
	spec.Pipes = true
	process, err := service.Spawn(ctx, spec)
	if err != nil {
		terminate()
		return nil, err
	}
	input, output := process.Pipes()
	return &Conn{Process: process, Input: input, Output: output, Terminate: terminate}, nil
}

func (c *Conn) Read(p []byte) (int, error) { return c.Output.Read(p) }

func (c *Conn) Write(p []byte) (int, error) { return c.Input.Write(p) }

// Close ends the program's input, terminates it and waits.
func (c *Conn) Close() error {
	c.Input.Close()
	c.Terminate()
	c.Output.Close()
	_, err := c.Wait()
	return err
}
