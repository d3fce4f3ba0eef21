package sdktest

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Status draws a status item.
func (h *Host) Status(name string, scene wire.Scene) (wire.StatusText, error) {
	h.t.Helper()
	return Invoke(h.t.Context(), h, wire.AddStatusItem, name, scene)
}

// Panel draws a panel.
func (h *Host) Panel(name string, scene wire.Scene) ([]wire.PanelBlock, error) {
	h.t.Helper()
	return Invoke(h.t.Context(), h, wire.AddPanel, name, scene)
}

// Press presses a button in a session, with its form's values in JSON, which may be
// empty. It returns the line for the user.
func (h *Host) Press(session string, button wire.Button, fields string) (string, error) {
	h.t.Helper()
	call := wire.ActionCall{Session: session, Value: button.Value, Fields: json.RawMessage(cmp.Or(fields, "{}"))}
	return Invoke(h.t.Context(), h, wire.AddAction, button.Action, call)
}

// CallPage does what dsh.call does in a page. The message and the answer are JSON.
func (h *Host) CallPage(name, message string) (string, error) {
	h.t.Helper()
	answer, err := Invoke(h.t.Context(), h, wire.AddPage, name, json.RawMessage(message))
	return string(answer), err
}

func fakeRefresh(h *Host) {
	Fake(h, wire.RefreshSlots, func(context.Context, abi.None) (abi.None, error) { return abi.None{}, nil })
}
