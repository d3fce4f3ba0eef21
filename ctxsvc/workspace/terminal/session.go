package terminal

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Session is one terminal.
type Session struct {
	ID     string
	Name   string // Name may be empty.
	Opened time.Time

	service  *Service
	owner    *agent.Agent
	scope    *cordis.Scope
	policies sandbox.Policies // policies is nil where nothing is confined.
	policy   sandbox.Policy   // policy is what the shell was started under.
	denials  []string
	conn     *subprocess.Conn
	screen   *screen
	output   wake.Signal
	ended    chan struct{} // ended is closed once the programs are gone and their output is on the screen.

	mu      sync.Mutex
	pid     int
	status  Status
	reason  string
	sending bool
	line    string   // line is what has been typed since the last Enter.
	undone  []string // undone lists what the sandbox's guard did that the owner has yet to hear of.
}

// The kinds of [Status].
const (
	Running = "running"
	Exited  = "exited"
)

// Status says whether the shell of a terminal runs, or how it ended.
type Status struct {
	Kind     string    `json:"kind" enum:"running,exited"`
	ExitCode *int      `json:"exitCode,omitzero"`
	Signal   string    `json:"signal,omitzero"`
	Reason   string    `json:"reason,omitzero"` // Reason is set if the shell did not end by itself.
	At       time.Time `json:"-"`
}

func (s Status) String() string {
	switch {
	case s.Kind == Running:
		return Running
	case s.Reason != "":
		return "ended, because " + s.Reason
	case s.ExitCode != nil:
		return fmt.Sprint("exited with code ", *s.ExitCode)
	}
	return "killed by " + s.Signal
}

// Status returns the terminal's status.
func (t *Session) Status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Label names the terminal for a person.
func (t *Session) Label() string {
	if t.Name == "" {
		return t.ID
	}
	return t.ID + " (" + t.Name + ")"
}

// Screen returns the text on the screen, and takes nothing from what the owner is yet to see.
func (t *Session) Screen() string { return t.screen.visible() }

// Stop ends the terminal's programs and waits for that. The owner can still read the output,
// and is told the reason at its next call.
func (t *Session) Stop(reason string) {
	t.hangUp(reason)
	<-t.ended
}

func (t *Session) hangUp(reason string) {
	t.mu.Lock()
	t.reason = cmp.Or(t.reason, reason)
	t.mu.Unlock()
	t.conn.Terminate()
}

// follow draws the output until the shell ends.
func (t *Session) follow() {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		buffer := make([]byte, maxChunk)
		for {
			n, err := t.conn.Read(buffer)
			if n > 0 {
				t.screen.write(buffer[:n])
				t.output.Send()
			}
			if err != nil {
				return
			}
		}
	}()
	exit, err := t.conn.Wait()
	select {
	case <-drained:
	case <-time.After(grace): // A program that the shell left behind holds the terminal open.
	}
	_ = t.conn.Close() // It repeats the error of Wait.
	<-drained
	t.screen.close()
	t.settle(exit, err)
	close(t.ended)
	t.service.announce(t)
}

func (t *Session) settle(exit subprocess.Exit, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = Status{Kind: Exited, Signal: exit.Signal, At: time.Now()}
	switch {
	case err != nil:
		t.status.Reason = err.Error()
	case exit.Terminated:
		t.status.Reason = cmp.Or(t.reason, "the service that ran it was unloaded")
	case exit.Signal == "":
		t.status.ExitCode = &exit.Code
	}
}

// foreground returns the zero job where the world cannot tell.
func (t *Session) foreground() (job subprocess.Job) {
	if control, ok := t.conn.Process.(subprocess.JobControl); ok {
		job, _ = control.Foreground() // The end of the shell shows in the status.
	}
	return job
}

// checkRunning explains why the terminal takes no more input, if it does not.
func (t *Session) checkRunning() error {
	if t.followPolicy() {
		<-t.ended
	}
	if status := t.Status(); status.Kind != Running {
		return SessionExited.Errorf("terminal %s has %s: terminal_read still shows its output, "+
			"and terminal_open starts another", t.ID, status.past())
	}
	return nil
}

func (s Status) past() string {
	if s.Reason == "" && s.ExitCode == nil {
		return "been " + s.String()
	}
	return s.String()
}
