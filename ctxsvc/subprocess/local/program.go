package local

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/subprocess"
)

// afterKill bounds the wait for what SIGKILL should have ended at once.
const afterKill = time.Second

// program is dsh's side of a running program.
type program struct {
	line    *line
	keeper  *handle
	release func()
}

// signal reaches the program and its descendants.
func (p *program) signal(signal syscall.Signal) {
	_ = p.line.send(int(signal)) // a broken line also fails the wait
}

func (p *program) supervise(ctx context.Context, drained <-chan struct{}, grace time.Duration) (exit subprocess.Exit, err error) {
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
	finished := await(ctx, grace, exited, drained)
	if exit.Lingered = !finished && !exit.Terminated; !finished || exit.Terminated {
		p.signal(syscall.SIGKILL)
		await(context.Background(), afterKill, exited, drained)
	}
	if !happened(exited) { // it is stuck in the kernel, or belongs to another user
		exit.Code, exit.Signal = -1, "SIGKILL"
		return exit, nil
	}
	if lineErr != nil {
		return exit, fmt.Errorf("lost track of the program: %s", p.keeper.lost(lineErr))
	}
	if exit.Code = status.ExitStatus(); status.Signaled() {
		if exit.Signal = unix.SignalName(status.Signal()); exit.Signal == "" {
			exit.Signal = status.Signal().String()
		}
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
