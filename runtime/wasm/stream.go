package wasm

import (
	"context"
	"io"
	"reflect"

	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/abi"
)

// itemWindow is how many items a guest may be ahead of whoever takes them.
const itemWindow = 128

// BindPaced exposes a method whose items wait until the guest asks for them.
// Sending fails once the call has been cancelled.
func BindPaced[Request, Item, Reply any](
	method abi.Paced[Request, Item, Reply],
	access Access,
	serve func(context.Context, Caller, Request, func(Item) error) (Reply, error),
) Binding {
	stream := func(ctx context.Context, caller Caller, request Request, send func(Item)) (Reply, error) {
		return serve(ctx, caller, request, func(item Item) error {
			send(item)
			return context.Cause(ctx)
		})
	}
	binding := BindStream(abi.Stream[Request, Item, Reply](method), access, stream)
	binding.paced = true
	return binding
}

// BindStreamHook is [BindHook] for a hook that streams. A call writes the guest's items,
// unchecked and one on a line, as many at a time as have arrived. A slow writer holds up
// that stream and no other, and one that fails cancels the call.
func BindStreamHook[Spec, Request, Item, Reply any](
	hook abi.StreamHook[Spec, Request, Item, Reply],
	access Access,
	register func(caller Caller, spec Spec, call func(context.Context, Request, io.Writer) (Reply, error)) error,
) Binding {
	binding := bindHook(string(hook), access, register)
	binding.item = reflect.TypeFor[Item]()
	return binding
}

// inflow is the items of a call to the guest. It is zero for a call that has none.
type inflow struct {
	to      io.Writer
	err     error // the writer's
	arrived wake.Signal

	// The instance's lock guards these.
	credit int // how many more the guest may send
	lines  []byte
	count  int // of the lines
}

// receiveItem keeps an item for the caller's goroutine. The caller holds the lock.
func (in *instance) receiveItem(frame abi.Frame) error {
	call := in.calls[frame.ID]
	if call == nil {
		return nil // The caller has given up.
	}
	items := &call.items
	if items.credit == 0 {
		return BadMessage.Errorf("it sent an item that was not asked for")
	}
	if in.held += len(frame.Body) + 1; in.held > in.allowance {
		return OutOfMemory.Errorf("its waiting items hold over %d MiB (the row's limits.memoryMb)", in.allowance>>20)
	}
	items.credit--
	items.count++
	items.lines = append(append(items.lines, frame.Body...), '\n')
	items.arrived.Send()
	return nil
}

// deliver writes the items that have arrived, and then asks for as many again.
func (in *instance) deliver(id uint64, call *invocation) {
	items := &call.items
	if items.to == nil {
		return
	}
	in.mu.Lock()
	lines, count := items.lines, items.count
	items.lines, items.count = nil, 0
	in.held -= len(lines)
	in.mu.Unlock()
	if count == 0 || items.err != nil {
		return
	}
	if _, items.err = items.to.Write(lines); items.err != nil {
		call.cancel(items.err)
	}
	if call.ctx.Err() != nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	items.credit += count
	in.send(abi.AskFor(id, count))
}

// receiveMore lets a host call send more items. The caller holds the lock.
func (in *instance) receiveMore(frame abi.Frame) error {
	count := frame.Count()
	if count == 0 {
		return BadMessage.Errorf("it asked for %.40q more items, which is not a count", frame.Body)
	}
	if call := in.hostCalls[frame.ID]; call != nil {
		call.credit += count
		call.asked.Send()
	}
	return nil
}

// awaitCredit reports whether the guest has asked for another item before ctx ended.
func (in *instance) awaitCredit(ctx context.Context, call *hostCall) bool {
	for {
		in.mu.Lock()
		wanted := call.credit > 0
		if wanted {
			call.credit--
		}
		in.mu.Unlock()
		if wanted {
			return true
		}
		select {
		case <-call.asked:
		case <-ctx.Done():
			return false
		}
	}
}
