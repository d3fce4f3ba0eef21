package remote

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// maxEchoBytes is how much live output may wait for a slow connection. The command is not held up for it.
const maxEchoBytes = 256 << 10

const (
	runCommand   method[under[command], ending] = "shell.run"
	startCommand method[under[command], ending] = "shell.start"
	readCommand  method[handle, ending]         = "shell.read"
)

type command struct {
	Request shell.Request
	Echo    bool
}

// ending is a command's result, or as much of it as there is.
type ending struct {
	Handle handle
	Result shell.Result
	Exited bool // It keeps an exit code of zero.
}

func endingOf(result shell.Result) ending {
	return ending{Result: result, Exited: result.ExitCode != nil}
}

func (e ending) result() shell.Result {
	if e.Exited && e.Result.ExitCode == nil {
		e.Result.ExitCode = new(0)
	}
	return e.Result
}

// Run implements [shell.Runner].
func (p processes) Run(ctx context.Context, request shell.Request) (shell.Result, error) {
	x, ended, err := p.open(ctx, runCommand, request)
	if err == nil {
		x.close()
	}
	return ended.result(), err
}

// Start implements [shell.Runner].
func (p processes) Start(ctx context.Context, request shell.Request) (shell.Process, error) {
	x, started, err := p.open(ctx, startCommand, request)
	if err != nil {
		return nil, err
	}
	j := &job{conn: x.conn, handle: started.Handle, ended: make(chan struct{})}
	go func() {
		defer close(j.ended)
		defer x.close()
		j.err = x.receive(&j.ending)
	}()
	return j, nil
}

func (p processes) open(
	ctx context.Context, call method[under[command], ending], request shell.Request,
) (x *exchange, reply ending, err error) {
	policy, echo := request.Policy, request.Echo
	request.Policy, request.Echo = sandbox.Policy{}, nil
	a, in := pack(policy, command{request, echo != nil})
	if !in.Policy.Deferred {
		a = agent.From(ctx) // Long output is saved among its results.
	}
	if x, err = call.send(ctx, p.machine, a, in); err != nil {
		return nil, reply, err
	}
	x.stdout = echo
	if err = x.await(&reply); err != nil {
		x.close()
	}
	return x, reply, err
}

// job is a command in the background. Its last reply has the output that was not read.
type job struct {
	conn   *connection
	handle handle

	ended  chan struct{}
	ending ending
	err    error
	rest   sync.Once
}

func (j *job) Wait() (shell.Result, error) {
	<-j.ended
	result := j.ending.result()
	result.Stdout, result.Stderr = subprocess.Output{}, subprocess.Output{}
	return result, j.err
}

func (j *job) Read() (stdout, stderr subprocess.Output) {
	select {
	case <-j.ended:
		j.rest.Do(func() { stdout, stderr = j.ending.Result.Stdout, j.ending.Result.Stderr })
		return stdout, stderr
	default:
		read, _ := readCommand.call(context.Background(), j.conn, nil, j.handle) // If it has just ended, the next read has the rest.
		return read.Result.Stdout, read.Result.Stderr
	}
}

func serveShell(s *server) {
	serveCommand(s, runCommand, func(r *request, runner shell.Runner, request shell.Request) (shell.Result, error) {
		return runner.Run(r, request)
	})
	serveCommand(s, startCommand, func(r *request, runner shell.Runner, request shell.Request) (shell.Result, error) {
		p, err := runner.Start(r, request)
		if err != nil {
			return shell.Result{}, err
		}
		h, drop := s.keep(p)
		r.reply(ending{Handle: h})
		result, err := p.Wait()
		drop()
		result.Stdout, result.Stderr = p.Read()
		return result, err
	})
	readCommand.serve(s, func(r *request, h handle) (read ending, _ error) {
		p, err := kept[shell.Process](r, h)
		if err == nil {
			read.Result.Stdout, read.Result.Stderr = p.Read()
		}
		return read, err
	})
}

func serveCommand(
	s *server, call method[under[command], ending], do func(*request, shell.Runner, shell.Request) (shell.Result, error),
) {
	serveUnder(s, call, func(r *request, policy sandbox.Policy, in command) (ending, error) {
		runner, ok := shell.Key.Get(s.c)
		if !ok {
			return ending{}, world.Incomplete.Errorf("this agent's workspace has no shell")
		}
		in.Request.Policy = policy
		if in.Echo {
			live := &echo{to: output{request: r}}
			defer live.sending.Wait()
			in.Request.Echo = live
		}
		result, err := do(r, runner, in.Request)
		return endingOf(result), err
	})
}

// echo is a writer that never waits, and drops the oldest of what it cannot pass on in time.
type echo struct {
	to      io.Writer
	sending sync.WaitGroup

	mu      sync.Mutex
	waiting []byte
	busy    bool
}

func (e *echo) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = append(e.waiting, data...)
	if len(e.waiting) > maxEchoBytes {
		e.waiting = slices.Delete(e.waiting, 0, len(e.waiting)-maxEchoBytes/2)
	}
	if !e.busy {
		e.busy = true
		e.sending.Go(func() {
			for data := e.take(); len(data) > 0; data = e.take() {
				deliver(e.to, data)
			}
		})
	}
	return len(data), nil
}

func (e *echo) take() (data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	data, e.waiting = e.waiting, nil
	e.busy = len(data) > 0
	return data
}
