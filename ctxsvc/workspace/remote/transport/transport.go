// Package transport starts dsh on another machine, through any command that has pipes.
//
// The command runs sh there. A script that it is sent on its input finds dsh, or takes a copy
// of this one, and then gives way to it on the same pipes.
package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/text"
)

// farewell is how long the far end has to stop its processes once its input has ended.
const farewell = 4 * time.Second

// Options say how to reach a machine.
type Options struct {
	// Command runs, on that machine, the program that follows it.
	Command []string
	Env     []string
	// Version is what the far end must give to [Greet].
	Version string
	// Timeout bounds each silence before the far end has greeted.
	Timeout time.Duration
	// Copying is called before dsh is copied over.
	Copying func(bytes int64)
	// Warn gets each line that the far end logs.
	Warn func(line string)
}

// Pipe is the input and the output of the far end.
type Pipe struct {
	*bufio.Reader
	input, output *os.File
	cmd           *exec.Cmd
	ended         chan struct{}
	said          subprocess.Tail
	greeted       atomic.Bool
	close         func()
}

// CheckHost refuses a name that a program could take for an option or for shell text.
func CheckHost(host string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789._-+@[]:"
	foreign := func(r rune) bool { return r > 127 || !strings.ContainsAny(allowed, strings.ToLower(string(r))) }
	name := strings.NewReplacer("[", "", "]", "").Replace(host)
	isOption := strings.HasPrefix(name, "-") || strings.Contains(name, "@-")
	if name == "" || len(host) > 255 || isOption || strings.ContainsFunc(host, foreign) {
		return errors.New("that cannot be a host: write [USER@]NAME, where NAME may be a Host of your ssh config")
	}
	return nil
}

// SSH returns the command that reaches a host through ssh, which is a program and its options.
func SSH(ssh []string, host string) []string {
	// A prompt would have nobody to answer it, and the user's forwards are for their own logins.
	options := []string{"-T", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"}
	return slices.Concat(ssh, options, []string{"--", strings.NewReplacer("[", "", "]", "").Replace(host)})
}

// Open returns once the far end has greeted. Its errors have what the command said.
func Open(ctx context.Context, o Options) (*Pipe, error) {
	p, err := start(o)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(o.Timeout, func() { cancel(fmt.Errorf("there was no answer for %s", o.Timeout)) })
	defer silence.Stop()
	keep := context.AfterFunc(ctx, p.Kill)
	err = (&installer{Options: o, pipe: p, progress: func() { silence.Reset(o.Timeout) }}).run()
	if !keep() {
		err = context.Cause(ctx)
	}
	if err == nil {
		p.greeted.Store(true)
		return p, nil
	}
	p.Close()
	said := strings.TrimSpace(text.Inert(strings.ReplaceAll(p.said.String(), "\r", "")))
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) {
		err = fmt.Errorf("%s ended with %s", o.Command[0], p.cmd.ProcessState)
	}
	if said != "" {
		err = fmt.Errorf("%w:\n%s%s", err, said, advice(said))
	}
	return nil, err
}

func advice(said string) string {
	switch {
	case strings.Contains(said, "HOST IDENTIFICATION HAS CHANGED"):
		return ""
	case strings.Contains(said, "Host key verification failed"):
		return "\nLog in once with ssh itself, to check the host's key and accept it."
	case strings.Contains(said, "Permission denied ("):
		return "\ndsh cannot ask for a password or a passphrase. " +
			"Add a key with ssh-add, or keep a login open with ssh's ControlMaster."
	}
	return ""
}

func start(o Options) (_ *Pipe, err error) {
	p := &Pipe{ended: make(chan struct{})}
	p.said.Limit, p.close = 2000, sync.OnceFunc(p.hangUp)
	p.cmd = exec.Command(o.Command[0], append(slices.Clone(o.Command[1:]), "sh")...)
	// With no terminal and no program to ask through, a jump host's ssh cannot wait for a password either.
	p.cmd.Env = append(slices.Clone(o.Env), "SSH_ASKPASS_REQUIRE=never")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.cmd.Stderr, p.cmd.WaitDelay = stderr{p, o.Warn}, time.Second
	var stdin, stdout *os.File
	if stdin, p.input, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer stdin.Close()
	if p.output, stdout, err = os.Pipe(); err != nil {
		return nil, errors.Join(err, p.input.Close())
	}
	defer stdout.Close()
	p.cmd.Stdin, p.cmd.Stdout, p.Reader = stdin, stdout, bufio.NewReader(p.output)
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(err, p.input.Close(), p.output.Close())
	}
	go func() {
		_ = p.cmd.Wait() // The process state holds the outcome.
		// Something that the command left behind may hold the pipe open.
		_ = p.output.SetReadDeadline(time.Now().Add(time.Second))
		close(p.ended)
	}()
	return p, nil
}

// stderr keeps what the command says, for an error, and passes on what the far end logs.
type stderr struct {
	pipe *Pipe
	warn func(string)
}

func (s stderr) Write(data []byte) (int, error) {
	if !s.pipe.greeted.Load() {
		return s.pipe.said.Write(data)
	}
	for line := range strings.Lines(string(data)) {
		if line = text.Line(strings.TrimSpace(line), 1000); line != "" {
			s.warn(line)
		}
	}
	return len(data), nil
}

func (p *Pipe) Write(data []byte) (int, error) { return p.input.Write(data) }

// Close ends the far end's input, and fails the reads and writes that are waiting.
func (p *Pipe) Close() error {
	p.close()
	return nil
}

func (p *Pipe) hangUp() {
	p.input.Close()
	select {
	case <-p.ended:
	case <-time.After(farewell):
		p.Kill()
		<-p.ended
	}
	p.output.Close()
}

// Kill is for a command that no longer answers.
func (p *Pipe) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended.
	p.input.Close()
	p.output.Close()
}
