package remote

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/yamux"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// server is the far end of one connection.
type server struct {
	c       *cordis.Context
	methods map[string]decoder
	world   atomic.Pointer[world.World] // It is set by the boot.
	agents  standIns
	closed  <-chan struct{} // It is closed with the connection.
	guard   func() sandbox.Guard
	// gaps maps a recording to the first error of a call on it that was posted.
	gaps  sync.Map
	clock clock

	handles    sync.Map
	lastHandle atomic.Uint64
	surveys    atomic.Uint64
}

// decoder reads a method's argument, and returns the call ready to run.
type decoder func(*gob.Decoder) (run func(*request) (any, error), zero any, _ error)

// request is the far end of a call. Its context ends when the call is cancelled, or its input ends.
type request struct {
	context.Context
	world.World
	server *server
	agent  *agent.Agent // It is the caller's stand-in, or nil.
	input  io.Reader
	head   head

	mu      sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

// serve adds a method. What do returns is the last reply.
func (m method[In, Out]) serve(s *server, do func(*request, In) (Out, error)) {
	s.methods[string(m)] = func(d *gob.Decoder) (func(*request) (any, error), any, error) {
		var in In
		err := d.Decode(&in)
		return func(r *request) (any, error) { return do(r, in) }, new(Out), err
	}
}

// run serves calls until the connection ends, and then waits for them.
func (s *server) run(session *yamux.Session) {
	ctx, cancel := context.WithCancel(context.Background())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	s.closed = ctx.Done()
	earlier := make(chan struct{})
	close(earlier)
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		turn, next := earlier, make(chan struct{})
		calls.Go(func() { s.answer(ctx, stream, turn, sync.OnceFunc(func() { close(next) })) })
		earlier = next
	}
}

// answer begins a call in its turn, and then admits the next.
func (s *server) answer(ctx context.Context, stream *yamux.Stream, turn <-chan struct{}, admitNext func()) {
	defer stream.Close()
	defer admitNext()
	reader := bufio.NewReader(stream)
	r := &request{server: s, buffer: bufio.NewWriterSize(stream, 64<<10)}
	r.encoder = gob.NewEncoder(r.buffer)
	run, zero, err := s.decode(gob.NewDecoder(reader), &r.head)
	<-turn
	if err != nil {
		s.c.Logger().Warn("a call was not understood", "error", err)
		return
	}
	if w := s.world.Load(); w != nil {
		r.World = *w
		r.agent, err = s.agents.standIn(r.Policies, r.head.Caller)
	}
	r.Context = agent.With(ctx, r.agent)
	if !r.head.Ahead {
		admitNext()
		defer r.follow(reader)()
	}
	var out any
	if err == nil {
		out, err = recovering(run, r)
	}
	if out == nil {
		out = zero
	}
	r.send(frame{Reply: true, Failure: failureOf(err), Survey: r.survey(r.head.Probe)}, out)
}

func (s *server) decode(d *gob.Decoder, h *head) (func(*request) (any, error), any, error) {
	if err := d.Decode(h); err != nil {
		return nil, nil, err
	}
	decode, ok := s.methods[h.Method]
	if !ok {
		return nil, nil, fmt.Errorf("there is no method %q: install the same version of dsh on both machines", h.Method)
	}
	return decode(d)
}

func recovering(run func(*request) (any, error), r *request) (_ any, err error) {
	defer cordis.Recover(&err)
	return run(r)
}

// follow gives the request the rest of its stream, and cancels it where that ends.
func (r *request) follow(stream io.Reader) (stop func()) {
	ctx, cancel := context.WithCancel(r.Context)
	input, feed := io.Pipe()
	r.Context, r.input = ctx, input
	go func() {
		defer cancel()
		_, err := io.Copy(feed, stream)
		feed.CloseWithError(err)
		_, _ = io.Copy(io.Discard, stream) // A writer must not be left waiting for room.
	}()
	return func() {
		cancel()
		input.Close()
	}
}

// reply answers a call that goes on.
func (r *request) reply(out any) { r.send(frame{Reply: true}, out) }

// send ignores errors, which mean that the connection has ended and with it the request.
func (r *request) send(f frame, out any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.encoder.Encode(f) == nil && f.Reply {
		_ = r.encoder.Encode(out)
	}
	_ = r.buffer.Flush()
}

// output writes to the caller's stdout or stderr.
type output struct {
	request *request
	stderr  bool
}

func (o output) Write(data []byte) (int, error) {
	f := frame{Stdout: data}
	if o.stderr {
		f = frame{Stderr: data}
	}
	o.request.send(f, nil)
	return len(data), nil
}

// keep gives a value a handle, until it is dropped.
func (s *server) keep(value any) (_ handle, drop func()) {
	h := handle(s.lastHandle.Add(1))
	s.handles.Store(h, value)
	return h, func() { s.handles.Delete(h) }
}

func kept[T any](r *request, h handle) (T, error) {
	found, _ := r.server.handles.Load(h)
	value, ok := found.(T)
	if !ok {
		return value, errors.New("it has already ended")
	}
	return value, nil
}
