package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	lookPath      method[string, string]     = "process.lookPath"
	spawn         method[spawning, progress] = "process.spawn"
	attach        method[handle, none]       = "process.attach"
	closeOutput   method[handle, none]       = "process.closeOutput"
	signalProcess method[signalling, none]   = "process.signal"
	resizeProcess method[resizing, none]     = "process.resize"
	foregroundJob method[handle, foreground] = "process.foreground"
)

// spawning is a spec without its streams, and which of them it had.
type spawning struct {
	Spec                  subprocess.Spec
	Terminal              bool
	Stdin, Stdout, Stderr bool
}

func (s spawning) hasPipes() bool { return s.Spec.Pipes || s.Terminal }

// progress is the two replies of a spawn: as the program starts, and as it ends.
type progress struct {
	Handle handle
	Exit   subprocess.Exit
}

type signalling struct {
	Handle handle
	Name   string
}

type resizing struct {
	Handle handle
	Size   subprocess.Size
}

// foreground keeps a Reading that is false.
type foreground struct {
	Job   subprocess.Job
	Known bool
}

type processes struct{ machine *machine }

func carryProcesses() carried {
	return carried{
		name:  "processes",
		has:   func(w world.World) bool { return w.Processes != nil },
		proxy: func(m *machine, w *world.World) { w.Processes = processes{m} },
		serve: serveProcesses,
	}
}

func (p processes) LookPath(name string) (string, error) {
	return lookPath.call(context.Background(), p.machine, nil, name)
}

func (p processes) Spawn(ctx context.Context, spec subprocess.Spec) (subprocess.Process, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	in := spawning{spec, spec.Terminal != nil, spec.Stdin != nil, spec.Stdout != nil, spec.Stderr != nil}
	in.Spec.Stdin, in.Spec.Stdout, in.Spec.Stderr = nil, nil, nil
	x, err := spawn.send(ctx, p.machine, nil, in)
	if err != nil {
		return nil, err
	}
	x.stdout, x.stderr = spec.Stdout, spec.Stderr
	var started progress
	if err := x.await(&started); err != nil {
		x.close()
		return nil, err
	}
	own := &process{conn: x.conn, handle: started.Handle}
	own.wait = sync.OnceValues(func() (subprocess.Exit, error) {
		defer x.close()
		var ended progress
		err := x.receive(&ended)
		if err != nil {
			ended.Exit.Code = -1
		}
		return ended.Exit, err
	})
	if in.hasPipes() || in.Stdin {
		if err := own.attach(spec.Stdin, in.hasPipes()); err != nil {
			x.close()
			return nil, err
		}
	}
	go func() { _, _ = own.wait() }()
	return own, nil
}

type process struct {
	conn   *connection
	handle handle
	wait   func() (subprocess.Exit, error)
	input  subprocess.WritePipe
	output subprocess.ReadPipe
}

// attach opens a second stream, so that the end of the program's input is not the end of the program.
func (p *process) attach(stdin io.Reader, pipes bool) error {
	x, err := attach.send(context.Background(), p.conn, nil, p.handle)
	if err != nil {
		return err
	}
	release := func() {}
	if pipes {
		input, typed := net.Pipe()
		output, shown := net.Pipe()
		p.input, p.output, stdin, x.stdout = input, outputPipe{output, p}, typed, shown
		release = func() {
			shown.Close()
			_, _ = p.Wait() // The input is of use for as long as the program runs.
			typed.Close()
		}
	}
	go func() {
		_, _ = io.Copy(x.stream, stdin) // The program may end without reading all.
		x.close()
	}()
	go func() {
		_ = x.receive(new(none)) // Wait reports a lost connection.
		release()
		_, _ = io.Copy(io.Discard, x.stream)
	}()
	return nil
}

// outputPipe also closes the far end's, which a program or a terminal notices.
type outputPipe struct {
	net.Conn
	process *process
}

func (o outputPipe) Close() error {
	closeOutput.notify(o.process.conn, o.process.handle)
	return o.Conn.Close()
}

func (p *process) Wait() (subprocess.Exit, error) { return p.wait() }

