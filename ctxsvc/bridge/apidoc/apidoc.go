// Package apidoc describes the host API to the authors of plugins, from its declarations: as
// JSON Schemas, as a reference page, and as types for TypeScript and Rust.
package apidoc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// API is the whole of the host API, or a part of it. Each list is sorted.
type API struct {
	Methods []wasm.Binding
	Events  []Event
	Grants  []bridge.GrantKind
}

// Event is a type of session event.
type Event struct {
	Type, Doc string
	Data      reflect.Type
}

// EventOf describes a declared type of event.
func EventOf[T any](eventType session.Type[T], doc string) Event {
	return Event{Type: string(eventType), Doc: doc, Data: reflect.TypeFor[T]()}
}

// Describe returns the API of a host with these bindings, whose sessions log these events.
func Describe(bindings map[string]wasm.Binding, events []Event) API {
	api := API{Events: slices.Clone(events), Grants: bridge.GrantKinds()}
	for _, name := range slices.Sorted(maps.Keys(bindings)) {
		api.Methods = append(api.Methods, bindings[name])
	}
	for eventType, doc := range bridge.RunEvents() {
		api.Events = append(api.Events, EventOf(eventType, doc))
	}
	slices.SortFunc(api.Events, func(a, b Event) int { return strings.Compare(a.Type, b.Type) })
	return api
}

// Only keeps the methods and the events that have these names, and the grants that they need.
func (api API) Only(names ...string) (part API, _ error) {
	var all []string
	for _, method := range api.Methods {
		if all = append(all, method.Name); slices.Contains(names, method.Name) {
			part.Methods = append(part.Methods, method)
		}
	}
	for _, event := range api.Events {
		if all = append(all, event.Type); slices.Contains(names, event.Type) {
			part.Events = append(part.Events, event)
		}
	}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return API{}, fmt.Errorf("there is no method or event %q: there are %s", name, strings.Join(all, ", "))
		}
	}
	for _, kind := range api.Grants {
		if slices.ContainsFunc(part.Methods, func(m wasm.Binding) bool { return grantOf(m) == kind.Syntax }) {
			part.Grants = append(part.Grants, kind)
		}
	}
	return part, nil
}

// The kinds of method.
const (
	hook   = "hook"
	stream = "stream"
	call   = "call"
)

func kindOf(method wasm.Binding) string {
	switch types := method.Types(); {
	case types["spec"] != nil:
		return hook
	case types["item"] != nil:
		return stream
	}
	return call
}

func (api API) ofKind(kind string) []wasm.Binding {
	return slices.DeleteFunc(slices.Clone(api.Methods), func(m wasm.Binding) bool { return kindOf(m) != kind })
}

func grantOf(method wasm.Binding) string { return cmp.Or(method.Grant, method.Checks) }

// docWithNeeds is the comment of a method in a generated file.
func docWithNeeds(method wasm.Binding) string {
	doc := method.Doc
	if method.Service != "" {
		doc += " Service: " + method.Service + "."
	}
	if grant := grantOf(method); grant != "" {
		doc += " Grant: " + grant + "."
	}
	return strings.TrimSpace(doc)
}

// Schemas returns the API as an object whose types are JSON Schemas.
func (api API) Schemas() map[string]any {
	type method struct {
		Kind    string                     `json:"kind"`
		Doc     string                     `json:"doc,omitzero"`
		Service string                     `json:"service,omitzero"`
		Grant   string                     `json:"grant,omitzero"`
		Checks  string                     `json:"requestGrant,omitzero"`
		Paced   bool                       `json:"paced,omitzero"`
		Schemas map[string]json.RawMessage `json:"schemas"`
	}
	type event struct {
		Doc    string          `json:"doc,omitzero"`
		Schema json.RawMessage `json:"schema"`
	}
	methods, events, grants := map[string]method{}, map[string]event{}, map[string]string{}
	for _, m := range api.Methods {
		methods[m.Name] = method{kindOf(m), m.Doc, m.Service, m.Grant, m.Checks, m.Paced(), m.Schemas()}
	}
	for _, e := range api.Events {
		events[e.Type] = event{e.Doc, abi.SchemaOfType(e.Data)}
	}
	for _, kind := range api.Grants {
		grants[kind.Syntax] = kind.Meaning()
	}
	return map[string]any{"abi": abi.Version, "methods": methods, "events": events, "grants": grants}
}
