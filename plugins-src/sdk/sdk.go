// Package sdk writes dsh plugins in Go. A plugin is a main package that calls
// [Serve] from init, built with GOOS=wasip1 GOARCH=wasm -buildmode=c-shared.
//
// Each call from the host runs in a goroutine of its own, which may block on
// [Call], [Stream] and [Sleep] for as long as it likes. What it prints is logged.
package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Plugin is a guest with config C.
type Plugin[C any] struct {
	Name   string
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
}

type handler func(ctx context.Context, request []byte) (reply []byte, _ error)

// describe sets the plugin up for a config.
func (p Plugin[C]) describe(config []byte) (*Registry, abi.Manifest) {
	r, manifest := new(Registry), abi.Manifest{ABI: abi.Version, Name: p.Name, Inject: p.Inject, Config: abi.SchemaOf[C]()}
	err := json.Unmarshal(config, &p.Defaults)
	if err == nil {
		err = p.Setup(r, p.Defaults)
	}
	if r.provides {
		Register(r, wire.ProvideService, abi.None{}, nil)
	}
	if manifest.Registrations = r.registrations; err != nil {
		manifest.Error = err.Error()
	}
	return r, manifest
}

// Register uses a hook. The handler is nil for one that is never called back.
func Register[Spec, Request, Reply any](r *Registry, hook abi.Hook[Spec, Request, Reply], spec Spec, handle func(context.Context, Request) (Reply, error)) {
	r.add(string(hook), spec, func(ctx context.Context, body []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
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
	r.registrations = append(r.registrations, abi.Registration{Method: hook, Payload: JSON(spec)})
	r.handlers = append(r.handlers, handle)
}

// Section adds a part of the system prompt. It needs the service systemPrompt.
func Section(r *Registry, section wire.Section) { Register(r, wire.AddSection, section, nil) }

// JSON encodes plain data compactly, without escaping HTML. It panics on a value
// that has no JSON form, which fails the call that is being served.
func JSON(v any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
}

// Pretty indents JSON by two spaces.
func Pretty(data json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, data, "", "  ") != nil {
		return string(data)
	}
	return indented.String()
}

// Cut splits s after limit characters.
func Cut(s string, limit int) (kept, rest string) {
	if len(s) > limit {
		for at := range s {
			if limit--; limit < 0 {
				return s[:at], s[at:]
			}
		}
	}
	return s, ""
}

// Count words a number of things, such as "1 round" or "2 rounds".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
