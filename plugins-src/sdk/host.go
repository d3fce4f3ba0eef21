package sdk

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Want asks for grants, such as "http:example.com", which dsh plugin add then
// offers to give. Those that registrations need are asked for anyway.
func Want(r *Registry, grants ...string) {
	for _, grant := range grants {
		Register(r, wire.WantGrant, grant, nil)
	}
}

// Only is a listener of the tools, or the types of session event, with these names. "*" is all.
func Only(names ...string) wire.Listener { return wire.Listener{Only: names} }

// Next runs the rest of the waterfall whose listener ctx serves.
func Next[Reply any](ctx context.Context) (Reply, error) {
	return Call(ctx, abi.Method[abi.None, Reply](wire.Next), abi.None{})
}

// Provide adds a method, named as in plugin:notes/add, to the plugin's own
// service. Others inject plugin:notes and use [Call].
func Provide[Request, Reply any](
	r *Registry,
	method abi.Method[Request, Reply],
	serve func(context.Context, Request) (Reply, error),
) {
	r.provides = true
	Register(r, abi.Hook[wire.Named, Request, Reply](wire.ProvideMethod), wire.Named{Name: string(method)}, serve)
}

// route wraps a call of another plugin's method.
func route(method string, request json.RawMessage) (string, json.RawMessage) {
	if strings.HasPrefix(method, wire.PluginPrefix) {
		return string(wire.CallService), JSON(wire.ServiceCall{Name: method, Request: request})
	}
	return method, request
}

// Event describes a plugin's own event, named as in plugin:notes/added. One that
// is serial has a pointer for its Reply, since nil passes the question on.
type Event[Payload, Reply any] string

// Listen hears a plugin's event, in whichever mode it is sent.
func Listen[Payload, Reply any](
	r *Registry,
	event Event[Payload, Reply],
	hear func(context.Context, Payload) (Reply, error),
) {
	listener := wire.EventListener{Name: string(event)}
	Register(r, abi.Hook[wire.EventListener, Payload, Reply](wire.Listen), listener, hear)
}

// Dispatch sends one of the plugin's own events. The fallback is the answer if no
// listener gives one, and the end of a waterfall.
func Dispatch[Payload, Reply any](
	ctx context.Context,
	mode wire.Mode,
	event Event[Payload, Reply],
	payload Payload,
	fallback Reply,
) (Reply, error) {
	request := wire.Dispatching{Name: string(event), Mode: mode, Payload: JSON(payload), Default: JSON(fallback)}
	return Call(ctx, abi.Method[wire.Dispatching, Reply](wire.Dispatch), request)
}

// Load returns what the plugin's state holds under a key, or else the zero value.
func Load[T any](ctx context.Context, key string) (T, error) {
	return Call(ctx, abi.Method[string, T](wire.GetState), key)
}

// Store sets a key of the plugin's state. Nil removes it.
func Store(ctx context.Context, key string, value any) error {
	_, err := Call(ctx, wire.SetState, wire.StateChange{Key: key, Value: JSON(value)})
	return err
}

// Update changes a key of the plugin's state and returns the new value. If
// another call or another dsh gets in between, change runs again.
func Update[T any](ctx context.Context, key string, change func(*T)) (T, error) {
	for {
		var value T
		old, err := Call(ctx, wire.GetState, key)
		if err == nil {
			err = json.Unmarshal(old, &value)
		}
		if err != nil {
			return value, err
		}
		change(&value)
		update := wire.StateChange{Key: key, Value: JSON(value), Expect: old}
		if done, err := Call(ctx, wire.SetState, update); done || err != nil {
			return value, err
		}
	}
}
