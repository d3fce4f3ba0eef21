package wasm

import (
	"context"
	"encoding/json"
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
	Context *cordis.Context // its row's, or during a registration that registration's
	Module  string          // the name of its module, which the guest cannot choose
	Grants  []string
}

// Access is what a guest needs in order to use a binding.
type Access struct {
	Service string // it must inject this
	Grant   string // its row must grant this
	Vetoes  bool   // it can forbid things, so running without a guest that has the grant is not safe
}

// Binding exposes one method or hook to guests.
type Binding struct {
	Name string
	Access
	// Schemas describes what crosses, by role: request, reply, item or spec.
	Schemas func() map[string]json.RawMessage

	serve    func(ctx context.Context, caller Caller, request []byte, emit func(item []byte)) ([]byte, error)
	register func(caller Caller, spec []byte, back invoker) error
}

type invoker func(ctx context.Context, request []byte) ([]byte, error)

// Bind exposes a method. Its ctx is that of the call which the guest is serving.
func Bind[Request, Reply any](method abi.Method[Request, Reply], access Access, serve func(context.Context, Caller, Request) (Reply, error)) Binding {
	binding := BindStream(abi.Stream[Request, abi.None, Reply](method), access,
		func(ctx context.Context, caller Caller, request Request, _ func(abi.None)) (Reply, error) {
			return serve(ctx, caller, request)
		})
	binding.Schemas = func() map[string]json.RawMessage {
		return map[string]json.RawMessage{"request": abi.SchemaOf[Request](), "reply": abi.SchemaOf[Reply]()}
	}
	return binding
}

// BindStream exposes a method that sends items before its reply. Sending only enqueues.
func BindStream[Request, Item, Reply any](method abi.Stream[Request, Item, Reply], access Access, serve func(context.Context, Caller, Request, func(Item)) (Reply, error)) Binding {
	return Binding{
		Name:   string(method),
		Access: access,
		Schemas: func() map[string]json.RawMessage {
			return map[string]json.RawMessage{"request": abi.SchemaOf[Request](), "item": abi.SchemaOf[Item](), "reply": abi.SchemaOf[Reply]()}
		},
		serve: func(ctx context.Context, caller Caller, body []byte, emit func([]byte)) ([]byte, error) {
			var request Request
			if err := jsonx.Strict(body, &request); err != nil {
				return nil, BadMessage.Errorf("bad request to %s: %w", method, err)
			}
			reply, err := serve(ctx, caller, request, func(item Item) { emit(jsonx.Must(item)) })
			if err != nil {
				return nil, err
			}
			return jsonx.Marshal(reply)
		},
	}
}

// BindHook exposes a kind of registration. What register adds through the
// caller's context lives as long as the registration, across traps and swaps.
// The first use of call loads the module.
func BindHook[Spec, Request, Reply any](hook abi.Hook[Spec, Request, Reply], access Access, register func(caller Caller, spec Spec, call func(context.Context, Request) (Reply, error)) error) Binding {
	specSchema := sync.OnceValue(schema.For[Spec])
	return Binding{
		Name:   string(hook),
		Access: access,
		Schemas: func() map[string]json.RawMessage {
			return map[string]json.RawMessage{"spec": abi.SchemaOf[Spec](), "request": abi.SchemaOf[Request](), "reply": abi.SchemaOf[Reply]()}
		},
		register: func(caller Caller, payload []byte, back invoker) error {
			var spec Spec
			if err := specSchema().Decode(payload, &spec); err != nil {
				return BadMessage.Errorf("bad registration for %s: %s", hook, err)
			}
			return register(caller, spec, func(ctx context.Context, request Request) (reply Reply, err error) {
				body, err := jsonx.Marshal(request)
				if err == nil {
					body, err = back(ctx, body)
				}
				if err == nil {
					if err = jsonx.Strict(body, &reply); err != nil {
						err = BadMessage.Errorf("plugin %s gave a bad reply to %s: %w", caller.Module, hook, err)
					}
				}
				return reply, err
			})
		},
	}
}

// binding returns what a version may use under this name.
func (v *Version) binding(name string) (Binding, error) {
	binding, ok := v.host.bindings[name]
	switch {
	case !ok:
		return binding, BadMessage.Errorf("this dsh has no method %.80q (ABI %d)", name, abi.Version)
	case binding.Service != "" && !slices.Contains(v.Manifest.Inject, binding.Service):
		return binding, Denied.Errorf("%s needs the service %s, which the plugin does not inject", name, binding.Service)
	case binding.Grant != "" && !slices.Contains(v.policy.Grants, binding.Grant):
		return binding, Denied.Errorf("%s needs a grant: add `grants: [%s]` to the plugin's row", name, binding.Grant)
	}
	return binding, nil
}

func sleepBinding() Binding {
	return Bind(abi.Sleep, Access{}, func(ctx context.Context, _ Caller, ms int64) (abi.None, error) {
		select {
		case <-time.After(time.Duration(min(ms, 1<<40)) * time.Millisecond):
			return abi.None{}, nil
		case <-ctx.Done():
			return abi.None{}, context.Cause(ctx)
		}
	})
}
