package bridge

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const usageGrant = "usage"

func slotAPI() family {
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.AddStatusItem, addStatusItem),
			bindHook(wire.AddPanel, addPanel),
			bindHook(wire.AddAction, addAction),
			bindHook(wire.AddPage, addPage),
			bindHook(wire.AddTheme, addTheme),
			bind(wire.RefreshSlots, refreshSlots),
		},
		grants: []GrantKind{{
			Syntax: "panels", Code: "MAY_SHOW_PANELS",
			May: "show status items and panels, marked as its own, and read what you enter in them",
		}, {
			Syntax: "pages", Code: "MAY_SHOW_PAGES",
			May: "run pages of its own in your browser, in a frame that is cut off from the rest of the app",
		}, {
			Syntax: usageGrant, Code: "MAY_SEE_USAGE", wanted: wantsUsage,
			May: "see how many tokens the session on your screen has used, and what they cost",
		}},
	}
}

func wantsUsage(manifest *abi.Manifest) []string {
	type spec struct {
		Usage bool `json:"usage"`
	}
	for _, hook := range []string{string(wire.AddStatusItem), string(wire.AddPanel)} {
		if slices.Contains(specsOf[spec](manifest, hook), spec{Usage: true}) {
			return []string{""} // The grant has no argument.
		}
	}
	return nil
}

func checkUsage(guest wasm.Caller, wanted bool) error {
	if wanted && !slices.Contains(guest.Grants, usageGrant) {
		return needsGrant("seeing a session's usage", usageGrant)
	}
	return nil
}

func addStatusItem(
	guest wasm.Caller, spec wire.StatusItem, draw func(context.Context, wire.Scene) (wire.StatusText, error),
) error {
	if err := checkUsage(guest, spec.Usage); err != nil {
		return err
	}
	return slots.Key.Use(guest.Context).AddStatus(guest.Context, spec, draw)
}

func addPanel(
	guest wasm.Caller, spec wire.Panel, draw func(context.Context, wire.Scene) ([]wire.PanelBlock, error),
) error {
	if err := checkUsage(guest, spec.Usage); err != nil {
		return err
	}
	return slots.Key.Use(guest.Context).AddPanel(guest.Context, spec, draw)
}

func addAction(guest wasm.Caller, spec wire.Named, act func(context.Context, wire.ActionCall) (string, error)) error {
	return slots.Key.Use(guest.Context).AddAction(guest.Context, spec.Name, act)
}

func addPage(
	guest wasm.Caller, spec wire.FramedPage, serve func(context.Context, json.RawMessage) (json.RawMessage, error),
) error {
	return slots.Key.Use(guest.Context).AddPage(guest.Context, spec, serve)
}

func addTheme(guest wasm.Caller, spec wire.Theme, _ func(context.Context, abi.None) (abi.None, error)) error {
	return slots.Key.Use(guest.Context).AddTheme(guest.Context, spec)
}

func refreshSlots(_ context.Context, guest wasm.Caller, _ abi.None) (abi.None, error) {
	slots.Key.Use(guest.Context).Refresh(guest.Context)
	return abi.None{}, nil
}
