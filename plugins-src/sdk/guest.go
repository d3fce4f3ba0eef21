package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// guest is the state of one instance: the calls that it serves and those it has made.
type guest struct {
	registry *Registry
	send     func(abi.Frame) // to the host; it never blocks

	mu      sync.Mutex
	serial  uint64
	serving map[uint64]context.CancelFunc
	waiting map[uint64]*hostCall
}

type hostCall struct {
	inbox []abi.Frame
	ready chan struct{}
}

// origin says on whose behalf a host call is made.
type origin struct {
	guest *guest
	call  abi.Frame
}

type originKey struct{}

func newGuest(registry *Registry, send func(abi.Frame)) *guest {
	return &guest{
		registry: registry,
		send:     send,
		serving:  map[uint64]context.CancelFunc{},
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
		ctx, cancel := context.WithCancel(context.WithValue(context.Background(), originKey{}, &origin{g, frame}))
		g.serving[frame.ID] = cancel
		spawn(func() { g.serve(ctx, frame) })
	case abi.Cancel:
		if cancel := g.serving[frame.ID]; cancel != nil {
			cancel()
		}
	default:
		if call := g.waiting[frame.ID]; call != nil {
			if call.inbox = append(call.inbox, frame); len(call.ready) == 0 {
				call.ready <- struct{}{}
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
		g.serving[call.ID]()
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
			if err := json.Unmarshal(frame.Body, &items[i]); err != nil && itemErr == nil {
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
	from, ok := ctx.Value(originKey{}).(*origin)
	if !ok {
		return errors.New("a host call needs the context that a handler was given")
	}
	name, body := route(method, JSON(request))
	g, call := from.guest, &hostCall{ready: make(chan struct{}, 1)}
	g.mu.Lock()
	g.serial++
	id := g.serial
	g.waiting[id] = call
	g.mu.Unlock()
	g.send(abi.Frame{Kind: abi.Call, ID: id, Ref: from.call.ID, Name: name, Body: body})
	stop := context.AfterFunc(ctx, func() { g.send(abi.Frame{Kind: abi.Cancel, ID: id}) })
	defer stop()
	for {
		items, answer := g.take(id, call)
		if onItems != nil && len(items) > 0 {
			onItems(items)
		}
		switch answer.Kind {
		case abi.OK:
			return json.Unmarshal(answer.Body, reply)
		case abi.Error:
			failure := new(fault.Error)
			return cmp.Or(json.Unmarshal(answer.Body, failure), error(failure))
		}
	}
}

// take waits for frames, and returns the items and any answer among them.
func (g *guest) take(id uint64, call *hostCall) (items []abi.Frame, answer abi.Frame) {
	<-call.ready
	g.mu.Lock()
	defer g.mu.Unlock()
	items, call.inbox = call.inbox, nil
	if last := len(items) - 1; last >= 0 && items[last].Kind != abi.Item {
		delete(g.waiting, id)
		return items[:last], items[last]
	}
	return items, answer
}

// Sleep waits without holding up the plugin's other calls. time.Sleep works too,
// but may be a tenth of a second late and cannot be cancelled.
func Sleep(ctx context.Context, d time.Duration) error {
	_, err := Call(ctx, abi.Sleep, d.Milliseconds())
	return err
}
