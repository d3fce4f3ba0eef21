package wasm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxBatchBytes = 64 << 10               // more frames than this wait for the next dispatch
	maxHostCalls  = 10_000                 // open at once, for one instance
	maxFrames     = 10 * maxHostCalls      // from one dispatch
	tickEvery     = 100 * time.Millisecond // lets the timers of open handlers fire
	cancelGrace   = time.Second            // for a guest to answer once nothing holds it up
)

// instance runs a sandbox. One goroutine, the pump, feeds it frames in order, so
// a guest is never re-entered; everything else only enqueues.
type instance struct {
	version *Version
	caller  Caller
	ctx     context.Context // ends when the instance does, with the reason
	cancel  context.CancelCauseFunc
	wake    chan struct{}
	// allowance is how many bytes the host holds for the guest, in its queue and again in its open host calls.
	allowance int

	mu        sync.Mutex
	queue     []abi.Frame
	backlog   int // the size of the queue; once over the limit, frames are dropped and the instance fails
	serial    uint64
	calls     map[uint64]*invocation // to the guest
	hostCalls map[uint64]*hostCall   // from it
	held      int                    // the size of their requests
	draining  bool                   // end when the last call does
}

type invocation struct {
	ctx    context.Context // what its host calls work under
	answer chan abi.Frame
}

type hostCall struct {
	parent *invocation
	cancel context.CancelFunc
	done   chan struct{}
}

func (v *Version) start(s *sandbox) (*instance, error) {
	in := &instance{version: v, caller: v.caller, wake: make(chan struct{}, 1), calls: map[uint64]*invocation{}, hostCalls: map[uint64]*hostCall{}}
	in.allowance = v.policy.MemoryMb << 20
	in.ctx, in.cancel = context.WithCancelCause(v.host.ctx)
	err := v.host.spawn(func() {
		defer s.close()
		in.cancel(in.pump(s))
	})
	if err != nil {
		s.close()
	}
	return in, err
}

// send enqueues a frame. The caller holds the lock.
func (in *instance) send(frame abi.Frame) {
	if in.backlog <= in.allowance {
		in.queue, in.backlog = append(in.queue, frame), in.backlog+footprint(frame)
	}
	in.poke()
}

func footprint(frame abi.Frame) int { return len(frame.Body) + 100 }

func (in *instance) poke() {
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *instance) drain() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.draining = true
	in.poke()
}

var errDrained = errors.New("the plugin's instance was replaced")

func (in *instance) pump(s *sandbox) error {
	tick := time.NewTimer(tickEvery)
	for {
		select {
		case <-in.ctx.Done():
			return nil
		case <-in.wake:
		case <-tick.C:
		}
		batch, open, err := in.nextBatch()
		switch {
		case errors.Is(err, errDrained):
			return err
		case err == nil && len(batch) == 0 && !open:
			continue
		case err == nil:
			err = in.dispatch(s, batch)
		}
		if err != nil {
			return in.version.crashed(in, err)
		}
		tick.Reset(tickEvery)
	}
}

func (in *instance) nextBatch() (batch []byte, open bool, _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.draining && len(in.calls) == 0 {
		return nil, false, errDrained
	}
	if in.backlog > in.allowance {
		in.queue = nil
		return nil, false, OutOfMemory.Errorf("it fell over %d MiB behind in reading its messages (the row's limits.memoryMb)", in.allowance>>20)
	}
	for len(in.queue) > 0 && len(batch) < maxBatchBytes {
		batch, in.backlog = in.queue[0].Append(batch), in.backlog-footprint(in.queue[0])
		in.queue[0], in.queue = abi.Frame{}, in.queue[1:]
	}
	if len(in.queue) > 0 {
		in.poke()
	}
	return batch, len(in.calls) > 0, nil
}

