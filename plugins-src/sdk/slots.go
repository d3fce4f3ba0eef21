package sdk

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Carded is a tool's value that shows to people as a card. It needs no service.
type Carded interface{ Card() []wire.PanelBlock }

// Status adds an item to the status line. It needs the service slots and the grant panels.
func Status(r *Registry, item wire.StatusItem, draw func(context.Context, wire.Scene) (wire.StatusText, error)) {
	Register(r, wire.AddStatusItem, item, draw)
}

// Panel adds a panel. It needs the service slots and the grant panels.
func Panel(r *Registry, panel wire.Panel, draw func(context.Context, wire.Scene) ([]wire.PanelBlock, error)) {
	Register(r, wire.AddPanel, panel, draw)
}

// Action serves the buttons that name it. A form's values are decoded into Fields. What act
// returns is shown to the user, and the plugin's slots are drawn again.
func Action[Fields any](r *Registry, name string, act func(context.Context, wire.ActionCall, Fields) (string, error)) {
	Register(r, wire.AddAction, wire.Named{Name: name}, func(ctx context.Context, call wire.ActionCall) (string, error) {
		fields, err := Decode[Fields](call.Fields)
		if err != nil {
			return "", err
		}
		return act(ctx, call, fields)
	})
}

// Page adds a page to the browser app. Serve answers its script's dsh.call(request), and may
// be nil. It needs the service slots and the grant pages.
func Page[Request, Reply any](r *Registry, page wire.FramedPage, serve func(context.Context, Request) (Reply, error)) {
	Register(r, wire.AddPage, page, func(ctx context.Context, message json.RawMessage) (json.RawMessage, error) {
		if serve == nil {
			return nil, errors.New("the page takes no calls")
		}
		request, err := Decode[Request](message)
		if err != nil {
			return nil, err
		}
		reply, err := serve(ctx, request)
		return JSON(reply), err
	})
}

// Theme offers a theme. It needs the service slots.
func Theme(r *Registry, theme wire.Theme) { Register(r, wire.AddTheme, theme, nil) }

// Refresh has the plugin's status items and panels drawn again, and tells its pages. It needs the service slots.
func Refresh(ctx context.Context) error {
	_, err := Call(ctx, wire.RefreshSlots, abi.None{})
	return err
}
