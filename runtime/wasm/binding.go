package wasm

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Caller is the guest that uses a binding.
type Caller struct {
	tenure *tenure

	Context *cordis.Context // its row's, or during a registration that registration's
	Module  string          // the name of its module, which the guest cannot choose
	Grants  []string

	guest    *Guest
	instance *instance // It is nil while the manifest's registrations are made.
}

// Access is what a guest needs in order to use a binding.
type Access struct {
	Service string // it must inject this
	Grant   string // its row must grant this
	Vetoes  bool   // it can forbid things, so running without a guest that has the grant is not safe
}

// About describes a binding to the authors of guests.
type About struct {
	Doc    string
	GoName string // of its descriptor, such as wire.Fetch
	Checks string // the form of a grant that its handler checks against each request, such as http:HOST
}

// Binding exposes one method or hook to guests.
type Binding struct {
	Name string
	Access
	About

	// The types that cross. Only a hook has a spec, and only a stream has items.
	spec, request, item, reply reflect.Type
	specSchema                 func() *schema.Schema
	paced                      bool // It is a method whose items wait until the guest asks for them.

	// One of these is set. They know the types and nothing else, so that each
	// binding adds little to the program.
	method func(ctx context.Context, caller Caller, decode decoder, send func(item any)) (reply any, _ error)
	hook   func(caller Caller, decode decoder, call hookCall) error
}

type decoder func(into any) error

// hookCall calls a guest. Items is nil unless the hook streams.
type hookCall func(ctx context.Context, request, reply any, items io.Writer) error

// Bind exposes a method. Its ctx is that of the call which the guest is serving.
func Bind[Request, Reply any](
	method abi.Method[Request, Reply],
	access Access,
	serve func(context.Context, Caller, Request) (Reply, error),
) Binding {
	return Binding{
		Name: string(method), Access: access, request: reflect.TypeFor[Request](), reply: reflect.TypeFor[Reply](),
		method: func(ctx context.Context, caller Caller, decode decoder, _ func(any)) (any, error) {
			var request Request
			if err := decode(&request); err != nil {
				return nil, err
			}
			return serve(ctx, caller, request)
		},
	}
}

// BindStream exposes a method that sends items before its reply. Sending only enqueues.
func BindStream[Request, Item, Reply any](
	method abi.Stream[Request, Item, Reply],
	access Access,
	serve func(context.Context, Caller, Request, func(Item)) (Reply, error),
) Binding {
	return Binding{
		Name: string(method), Access: access,
		request: reflect.TypeFor[Request](), item: reflect.TypeFor[Item](), reply: reflect.TypeFor[Reply](),
		method: func(ctx context.Context, caller Caller, decode decoder, send func(any)) (any, error) {
			var request Request
			if err := decode(&request); err != nil {
				return nil, err
			}
			return serve(ctx, caller, request, func(item Item) { send(item) })
		},
	}
}

// BindHook exposes a kind of registration. What register adds through the
// caller's context lives as long as the registration, across traps and swaps.
// The first use of call loads the module.
func BindHook[Spec, Request, Reply any](
	hook abi.Hook[Spec, Request, Reply],
	access Access,
	register func(caller Caller, spec Spec, call func(context.Context, Request) (Reply, error)) error,
) Binding {
	whole := func(caller Caller, spec Spec, call func(context.Context, Request, io.Writer) (Reply, error)) error {
		return register(caller, spec, func(ctx context.Context, request Request) (Reply, error) {
			return call(ctx, request, nil)
		})
	}
	return bindHook(string(hook), access, whole)
}

func bindHook[Spec, Request, Reply any](
	name string,
	access Access,
	register func(Caller, Spec, func(context.Context, Request, io.Writer) (Reply, error)) error,
) Binding {
	return Binding{
		Name: name, Access: access,
		spec: reflect.TypeFor[Spec](), request: reflect.TypeFor[Request](), reply: reflect.TypeFor[Reply](),
		specSchema: lazySchema(reflect.TypeFor[Spec]()),
		hook: func(caller Caller, decode decoder, call hookCall) error {
			var spec Spec
			if err := decode(&spec); err != nil {
				return err
			}
			return register(caller, spec, func(ctx context.Context, request Request, items io.Writer) (Reply, error) {
				var reply Reply
				err := call(ctx, request, &reply, items)
				return reply, err
			})
		},
	}
}

