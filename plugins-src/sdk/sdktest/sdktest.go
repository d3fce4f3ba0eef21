// Package sdktest runs a plugin natively under go test, with a host that the
// test fakes. It checks neither grants nor schemas: dsh does that.
package sdktest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Host is a running plugin and the fakes that serve it.
type Host struct {
	Manifest abi.Manifest

	t       testing.TB
	toGuest func(abi.Frame)

	mu      sync.Mutex
	serial  uint64
	fakes   map[string]fake
	answers map[uint64]chan abi.Frame     // for calls to the plugin
	items   map[uint64]func([]byte)       // for those of them that stream
	cancels map[uint64]context.CancelFunc // for calls from it
}

type fake func(ctx context.Context, request []byte, send func(item []byte)) ([]byte, error)

// Start sets the plugin up with a config in JSON, which may be empty, and fails
// the test if the plugin refuses it. Until they are faked, sleeping takes no time
// and state is kept in memory.
func Start[C any](t testing.TB, plugin sdk.Plugin[C], config string) *Host {
	t.Helper()
	h := &Host{
		t:       t,
		fakes:   map[string]fake{},
		answers: map[uint64]chan abi.Frame{},
		items:   map[uint64]func([]byte){},
		cancels: map[uint64]context.CancelFunc{},
	}
	if h.Manifest, h.toGuest = plugin.Connect([]byte(cmp.Or(config, "{}")), h.receive); h.Manifest.Error != "" {
		t.Fatalf("%s refused its config: %s", plugin.Name, h.Manifest.Error)
	}
	Fake(h, abi.Sleep, func(context.Context, int64) (abi.None, error) { return abi.None{}, nil })
	fakeState(h)
	fakeRefresh(h)
	return h
}

// Tool calls a tool with arguments in JSON. The output's Text is what the model would see.
func (h *Host) Tool(name, args string) (wire.ToolOutput, error) {
	h.t.Helper()
	call := wire.ToolCall{Name: name, Args: json.RawMessage(args)}
	output, err := Invoke(h.t.Context(), h, wire.RegisterTool, name, call)
	output.Text = output.Shown()
	return output, err
}

// Invoke calls what the plugin registered with a hook under a name, or with "",
// the first thing that it registered with that hook.
func Invoke[Spec, Request, Reply any](
	ctx context.Context,
	h *Host,
	hook abi.Hook[Spec, Request, Reply],
	name string,
	request Request,
) (Reply, error) {
	h.t.Helper()
	stream := abi.StreamHook[Spec, Request, json.RawMessage, Reply](hook)
	_, reply, err := InvokeStream(ctx, h, stream, name, request)
	return reply, err
}

// InvokeStream is [Invoke] for a hook whose reply follows items.
func InvokeStream[Spec, Request, Item, Reply any](
	ctx context.Context,
	h *Host,
	hook abi.StreamHook[Spec, Request, Item, Reply],
	name string,
	request Request,
) (items []Item, reply Reply, _ error) {
	h.t.Helper()
	collect := func(body []byte) {
		item, err := sdk.Decode[Item](body)
		if err != nil {
			h.t.Errorf("%s sent a bad item: %v", h.Manifest.Name, err)
		}
		items = append(items, item)
	}
	for i, registration := range h.Manifest.Registrations {
		var spec struct{ Name string }
		_ = json.Unmarshal(registration.Payload, &spec) // not every spec has a name
		if registration.Method == string(hook) && (name == "" || name == spec.Name) {
			frame := abi.Frame{Kind: abi.Call, Ref: uint64(i), Name: string(hook), Body: sdk.JSON(request)}
			body, err := h.call(ctx, frame, collect)
			if err == nil {
				err = json.Unmarshal(body, &reply)
			}
			return items, reply, err
		}
	}
	h.t.Fatalf("%s has no %s registration named %q", h.Manifest.Name, hook, name)
	return nil, reply, nil
}

func (h *Host) call(ctx context.Context, call abi.Frame, collect func(item []byte)) ([]byte, error) {
	answers := make(chan abi.Frame, 1)
	h.mu.Lock()
	h.serial++
	call.ID, h.answers[h.serial] = h.serial, answers
	h.items[call.ID] = collect
	h.mu.Unlock()
	h.toGuest(call)
	h.toGuest(abi.AskFor(call.ID, math.MaxInt32))
	defer context.AfterFunc(ctx, func() { h.toGuest(abi.Frame{Kind: abi.Cancel, ID: call.ID}) })()
	answer := <-answers
	if answer.Kind == abi.OK {
		return answer.Body, nil
	}
	failure := new(fault.Error)
	return nil, cmp.Or(json.Unmarshal(answer.Body, failure), error(failure))
}

// Fake says how the host, or another plugin, answers a method. One that is not faked fails.
func Fake[Request, Reply any](
	h *Host,
	method abi.Method[Request, Reply],
	serve func(context.Context, Request) (Reply, error),
) {
	stream := abi.Stream[Request, abi.None, Reply](method)
	FakeStream(h, stream, func(ctx context.Context, request Request, _ func(abi.None)) (Reply, error) {
		return serve(ctx, request)
	})
}

// FakeStream is [Fake] for a method that sends items before its reply.
func FakeStream[Request, Item, Reply any](
	h *Host,
	method abi.Stream[Request, Item, Reply],
	serve func(context.Context, Request, func(Item)) (Reply, error),
) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fakes[string(method)] = func(ctx context.Context, body []byte, send func([]byte)) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request, func(item Item) { send(sdk.JSON(item)) })
		return sdk.JSON(reply), err
	}
}

// FakePaced is [FakeStream] for a paced method, such as the one behind [sdk.Open].
func FakePaced[Request, Item, Reply any](
	h *Host,
	method abi.Paced[Request, Item, Reply],
	serve func(context.Context, Request, func(Item)) (Reply, error),
) {
	FakeStream(h, abi.Stream[Request, Item, Reply](method), serve)
}

func (h *Host) receive(frame abi.Frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch frame.Kind {
	case abi.Call:
		var service wire.ServiceCall
		if frame.Name == string(wire.CallService) && json.Unmarshal(frame.Body, &service) == nil {
			frame.Name, frame.Body = service.Name, service.Request
		}
		ctx, cancel := context.WithCancel(h.t.Context())
		h.cancels[frame.ID] = cancel
		go h.serve(ctx, h.fakes[frame.Name], frame)
	case abi.Cancel:
		h.cancels[frame.ID]()
	case abi.More: // Fakes do not wait to be asked.
	case abi.Item:
		h.items[frame.ID](frame.Body)
	default:
		h.answers[frame.ID] <- frame
		delete(h.answers, frame.ID)
	}
}

func (h *Host) serve(ctx context.Context, serve fake, call abi.Frame) {
	reply, err := []byte(nil), fmt.Errorf("the test has no fake for %s: add one with sdktest.Fake", call.Name)
	if serve != nil {
		send := func(item []byte) { h.toGuest(abi.Frame{Kind: abi.Item, ID: call.ID, Body: item}) }
		reply, err = serve(ctx, call.Body, send)
	}
	if err != nil {
		h.toGuest(abi.Frame{Kind: abi.Error, ID: call.ID, Body: sdk.JSON(fault.From(err))})
		return
	}
	h.toGuest(abi.Frame{Kind: abi.OK, ID: call.ID, Body: reply})
}
