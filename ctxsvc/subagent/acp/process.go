package acp

import (
	"bufio"
	"context"
	"errors"
	"os"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/subprocess"
)

// spawn starts the program. It is not [subprocess.Dial], which can neither close
// the input alone nor interrupt a read.
func (p *provider) spawn(ctx context.Context, stop context.CancelCauseFunc, cwd string) (*child, error) {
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
	c := &child{provider: p, ctx: ctx, stop: stop, input: input, output: output, stderr: subprocess.Tail{Limit: 2000}}
	c.lines = bufio.NewScanner(c)
	c.lines.Buffer(nil, maxFrameBytes)
	var life context.Context
	life, c.terminate = context.WithCancel(context.WithoutCancel(ctx))
	if err = context.Cause(ctx); err == nil {
		c.wait, err = p.programs.Spawn(life, subprocess.Spec{Argv: append([]string{p.Command}, p.Args...), Dir: cwd, Env: p.Env,
			Stdin: stdin, Stdout: stdout, Stderr: &c.stderr, Grace: ms(p.DisposeGraceMs)})
	}
	if err != nil {
		c.terminate()
		return nil, errors.Join(err, input.Close(), output.Close())
	}
	context.AfterFunc(ctx, func() { c.interruptIn(lastWords) })
	go func() { // a descendant may hold the pipes open
		_, _ = c.wait()
		c.exited.Store(true)
		c.interruptIn(lastWords)
	}()
	return c, nil
}

// lastWords is how long dsh listens to a child that is being stopped or has ended.
const lastWords = time.Second

// Read reads the child's output, all of which counts even after it has ended.
func (c *child) Read(p []byte) (int, error) {
	if c.exited.Load() && c.ctx.Err() == nil {
		c.interruptIn(lastWords)
	}
	return c.output.Read(p)
}

func (c *child) interruptIn(d time.Duration) {
	deadline := time.Now().Add(d)
	_, _ = c.input.SetDeadline(deadline), c.output.SetDeadline(deadline) // they may be closed
}

// reap closes the child's input and waits for it to end, with signals if it lingers.
func (c *child) reap(failed bool) subprocess.Exit {
	c.input.Close()
	timer := time.AfterFunc(ms(c.DisposeEOFGraceMs), c.terminate)
	if failed { // it may be stuck in a write that nobody will read
		c.output.Close()
	}
	exit, _ := c.wait() // the seam ends a program that it has lost track of
	timer.Stop()
	c.terminate()
	c.stop(nil)
	c.output.Close()
	return exit
}
