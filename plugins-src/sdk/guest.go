package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/longjson"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// guest is the state of one instance: the calls that it serves and those it has made.
type guest struct {
	registry *Registry
	send     func(abi.Frame) // to the host; it never blocks

	mu      sync.Mutex
	serial  uint64
	serving map[uint64]*origin
	waiting map[uint64]*hostCall
}

type hostCall struct {
	guest   *guest
	id      uint64
	unwatch func() bool // stops watching the context
	inbox   []abi.Frame
	ready   chan struct{}
}

// origin says on whose behalf a host call is made.
type origin struct {
	guest  *guest
	call   abi.Frame
	cancel context.CancelFunc
	credit int64         // how many more items the host has asked for
	asked  chan struct{} // It is closed when the credit grows, and nil if nobody waits for that.
}

type originKey struct{}

func newGuest(registry *Registry, send func(abi.Frame)) *guest {
	return &guest{
		registry: registry,
		send:     send,
		serving:  map[uint64]*origin{},
		waiting:  map[uint64]*hostCall{},
	}
}

// Connect runs the plugin natively, for a host such as sdktest. Frames for the
// plugin go to toGuest, and its own go to toHost, which must not block.
func (p Plugin[C]) Connect(config []byte, toHost func(abi.Frame)) (_ abi.Manifest, toGuest func(abi.Frame)) {
	registry, manifest := p.describe(config)
	return manifest, newGuest(registry, toHost).receive
}

func (g *guest) receive(frame abi.Frame) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch frame.Kind {
	case abi.Call:
		ctx, cancel := context.WithCancel(context.Background())
		from := &origin{guest: g, call: frame, cancel: cancel, credit: 1}
		ctx = context.WithValue(ctx, originKey{}, from)
		g.serving[frame.ID] = from
		spawn(func() { g.serve(ctx, frame) })
	case abi.Cancel:
		if from := g.serving[frame.ID]; from != nil {
			from.cancel()
		}
	case abi.More:
		if from := g.serving[frame.ID]; from != nil {
			from.allow(frame.Count())
		}
	default:
		if call := g.waiting[frame.ID]; call != nil {
			if call.inbox = append(call.inbox, frame); len(call.ready) == 0 {
				call.ready <- struct{}{}
			}
			if frame.Kind != abi.Item {
				delete(g.waiting, frame.ID)
			}
		}
	}
}

func (g *guest) serve(ctx context.Context, call abi.Frame) {
	answer := abi.Frame{Kind: abi.OK, ID: call.ID}
	fail := func(err error) { answer.Kind, answer.Body = abi.Error, JSON(fault.From(err)) }
	defer func() {
		if value := recover(); value != nil {
			fmt.Printf("panic: %v\n%s", value, debug.Stack())
			fail(fault.Code("PLUGIN_PANIC").Errorf("the plugin panicked: %v", value))
		}
		g.send(answer)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.serving[call.ID].cancel()
		delete(g.serving, call.ID)
	}()
	if reply, err := g.registry.handlers[call.Ref](ctx, call.Body); err != nil {
		fail(err)
	} else {
		answer.Body = reply
	}
}

// Call calls the host, or another plugin's service, and waits for the reply.
// Ending ctx asks the host to stop, and Call returns once it has.
func Call[Request, Reply any](
	ctx context.Context,
	method abi.Method[Request, Reply],
	request Request,
) (reply Reply, _ error) {
	err := callHost(ctx, string(method), request, &reply, nil)
	return reply, err
}

// Stream is [Call] for a method that sends items first. Unless it is nil, each
// gets them in order, as many at a time as have arrived.
func Stream[Request, Item, Reply any](
	ctx context.Context,
	method abi.Stream[Request, Item, Reply],
	request Request,
	each func([]Item),
) (reply Reply, _ error) {
	var itemErr error
	err := callHost(ctx, string(method), request, &reply, func(frames []abi.Frame) {
		if each == nil {
			return
		}
		items := make([]Item, len(frames))
		for i, frame := range frames {
			if err := longjson.Decode(frame.Body, &items[i]); err != nil && itemErr == nil {
				itemErr = err
			}
		}
		each(items)
	})
	if err != nil {
		return reply, err
	}
	return reply, itemErr
}

func callHost(ctx context.Context, method string, request, reply any, onItems func([]abi.Frame)) error {
	call, err := startCall(ctx, method, request)
	if err != nil {
		return err
	}
	for {
		items, answer := call.take()
		if onItems != nil && len(items) > 0 {
			onItems(items)
		}
		if answer.Kind != "" {
			return readAnswer(answer, reply)
		}
	}
}

func startCall(ctx context.Context, method string, request any) (*hostCall, error) {
	from, ok := ctx.Value(originKey{}).(*origin)
	if !ok {
		return nil, errors.New("a host call needs the context that a handler was given")
	}
	name, body := route(method, JSON(request))
	g := from.guest
	call := &hostCall{guest: g, ready: make(chan struct{}, 1)}
	g.mu.Lock()
	g.serial++
	call.id = g.serial
	g.waiting[call.id] = call
	g.mu.Unlock()
	g.send(abi.Frame{Kind: abi.Call, ID: call.id, Ref: from.call.ID, Name: name, Body: body})
	call.unwatch = context.AfterFunc(ctx, func() { g.send(abi.Frame{Kind: abi.Cancel, ID: call.id}) })
	return call, nil
}

// take waits for frames, and returns the items and any answer among them.
func (call *hostCall) take() (items []abi.Frame, answer abi.Frame) {
	<-call.ready
	call.guest.mu.Lock()
	defer call.guest.mu.Unlock()
	items, call.inbox = call.inbox, nil
	if last := len(items) - 1; last >= 0 && items[last].Kind != abi.Item {
		call.unwatch()
		return items[:last], items[last]
	}
	return items, answer
}

func readAnswer(answer abi.Frame, reply any) error {
	if answer.Kind == abi.OK {
		return longjson.Decode(answer.Body, reply)
	}
	failure := new(fault.Error)
	if err := json.Unmarshal(answer.Body, failure); err != nil {
		return err
	}
	return failure
}

// Sleep waits without holding up the plugin's other calls. time.Sleep works too,
// but may be a tenth of a second late and cannot be cancelled.
func Sleep(ctx context.Context, d time.Duration) error {
	_, err := Call(ctx, abi.Sleep, d.Milliseconds())
	return err
}
