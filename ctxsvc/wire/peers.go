package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// PluginPrefix keeps guests' names apart from the harness's. The module
// notes.wasm has the service plugin:notes, and its methods and events have names
// such as plugin:notes/add.
const PluginPrefix = "plugin:"

// A guest's own service.
const (
	// ProvideMethod adds the method with this full name to the plugin's own service.
	//
	// Service: none. Grant: none.
	ProvideMethod abi.Hook[Named, json.RawMessage, json.RawMessage] = "services.method"
	// ProvideService lets other plugins inject the plugin's service. It comes last in a manifest, and is never
	// called.
	//
	// Service: none. Grant: none.
	ProvideService abi.Hook[abi.None, abi.None, abi.None] = "services.provide"
	// CallService calls a method of another plugin's service, which this one must inject.
	//
	// Service: none. Grant: plugin:NAME.
	CallService abi.Method[ServiceCall, json.RawMessage] = "services.call"
)

// Named is something with a name.
type Named struct {
	Name string `json:"name"`
}

// ServiceCall is one use of a guest's method.
type ServiceCall struct {
	Name    string          `json:"name"`
	Request json.RawMessage `json:"request,omitzero"`
}

// Guests' own events.
const (
	// Listen hears a plugin's event. Its own need no grant.
	//
	// Service: none. Grant: events:plugin:NAME.
	Listen abi.Hook[EventListener, json.RawMessage, json.RawMessage] = "events.listen"
	// Dispatch sends one of the plugin's own events to its listeners, and answers with their answer or the
	// default.
	//
	// Service: none. Grant: none.
	Dispatch abi.Method[Dispatching, json.RawMessage] = "events.dispatch"
)

// EventListener is [Listener] for a guest's event.
type EventListener struct {
	Name      string `json:"name"`
	Prepend   bool   `json:"prepend,omitzero"`
	TimeoutMs int64  `json:"timeoutMs,omitzero" min:"1"`
}

// Mode is how an event reaches its listeners.
type Mode string

// The modes.
const (
	Emit      Mode = "emit"      // queues a notice for each
	Parallel  Mode = "parallel"  // calls all at once and waits
	Serial    Mode = "serial"    // asks each in turn until one answers other than null
	Bail      Mode = "bail"      // the same, since any guest may take its time
	Waterfall Mode = "waterfall" // each wraps the rest, which it runs with [Next]
)

// Dispatching is an event to send.
type Dispatching struct {
	Name    string          `json:"name"`
	Mode    Mode            `json:"mode" enum:"emit,parallel,serial,bail,waterfall"`
	Payload json.RawMessage `json:"payload,omitzero"`
	Default json.RawMessage `json:"default,omitzero" doc:"the answer if no listener gives one, and the end of a waterfall"`
}
