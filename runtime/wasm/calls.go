package wasm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

const cancelGrace = time.Second // for a guest to answer once nothing holds it up

// invocation is a call to the guest.
type invocation struct {
	ctx    context.Context // what its host calls work under
	cancel context.CancelCauseFunc
	answer chan abi.Frame
	items  inflow

	replaced func() // It is nil unless the call was made with [OnReplaced].
}

// hostCall is a call from the guest.
type hostCall struct {
	parent *invocation // nil if it was made for nobody
	cancel context.CancelFunc
	done   chan struct{}
	credit int64       // how many more items the guest has asked for
	asked  wake.Signal // The credit has grown.
}

// begin sends a call to the guest and returns the function that waits for its
// answer. The host calls made for it have all ended by the time that returns.
func (in *instance) begin(
	ctx context.Context, registration int, method string, request []byte, items io.Writer,
) (wait func() ([]byte, error)) {
	ctx, replaced := takeReplaced(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	call := &invocation{ctx: ctx, cancel: cancel, replaced: replaced, answer: make(chan abi.Frame, 1)}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.serial++
	id := in.serial
	in.calls[id] = call
	in.send(abi.Frame{Kind: abi.Call, ID: id, Ref: uint64(registration), Name: method, Body: request})
	if items != nil {
		call.items = inflow{to: items, credit: itemWindow, arrived: wake.New()}
		in.send(abi.AskFor(id, itemWindow-1))
	}
	return func() ([]byte, error) {
		reply, err := in.await(id, call)
		in.mu.Lock()
		delete(in.calls, id)
		in.held -= len(call.items.lines)
		if in.draining {
			in.wake.Send()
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
		case <-call.items.arrived:
			in.deliver(id, call)
		case frame := <-call.answer:
			in.deliver(id, call)
			if call.items.err != nil {
				return nil, call.items.err
			}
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

// startHostCall serves a call off the pump. The caller holds the lock.
func (in *instance) startHostCall(frame abi.Frame) error {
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
	size := len(frame.Name) + len(frame.Body)
	if in.held += size; in.held > in.allowance {
		return OutOfMemory.Errorf("its open host calls hold over %d MiB (the row's limits.memoryMb)", in.allowance>>20)
	}
	frame.Body = bytes.Clone(frame.Body) // or it would keep the whole batch
	call.credit, call.asked = 1, wake.New()
	ctx, call.cancel = context.WithCancel(ctx)
	in.hostCalls[frame.ID] = call
	go func() {
		defer close(call.done)
		defer call.cancel()
		reply, err := in.serve(ctx, frame, call)
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.hostCalls, frame.ID)
		in.held -= size
		in.send(answer(frame.ID, reply, err))
	}()
	return nil
}

func (in *instance) serve(ctx context.Context, call abi.Frame, open *hostCall) ([]byte, error) {
	binding, err := in.version.binding(call.Name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var tooLarge error // guarded by the lock
	reply, err := binding.serve(ctx, in.caller, call.Body, func(item []byte) {
		if binding.paced && !in.awaitCredit(ctx, open) {
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		if err := checkSize(item); err != nil {
			tooLarge = err
			cancel()
		} else if in.ctx.Err() == nil {
			in.send(abi.Frame{Kind: abi.Item, ID: call.ID, Body: item})
		}
	})
	in.mu.Lock()
	defer in.mu.Unlock()
	if tooLarge != nil {
		return reply, tooLarge
	}
	return reply, err
}
