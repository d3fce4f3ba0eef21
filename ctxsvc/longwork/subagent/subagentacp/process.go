package subagentacp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// process is a program on pipes, whose reads and writes never outlast it for long.
type process struct {
	*subprocess.Conn
	// Once ctx ends, the pipes stay usable only for drainTime.
	ctx  context.Context
	stop context.CancelCauseFunc

	stderr subprocess.Tail
	exited atomic.Bool
}

func startProcess(ctx context.Context, programs subprocess.Service, spec subprocess.Spec) (*process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	p := &process{stderr: subprocess.Tail{Limit: 2000}}
	spec.Stderr = &p.stderr
	conn, err := subprocess.Dial(context.WithoutCancel(ctx), programs, spec)
	if err != nil {
		return nil, err
	}
	p.Conn = conn
	p.ctx, p.stop = context.WithCancelCause(ctx)
	context.AfterFunc(p.ctx, func() { p.interruptIn(drainTime) })
	go func() { // A descendant may hold the pipes open.
		_, _ = p.Wait()
		p.exited.Store(true)
		p.interruptIn(drainTime)
	}()
	return p, nil
}

// drainTime is how long dsh listens to a child that is being stopped or has ended.
const drainTime = time.Second

// Read reads the child's output, all of which counts even after it has ended.
func (p *process) Read(data []byte) (int, error) {
	if p.exited.Load() && p.ctx.Err() == nil {
		p.interruptIn(drainTime)
	}
	return p.Output.Read(data)
}

func (p *process) interruptIn(d time.Duration) {
	deadline := time.Now().Add(d)
	// The pipes may be closed.
	_ = p.Input.SetDeadline(deadline)
	_ = p.Output.SetDeadline(deadline)
}

// reap closes the child's input and waits for it to end, with signals if it lingers.
func (p *process) reap(grace time.Duration, failed bool) subprocess.Exit {
	p.Input.Close()
	timer := time.AfterFunc(grace, p.Terminate)
	if failed { // It may be stuck in a write that nobody will read.
		p.Output.Close()
	}
	exit, _ := p.Wait() // The seam ends a program that it has lost track of.
	timer.Stop()
	p.Terminate()
	p.stop(nil)
	p.Output.Close()
	return exit
}
