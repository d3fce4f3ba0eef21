package subagentacp

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// process is a program on pipes. It is not [subprocess.Dial]'s, which can neither close
// the input alone nor interrupt a read.
type process struct {
	ctx  context.Context // once it ends, the pipes stay usable only for lastWords
	stop context.CancelCauseFunc

	input, output *os.File
	stderr        subprocess.Tail
	wait          subprocess.Wait
	terminate     func()
	exited        atomic.Bool
}

func startProcess(ctx context.Context, programs subprocess.Service, spec subprocess.Spec) (*process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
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
	life, terminate := context.WithCancel(context.WithoutCancel(ctx))
	p := &process{input: input, output: output, stderr: subprocess.Tail{Limit: 2000}, terminate: terminate}
	spec.Stdin, spec.Stdout, spec.Stderr = stdin, stdout, &p.stderr
	if p.wait, err = programs.Spawn(life, spec); err != nil {
		terminate()
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	context.AfterFunc(p.ctx, func() { p.interruptIn(lastWords) })
	go func() { // a descendant may hold the pipes open
		_, _ = p.wait()
		p.exited.Store(true)
		p.interruptIn(lastWords)
	}()
	return p, nil
}

// lastWords is how long dsh listens to a child that is being stopped or has ended.
const lastWords = time.Second

// Read reads the child's output, all of which counts even after it has ended.
func (p *process) Read(data []byte) (int, error) {
	if p.exited.Load() && p.ctx.Err() == nil {
		p.interruptIn(lastWords)
	}
	return p.output.Read(data)
}

func (p *process) interruptIn(d time.Duration) {
	deadline := time.Now().Add(d)
	_, _ = p.input.SetDeadline(deadline), p.output.SetDeadline(deadline) // they may be closed
}

// reap closes the child's input and waits for it to end, with signals if it lingers.
func (p *process) reap(grace time.Duration, failed bool) subprocess.Exit {
	p.input.Close()
	timer := time.AfterFunc(grace, p.terminate)
	if failed { // it may be stuck in a write that nobody will read
		p.output.Close()
	}
	exit, _ := p.wait() // the seam ends a program that it has lost track of
	timer.Stop()
	p.terminate()
	p.stop(nil)
	p.output.Close()
	return exit
}