func (p *process) Pipes() (subprocess.WritePipe, subprocess.ReadPipe) { return p.input, p.output }

func (p *process) Signal(name string) error {
	_, err := signalProcess.call(context.Background(), p.conn, nil, signalling{p.handle, name})
	return err
}

func (p *process) Resize(size subprocess.Size) error {
	_, err := resizeProcess.call(context.Background(), p.conn, nil, resizing{p.handle, size})
	return err
}

// Foreground implements [subprocess.JobControl].
func (p *process) Foreground() (subprocess.Job, error) {
	found, err := foregroundJob.call(context.Background(), p.conn, nil, p.handle)
	if found.Known && found.Job.Reading == nil {
		found.Job.Reading = new(false)
	}
	return found.Job, err
}

// program is a process at the far end.
type program struct {
	subprocess.Process
	input    io.WriteCloser
	output   io.ReadCloser // It is nil unless the program has pipes.
	attached chan struct{}
}

func serveProcesses(s *server) {
	lookPath.serve(s, func(r *request, name string) (string, error) { return r.Processes.LookPath(name) })
	spawn.serve(s, runProgram)
	attach.serve(s, func(r *request, h handle) (none, error) {
		return withProgram(r, h, func(p *program) (none, error) { return false, p.relay(r) })
	})
	closeOutput.serve(s, func(r *request, h handle) (none, error) {
		return withProgram(r, h, func(p *program) (none, error) { return false, p.output.Close() })
	})
	signalProcess.serve(s, func(r *request, in signalling) (none, error) {
		return withProgram(r, in.Handle, func(p *program) (none, error) { return false, p.Signal(in.Name) })
	})
	resizeProcess.serve(s, func(r *request, in resizing) (none, error) {
		return withProgram(r, in.Handle, func(p *program) (none, error) { return false, p.Resize(in.Size) })
	})
	foregroundJob.serve(s, func(r *request, h handle) (foreground, error) { return withProgram(r, h, (*program).foreground) })
}

func (p *program) foreground() (foreground, error) {
	control, ok := p.Process.(subprocess.JobControl)
	if !ok {
		return foreground{}, errors.ErrUnsupported
	}
	job, err := control.Foreground()
	return foreground{job, job.Reading != nil}, err
}

func withProgram[T any](r *request, h handle, do func(*program) (T, error)) (out T, _ error) {
	p, err := kept[*program](r, h)
	if err != nil {
		return out, errors.New("the program has ended")
	}
	return do(p)
}

func runProgram(r *request, in spawning) (ended progress, err error) {
	spec, p := in.Spec, &program{attached: make(chan struct{})}
	if in.Terminal && spec.Terminal == nil {
		spec.Terminal = new(subprocess.Size)
	}
	if in.Stdin && !in.hasPipes() {
		stdin, feed := io.Pipe()
		defer stdin.Close()
		spec.Stdin, p.input = stdin, feed
	}
	if in.Stdout {
		spec.Stdout = output{request: r}
	}
	if in.Stderr {
		spec.Stderr = output{request: r, stderr: true}
	}
	if p.Process, err = r.Processes.Spawn(r, spec); err != nil {
		return ended, err
	}
	if in.hasPipes() {
		p.input, p.output = p.Pipes()
	}
	h, drop := r.server.keep(p)
	defer drop()
	r.reply(progress{Handle: h})
	ended.Exit, err = p.Wait()
	if p.input != nil { // What a short program wrote must still be fetched.
		select {
		case <-p.attached:
		case <-r.server.closed:
		}
	}
	return ended, err
}

// relay joins the program's pipes to a request, until its output ends.
func (p *program) relay(r *request) error {
	close(p.attached)
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		_, _ = io.Copy(p.input, r.input) // The program may end without reading all.
		p.input.Close()
	}()
	if p.output == nil {
		<-fed
		return nil
	}
	defer p.output.Close()
	_, err := io.Copy(output{request: r}, p.output)
	r.reply(none(false)) // The other end sees the output end, and may go on writing.
	select {
	case <-fed:
	case <-r.server.closed:
	}
	return err
}
