package wasm

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	maxBatchBytes = 64 << 10               // more frames than this wait for the next dispatch
	maxHostCalls  = 10_000                 // open at once, for one instance
	maxFrames     = 10 * maxHostCalls      // from one dispatch
	tickEvery     = 100 * time.Millisecond // lets the timers of open handlers fire
	idleAfter     = time.Minute            // an embedded module that has had nothing to do for so long is unloaded
)

// instance runs a program. One goroutine, the pump, feeds it frames in order, so
// a guest is never re-entered; everything else only enqueues.
type instance struct {
	version *Version
	caller  Caller
	ctx     context.Context // ends when the instance does, with the reason
	cancel  context.CancelCauseFunc
	wake    wake.Signal
	// allowance is how many bytes the host holds for the guest, in its queue and again in its open host calls.
	allowance int
	// The guest's lock guards these: whether it has changed its registrations, and whether it no longer may.
	revised, reverted bool
	stopped           bool // It has been sent abi.Stop. Only the pump uses this.

	mu        sync.Mutex
	queue     []abi.Frame
	backlog   int // the size of the queue; once over the limit, frames are dropped and the instance fails
	serial    uint64
	calls     map[uint64]*invocation // to the guest
	hostCalls map[uint64]*hostCall   // from it
	held      int                    // the size of their requests, and of items that wait to be taken
	draining  bool                   // end when the last call does
}

func (v *Version) start(p *program) (*instance, error) {
	in := &instance{
		version:   v,
		caller:    v.caller,
		wake:      wake.New(),
		calls:     map[uint64]*invocation{},
		hostCalls: map[uint64]*hostCall{},
	}
	in.caller.instance = in
	in.allowance = v.policy.MemoryMb << 20
	in.ctx, in.cancel = context.WithCancelCause(v.host.ctx)
	err := v.host.spawn(func() {
		defer p.Close()
		in.cancel(in.pump(p))
	})
	if err != nil {
		p.Close()
	}
	return in, err
}

// send enqueues a frame. The caller holds the lock.
func (in *instance) send(frame abi.Frame) {
	if in.backlog <= in.allowance {
		in.queue, in.backlog = append(in.queue, frame), in.backlog+footprint(frame)
	}
	in.wake.Send()
}

func footprint(frame abi.Frame) int { return len(frame.Body) + 100 }

// drain ends the instance once its calls have been answered.
func (in *instance) drain() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.draining = true
	for _, call := range in.calls {
		if call.replaced != nil {
			call.replaced()
		}
	}
	in.wake.Send()
}

var errDrained = errors.New("the plugin's instance was replaced")

func (in *instance) pump(p *program) error {
	tick, idle := time.NewTimer(tickEvery), time.NewTimer(idleAfter)
	for {
		select {
		case <-in.ctx.Done():
			return nil
		case <-in.wake:
		case <-tick.C:
		case <-idle.C:
			if in.version.Module.embedded() && !p.adapted {
				in.version.unload(in)
			}
		}
		batch, open, err := in.nextBatch()
		switch {
		case errors.Is(err, errDrained) && in.beginStop():
			continue
		case errors.Is(err, errDrained):
			in.caller.guest.revert(in)
			return err
		case err == nil && len(batch) == 0 && !open:
			continue
		case err == nil:
			err = in.dispatch(p, batch)
		}
		if err != nil {
			in.caller.guest.revert(in)
			return in.version.crashed(in, err)
		}
		tick.Reset(tickEvery)
		idle.Reset(idleAfter)
	}
}

// nextBatch also reports whether any call to the guest is open.
func (in *instance) nextBatch() (batch []byte, open bool, _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.draining && len(in.calls) == 0 {
		return nil, false, errDrained
	}
	if in.backlog > in.allowance {
		in.queue = nil
		return nil, false, OutOfMemory.Errorf(
			"it fell over %d MiB behind in reading its messages (the row's limits.memoryMb)", in.allowance>>20)
	}
	for len(in.queue) > 0 && len(batch) < maxBatchBytes {
		batch = in.queue[0].Append(batch)
		in.backlog -= footprint(in.queue[0])
		in.queue[0] = abi.Frame{} // lets go of its body
		in.queue = in.queue[1:]
	}
	if len(in.queue) > 0 {
		in.wake.Send()
	}
	return batch, len(in.calls) > 0, nil
}

func (in *instance) dispatch(p *program, batch []byte) error {
	output, err := p.Dispatch(batch)
	if err != nil {
		return err
	}
	if printed := p.TakePrinted(); printed != "" {
		in.version.notes.print(in.caller.Context, printed)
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
	case abi.Item:
		return in.receiveItem(frame)
	case abi.More:
		return in.receiveMore(frame)
	case abi.Cancel:
		if call := in.hostCalls[frame.ID]; call != nil {
			call.cancel()
		}
	case abi.Call:
		return in.startHostCall(frame)
	default:
		return BadMessage.Errorf("it sent a frame of unknown kind %.40q", frame.Kind)
	}
	return nil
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
		return BadMessage.Errorf("a message of %d bytes is over the limit of %d MiB for plugins",
			len(body), abi.MaxFrameBytes>>20)
	}
	return nil
}
