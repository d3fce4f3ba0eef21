package subprocesslocal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// afterKill bounds the wait for what SIGKILL should have ended at once.
const afterKill = time.Second

// program is dsh's side of a running program.
type program struct {
	keeper  *remoteKeeper
	line    *line
	streams *streams
	wait    func() (subprocess.Exit, error)
	exited  chan struct{}
}

var errEnded = errors.New("the program has ended")

func startProgram(ctx context.Context, keeper *remoteKeeper, r request, spec subprocess.Spec) (*program, error) {
	var ruleset []*os.File
	if r.Landlock {
		file, err := newRuleset(spec.Isolation.Ruleset)
		if err != nil {
			return nil, subprocess.IsolationFailed.Errorf("cannot confine %s: %w", r.Path, err)
		}
		defer file.Close()
		ruleset = append(ruleset, file)
	}
	streams, err := openStreams(spec)
	if err != nil {
		return nil, err
	}
	line, err := keeper.start(ctx, r, slices.Concat(streams.far, ruleset), streams)
	streams.closeFar()
	if err != nil {
		streams.abandon()
		return nil, err
	}
	return &program{keeper: keeper, line: line, streams: streams, exited: make(chan struct{})}, nil
}

func (p *program) Wait() (subprocess.Exit, error) { return p.wait() }

func (p *program) Pipes() (subprocess.WritePipe, subprocess.ReadPipe) {
	return p.streams.inputPipe, p.streams.outputPipe
}

func (p *program) Resize(size subprocess.Size) error {
	if p.streams.terminal == nil {
		return errors.New("the program has no terminal")
	}
	if err := checkSize(size); err != nil {
		return err
	}
	return p.streams.terminal.resize(size)
}

func checkSize(size subprocess.Size) error {
	if size.Rows == 0 || size.Columns == 0 {
		return fmt.Errorf("a terminal cannot have %d rows of %d columns", size.Rows, size.Columns)
	}
	return nil
}

func (p *program) Signal(name string) error {
	signal := unix.SignalNum(name)
	switch {
	case signal == 0:
		return fmt.Errorf("there is no signal %q: name one like SIGINT", name)
	case happened(p.exited):
		return errEnded
	case p.streams.terminal != nil:
		return p.streams.terminal.signalForeground(signal)
	}
	return p.line.send(int(signal))
}

// signal reaches the program and its descendants.
func (p *program) signal(signal syscall.Signal) {
	_ = p.line.send(int(signal)) // A broken line also fails the wait.
}

// supervise sees the program to its end.
func (p *program) supervise(ctx context.Context, grace time.Duration) (exit subprocess.Exit, err error) {
	defer p.line.Close()
	defer p.streams.close()
	var status syscall.WaitStatus
	var lineErr error
	exited := p.exited
	go func() { lineErr = p.line.receive(&status); close(exited) }()
	select {
	case <-exited:
	case <-ctx.Done():
		exit.Terminated = true
		p.signal(syscall.SIGTERM)
		if p.streams.terminal != nil { // An interactive shell ignores SIGTERM.
			p.signal(syscall.SIGHUP)
		}
		ctx = context.WithoutCancel(ctx)
	}
	finished := await(ctx, grace, exited, p.streams.drained)
	exit.Lingered = !finished && !exit.Terminated
	// Nothing that was started on a terminal outlives it.
	if !finished || exit.Terminated || p.streams.terminal != nil {
		p.signal(syscall.SIGKILL)
		await(context.Background(), afterKill, exited, p.streams.drained)
	}
	if !happened(exited) { // It is stuck in the kernel, or belongs to another user.
		exit.Code, exit.Signal = -1, "SIGKILL"
		return exit, nil
	}
	if lineErr != nil {
		return exit, fmt.Errorf("lost track of the program: %w", p.keeper.lost(lineErr))
	}
	exit.Code = status.ExitStatus()
	if status.Signaled() {
		exit.Signal = cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())
	}
	return exit, nil
}

// await reports whether all the events came in time.
func await(ctx context.Context, limit time.Duration, events ...<-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, event := range events {
		select {
		case <-event:
		case <-ctx.Done():
			if !happened(event) {
				return false
			}
		}
	}
	return true
}

func happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