func lazySchema(t reflect.Type) func() *schema.Schema {
	return sync.OnceValue(func() *schema.Schema { return schema.ForType(t) })
}

// Types returns what crosses, by role: spec, request, item or reply.
func (b Binding) Types() map[string]reflect.Type {
	types := map[string]reflect.Type{"spec": b.spec, "request": b.request, "item": b.item, "reply": b.reply}
	maps.DeleteFunc(types, func(_ string, t reflect.Type) bool { return t == nil })
	return types
}

// Schemas describes the [Binding.Types].
func (b Binding) Schemas() map[string]json.RawMessage {
	schemas := map[string]json.RawMessage{}
	for role, t := range b.Types() {
		schemas[role] = abi.SchemaOfType(t)
	}
	return schemas
}

// Paced reports whether it has items that wait until its caller asks for them.
func (b Binding) Paced() bool { return b.paced || b.spec != nil && b.item != nil }

// serve answers a guest's call of a method.
func (b Binding) serve(
	ctx context.Context, caller Caller, request []byte, send func(item []byte),
) (_ []byte, err error) {
	defer cordis.Recover(&err)
	if b.method == nil {
		return nil, BadMessage.Errorf("%s can be registered only in the manifest", b.Name)
	}
	decode := func(into any) error {
		if err := jsonx.Strict(request, into); err != nil {
			return BadMessage.Errorf("bad request to %s: %w", b.Name, err)
		}
		return nil
	}
	reply, err := b.method(ctx, caller, decode, func(item any) { send(jsonx.Must(item)) })
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(reply)
}

// register makes a guest's use of a hook, which reaches the guest through invoke.
func (b Binding) register(
	caller Caller, spec []byte, invoke func(ctx context.Context, request []byte, items io.Writer) ([]byte, error),
) error {
	decode := func(into any) error {
		if err := b.specSchema().Decode(spec, into); err != nil {
			return BadMessage.Errorf("bad registration for %s: %s", b.Name, err)
		}
		return nil
	}
	return b.hook(caller, decode, func(ctx context.Context, request, reply any, items io.Writer) error {
		body, err := jsonx.Marshal(request)
		if err != nil {
			return err
		}
		if body, err = invoke(ctx, body, items); err != nil {
			return err
		}
		if err := jsonx.Strict(body, reply); err != nil {
			return BadMessage.Errorf("plugin %s gave a bad reply to %s: %w", caller.Module, b.Name, err)
		}
		return nil
	})
}

// binding returns what a version may use under this name.
func (v *Version) binding(name string) (Binding, error) {
	binding, ok := v.host.bindings[name]
	switch {
	case !ok:
		return binding, BadMessage.Errorf("this dsh has no method %.80q (ABI %d): the plugin may need a newer dsh",
			name, abi.Version)
	case binding.Service != "" && !slices.Contains(v.Manifest.Inject, binding.Service):
		return binding, Denied.Errorf("%s needs the service %s, which the plugin does not inject",
			name, binding.Service)
	case binding.Grant != "" && !slices.Contains(v.policy.Grants, binding.Grant):
		return binding, Denied.Errorf("%s needs a grant: add `grants: [%s]` to the plugin's row", name, binding.Grant)
	}
	return binding, nil
}

func sleepBinding() Binding {
	sleep := Bind(abi.Sleep, Access{}, func(ctx context.Context, _ Caller, ms int64) (abi.None, error) {
		select {
		case <-time.After(time.Duration(min(ms, 1<<40)) * time.Millisecond):
			return abi.None{}, nil
		case <-ctx.Done():
			return abi.None{}, context.Cause(ctx)
		}
	})
	sleep.About = About{Doc: "Answers after the given number of milliseconds.", GoName: "abi.Sleep"}
	return sleep
}
