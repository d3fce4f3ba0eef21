// Package sdk writes dsh plugins in Go. A plugin is a main package that calls
// [Serve] from init, built with GOOS=wasip1 GOARCH=wasm -buildmode=c-shared.
//
// Each call from the host runs in a goroutine of its own, which may block on
// [Call], [Stream] and [Sleep] for as long as it likes. What it prints is logged.
package sdk

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Plugin is a guest with config C.
type Plugin[C any] struct {
	Name        string // its identity: that of its row, state and service
	Version     string
	Description string
	MinDsh      string // the earliest release of dsh that can run it, such as 0.4.0

	Inject []string // the services whose methods it uses
	// Defaults is the config, as far as the row does not set it. See
	// [abi.SchemaOf] for the struct tags.
	Defaults C
	// Setup registers what the plugin adds. It runs for each new instance, cannot
	// call the host, and must register the same things whenever the config is the same.
	Setup func(*Registry, C) error
}

// Registry collects what a plugin adds.
type Registry struct {
	registrations []abi.Registration
	handlers      []handler
	provides      bool
	describing    bool // The host wants the manifest, and not only handlers.
}

type handler func(ctx context.Context, request []byte) (reply []byte, _ error)

// setUp fills r for a config.
func (p Plugin[C]) setUp(r *Registry, config []byte) error {
	err := json.Unmarshal(config, &p.Defaults)
	if err == nil {
		err = p.Setup(r, p.Defaults)
	}
	if r.provides {
		Register(r, wire.ProvideService, abi.None{}, nil)
	}
	return err
}

// describe sets the plugin up for a config, and says what it has registered.
func (p Plugin[C]) describe(config []byte) (*Registry, abi.Manifest) {
	r := &Registry{describing: true}
	manifest := abi.Manifest{ABI: abi.Version, Name: p.Name, Inject: p.Inject, Config: withDefaults(abi.SchemaOf[C](), p.Defaults)}
	manifest.Version, manifest.Description, manifest.MinDsh = p.Version, p.Description, p.MinDsh
	if err := p.setUp(r, config); err != nil {
		manifest.Error = err.Error()
	}
	manifest.Registrations = r.registrations
	return r, manifest
}

// withDefaults puts a config's defaults in its schema, for the settings form.
func withDefaults(schema json.RawMessage, defaults any) json.RawMessage {
	values, err := json.Marshal(defaults)
	if err != nil || values[0] != '{' || string(schema) == "{}" {
		return schema
	}
	return slices.Concat([]byte(`{"default":`), values, []byte(","), schema[1:])
}

// Register uses a hook. The handler is nil for one that is never called back.
func Register[Spec, Request, Reply any](
	r *Registry,
	hook abi.Hook[Spec, Request, Reply],
	spec Spec,
	handle func(context.Context, Request) (Reply, error),
) {
	r.add(string(hook), spec, func(ctx context.Context, body []byte) ([]byte, error) {
		request, err := Decode[Request](body)
		if err != nil {
			return nil, err
		}
		reply, err := handle(ctx, request)
		if err != nil {
			return nil, err
		}
		return JSON(reply), nil
	})
}

func (r *Registry) add(hook string, spec any, handle handler) {
	if r.describing {
		r.registrations = append(r.registrations, abi.Registration{Method: hook, Payload: JSON(spec)})
	}
	r.handlers = append(r.handlers, handle)
}

// Section adds a part of the system prompt. It needs the service systemPrompt.
func Section(r *Registry, section wire.Section) { Register(r, wire.AddSection, section, nil) }
