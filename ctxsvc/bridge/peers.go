package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type handler = func(context.Context, json.RawMessage) (json.RawMessage, error)

// peerAPI is for guests' own services and events.
func peerAPI(all *guests) family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.ProvideMethod, all.provideMethod),
			bindHook(wire.ProvideService, all.provideService),
			bind(wire.CallService, callService),
			bindHook(wire.Listen, all.listen),
			bind(wire.Dispatch, dispatch),
			bind(wire.Next, runNext),
		},
		grants: []GrantKind{{
			Syntax: "plugin:NAME", Code: "MAY_USE_PLUGIN",
			May:    "use the service of the plugin %s, which acts with its own grants",
			wanted: injectedPlugins,
		}, {
			Syntax: "events:plugin:NAME", Code: "MAY_HEAR_PLUGIN",
			May:    "hear and answer the events of the plugin %s",
			wanted: heardPlugins,
		}},
	}
}

func injectedPlugins(manifest *abi.Manifest) (names []string) {
	for _, service := range manifest.Inject {
		if name, ok := strings.CutPrefix(service, wire.PluginPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

func heardPlugins(manifest *abi.Manifest) (names []string) {
	for _, event := range namesOf(wire.Listen)(manifest) {
		if owner, err := ownerOf(event); err == nil && owner != wire.PluginPrefix+manifest.Name {
			names = append(names, strings.TrimPrefix(owner, wire.PluginPrefix))
		}
	}
	return names
}

func serviceOf(guest wasm.Caller) string { return wire.PluginPrefix + guest.Module }

// ownerOf returns the service that a guest's method or event belongs to.
func ownerOf(name string) (string, error) {
	owner, rest, _ := strings.Cut(name, "/")
	if rest == "" || !strings.HasPrefix(owner, wire.PluginPrefix) {
		return "", wasm.BadMessage.Errorf("%.80q is not of the form %sNAME/what", name, wire.PluginPrefix)
	}
	return owner, nil
}

func checkOwn(guest wasm.Caller, name string) error {
	owner, err := ownerOf(name)
	if err == nil && owner != serviceOf(guest) {
		err = wasm.Denied.Errorf("%.80q is not this plugin's: the names of %s.wasm start with %s/",
			name, guest.Module, serviceOf(guest))
	}
	return err
}

func (all *guests) provideMethod(guest wasm.Caller, method wire.Named, call handler) error {
	own, err := all.hold(guest.Context)
	if err != nil {
		return err
	}
	if err := checkOwn(guest, method.Name); err != nil {
		return err
	}
	return own.methods.Add(guest.Context.In(nil), "method", method.Name, call)
}

// provideService is a registration of its own because it is the same in every
// version, so consumers run on while the methods change.
func (all *guests) provideService(
	guest wasm.Caller, _ abi.None, _ func(context.Context, abi.None) (abi.None, error),
) error {
	own, err := all.hold(guest.Context)
	if err != nil {
		return err
	}
	if own.service != nil { // The row's grants changed, and a service has room for one provider.
		own.service.Dispose()
	}
	provide := func(c *cordis.Context) error { return cordis.Key[*shared](serviceOf(guest)).Provide(c, own) }
	own.service, err = guest.Context.Effect("service", provide)
	return err
}

func callService(ctx context.Context, guest wasm.Caller, call wire.ServiceCall) (json.RawMessage, error) {
	service, err := ownerOf(call.Name)
	if err != nil {
		return nil, err
	}
	if ctx, err = deeper(ctx); err != nil {
		return nil, err
	}
	provider, err := injected(guest, service)
	if err != nil {
		return nil, wasm.Denied.Errorf("%s needs the service %s, which the plugin does not inject", call.Name, service)
	}
	// The provider serves with its own grants and state.
	if !slices.Contains(guest.Grants, service) {
		return nil, needsGrant("calling "+call.Name, service)
	}
	method, _, ok := provider.methods.Lookup(nil, call.Name)
	if !ok {
		return nil, wasm.BadMessage.Errorf("the service %s has no method %.80q", service, call.Name)
	}
	return method(ctx, call.Request)
}

// injected is Key.Use for a name that a guest chose, and so may not inject.
func injected(guest wasm.Caller, service string) (_ *shared, err error) {
	defer cordis.Recover(&err)
	return cordis.Key[*shared](service).Use(guest.Context), nil
}

// topics are a guest's event in each mode. The sender chooses, so a listener joins all.
type topics struct {
	emit      cordis.Emit[emission]
	parallel  cordis.Parallel[json.RawMessage]
	serial    cordis.Serial[json.RawMessage, json.RawMessage]
	waterfall cordis.Waterfall[json.RawMessage, json.RawMessage]
}

type emission struct {
	origin  context.Context
	payload json.RawMessage
}

func topicsOf(event string) topics {
	return topics{
		cordis.Emit[emission](event + " emit"),
		cordis.Parallel[json.RawMessage](event + " parallel"),
		cordis.Serial[json.RawMessage, json.RawMessage](event + " serial"),
		cordis.Waterfall[json.RawMessage, json.RawMessage](event + " waterfall"),
	}
}

func (all *guests) listen(guest wasm.Caller, spec wire.EventListener, call handler) error {
	owner, err := ownerOf(spec.Name)
	if err != nil {
		return err
	}
	if grant := "events:" + owner; owner != serviceOf(guest) && !slices.Contains(guest.Grants, grant) {
		return needsGrant("listening to "+spec.Name, grant)
	}
	options := wire.Listener{Prepend: spec.Prepend, TimeoutMs: spec.TimeoutMs}
	l := listener[json.RawMessage, json.RawMessage]{subscription{guest, options, spec.Name}, call}
	notify, err := l.notifier(all)
	if err != nil {
		return err
	}
	event := topicsOf(spec.Name)
	return errors.Join(
		event.emit.On(l.Context, func(e emission) error {
			notify(e.origin, len(e.payload), func() json.RawMessage { return e.payload })
			return nil
		}, l.options()...),
		event.parallel.On(l.Context, func(ctx context.Context, payload json.RawMessage) error {
			_, err := l.ask(ctx, payload)
			return err
		}, l.options()...),
		event.serial.On(l.Context, func(ctx context.Context, payload json.RawMessage) (*json.RawMessage, error) {
			answer, err := l.ask(ctx, payload)
			if isNull(answer) {
				return nil, err
			}
			return &answer, err
		}, l.options()...),
		event.waterfall.On(l.Context, l.around, l.options()...),
	)
}

func dispatch(ctx context.Context, guest wasm.Caller, d wire.Dispatching) (json.RawMessage, error) {
	if err := checkOwn(guest, d.Name); err != nil {
		return nil, err
	}
	ctx, err := deeper(ctx)
	if err != nil {
		return nil, err
	}
	switch event := topicsOf(d.Name); d.Mode {
	case wire.Emit:
		event.emit.Notify(guest.Context, emission{ctx, d.Payload})
		return d.Default, nil
	case wire.Parallel:
		return d.Default, event.parallel.Run(ctx, guest.Context, d.Payload)
	case wire.Serial, wire.Bail:
		answer, err := event.serial.Run(ctx, guest.Context, d.Payload)
		return *cmp.Or(answer, &d.Default), err
	case wire.Waterfall:
		byDefault := func(context.Context) (json.RawMessage, error) { return d.Default, nil }
		return event.waterfall.Run(ctx, guest.Context, d.Payload, byDefault)
	}
	return nil, wasm.BadMessage.Errorf("mode must be emit, parallel, serial, bail or waterfall, not %.40q", d.Mode)
}