func (in *instance) dispatch(s *sandbox, batch []byte) error {
	output, err := s.dispatch(batch)
	if err != nil {
		return err
	}
	if printed := s.takePrinted(); printed != "" {
		in.version.guest.log(in.caller.Context, printed)
	}
	if bytes.Count(output, []byte("\n")) > maxFrames {
		return BadMessage.Errorf("it sent over %d frames at once", maxFrames)
	}
	frames, err := abi.Parse(output)
	if err != nil {
		return BadMessage.Errorf("%w", err)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, frame := range frames {
		if err := in.receive(frame); err != nil {
			return err
		}
	}
	return nil
}

// receive handles a frame from the guest. The caller holds the lock.
func (in *instance) receive(frame abi.Frame) error {
	switch frame.Kind {
	case abi.OK, abi.Error:
		if call := in.calls[frame.ID]; call != nil && len(call.answer) == 0 {
			call.answer <- frame
		}
	case abi.Cancel:
		if call := in.hostCalls[frame.ID]; call != nil {
			call.cancel()
		}
	case abi.Call:
		if in.hostCalls[frame.ID] != nil || len(in.hostCalls) >= maxHostCalls {
			return BadMessage.Errorf("it reused the id of an open host call, or has over %d open", maxHostCalls)
		}
		call, ctx := &hostCall{parent: in.calls[frame.Ref], done: make(chan struct{})}, in.ctx
		if call.parent != nil {
			ctx = call.parent.ctx
		} else if frame.Ref != 0 {
			in.send(answer(frame.ID, nil, BadMessage.Errorf("the call that %.80s was made for has ended", frame.Name)))
			return nil
		}
		if in.held += len(frame.Name) + len(frame.Body); in.held > in.allowance {
			return OutOfMemory.Errorf("its open host calls hold over %d MiB (the row's limits.memoryMb)", in.allowance>>20)
		}
		frame.Body = bytes.Clone(frame.Body) // or it would keep the whole batch
		ctx, call.cancel = context.WithCancel(ctx)
		in.hostCalls[frame.ID] = call
		go in.serve(ctx, call, frame)
	default:
		return BadMessage.Errorf("it sent a frame of unknown kind %.40q", frame.Kind)
	}
	return nil
}

func (in *instance) serve(ctx context.Context, call *hostCall, frame abi.Frame) {
	defer close(call.done)
	defer call.cancel()
	var tooLarge error // guarded by the lock
	reply, err := func() (_ []byte, err error) {
		defer cordis.Recover(&err)
		binding, err := in.version.binding(frame.Name)
		if err != nil {
			return nil, err
		}
		if binding.serve == nil {
			return nil, BadMessage.Errorf("%s can be registered only in the manifest", frame.Name)
		}
		return binding.serve(ctx, in.caller, frame.Body, func(item []byte) {
			in.mu.Lock()
			defer in.mu.Unlock()
			if err := checkSize(item); err != nil {
				tooLarge = err
				call.cancel()
			} else if in.ctx.Err() == nil {
				in.send(abi.Frame{Kind: abi.Item, ID: frame.ID, Body: item})
			}
		})
	}()
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.hostCalls, frame.ID)
	in.held -= len(frame.Name) + len(frame.Body)
	in.send(answer(frame.ID, reply, cmp.Or(tooLarge, err)))
}

func answer(id uint64, reply []byte, err error) abi.Frame {
	if err == nil {
		err = checkSize(reply)
	}
	if err != nil {
		return abi.Frame{Kind: abi.Error, ID: id, Body: jsonx.Must(fault.From(err))}
	}
	return abi.Frame{Kind: abi.OK, ID: id, Body: reply}
}

func checkSize(body []byte) error {
	if len(body) > abi.MaxFrameBytes-1024 {
		return BadMessage.Errorf("a message of %d bytes is over the limit of %d MiB for plugins", len(body), abi.MaxFrameBytes>>20)
	}
	return nil
}

// begin sends a call to the guest and returns the function that waits for its
// answer. The host calls made for it have all ended by the time that returns.
func (in *instance) begin(ctx context.Context, registration int, method string, request []byte) (wait func() ([]byte, error)) {
	ctx, cancel := context.WithCancelCause(ctx)
	call := &invocation{ctx: ctx, answer: make(chan abi.Frame, 1)}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.serial++
	id := in.serial
	in.calls[id] = call
	in.send(abi.Frame{Kind: abi.Call, ID: id, Ref: uint64(registration), Name: method, Body: request})
	return func() ([]byte, error) {
		reply, err := in.await(id, call)
		in.mu.Lock()
		delete(in.calls, id)
		if in.draining {
			in.poke()
		}
		in.mu.Unlock()
		cancel(err)
		in.awaitHostCalls(call)
		return reply, err
	}
}

func (in *instance) await(id uint64, call *invocation) ([]byte, error) {
	cancelled := call.ctx.Done()
	var gaveUp <-chan time.Time
	for {
		select {
		case frame := <-call.answer:
			return in.read(frame)
		case <-in.ctx.Done():
			if len(call.answer) > 0 {
				continue
			}
			return nil, context.Cause(in.ctx)
		case <-cancelled:
			in.mu.Lock()
			in.send(abi.Frame{Kind: abi.Cancel, ID: id})
			in.mu.Unlock()
			in.awaitHostCalls(call)
			cancelled, gaveUp = nil, time.After(cancelGrace)
		case <-gaveUp:
			return nil, context.Cause(call.ctx)
		}
	}
}

func (in *instance) read(frame abi.Frame) ([]byte, error) {
	in.version.crashes.Store(0)
	if frame.Kind == abi.OK {
		return frame.Body, nil
	}
	failure, err := jsonx.Decode[fault.Error](frame.Body)
	if err != nil || failure.Message == "" {
		return nil, fmt.Errorf("plugin %s failed: %.200s", in.caller.Module, frame.Body)
	}
	failure.Code = cmp.Or(failure.Code, fault.Unknown)
	return nil, &failure
}

func (in *instance) awaitHostCalls(parent *invocation) {
	var open []chan struct{}
	in.mu.Lock()
	for _, call := range in.hostCalls {
		if call.parent == parent {
			open = append(open, call.done)
		}
	}
	in.mu.Unlock()
	for _, done := range open {
		<-done
	}
}
