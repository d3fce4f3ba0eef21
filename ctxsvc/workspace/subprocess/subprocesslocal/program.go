package subprocesslocal

import (
	"cmp"
	"context"
	"fmt"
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
}

func startProgram(ctx context.Context, keeper *remoteKeeper, r request, spec subprocess.Spec) (*program, error) {
	streams, err := openStreams(spec)
	if err != nil {
		return nil, err
	}
	files := streams.far
	if r.Landlock {
		files = append(files, spec.Isolation.Ruleset)
	}
	line, err := keeper.start(ctx, r, files)
	streams.closeFar()
	if err != nil {
		streams.close()
		return nil, err
	}
	return &program{keeper, line, streams}, nil
}

// signal reaches the program and its descendants.
func (p *program) signal(signal syscall.Signal) {
	_ = p.line.send(int(signal)) // a broken line also fails the wait
}

// supervise sees the program to its end.
func (p *program) supervise(ctx context.Context, grace time.Duration) (exit subprocess.Exit, err error) {
	defer p.line.Close()
	defer p.streams.close()
	var status syscall.WaitStatus
	var lineErr error
	exited := make(chan struct{})
	go func() { lineErr = p.line.receive(&status); close(exited) }()
	select {
	case <-exited:
	case <-ctx.Done():
		exit.Terminated = true
		p.signal(syscall.SIGTERM)
		ctx = context.WithoutCancel(ctx)
	}
	finished := await(ctx, grace, exited, p.streams.drained)
	exit.Lingered = !finished && !exit.Terminated
	if !finished || exit.Terminated {
		p.signal(syscall.SIGKILL)
		await(context.Background(), afterKill, exited, p.streams.drained)
	}
	if !happened(exited) { // it is stuck in the kernel, or belongs to another user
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
