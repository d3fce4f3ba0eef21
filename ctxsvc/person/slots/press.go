package slots

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Repeated is the code of a press that did nothing, because the same one is under way or has only just begun.
const Repeated fault.Code = "SLOT_PRESS_REPEATED"

const (
	doublePress    = 500 * time.Millisecond
	actionTimeouts = 3 // An action may take this many times as long as a drawing.
	maxFieldBytes  = 64 << 10
)

// Press is the user's press of a button in the open panel.
type Press struct {
	Panel   string            `json:"panel"`
	Session string            `json:"session"` // that was on the screen
	Action  string            `json:"action"`
	Value   string            `json:"value"`
	Typed   map[string]string `json:"typed"` // the fields of its form that the user has changed
}

type pressKey struct{ panel, action, value string }

// presses holds when each recent press may be repeated, or the zero time while it is under way.
type presses map[pressKey]time.Time

// Press calls the action of a button that is on the screen, and returns the plugin's line for the user.
func (v *Viewer) Press(ctx context.Context, press Press) (string, error) {
	began, key := time.Now(), pressKey{press.Panel, press.Action, press.Value}
	s, action, call, err := v.admit(press, key)
	if err != nil {
		return "", err
	}
	defer func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.presses[key] = began.Add(doublePress)
	}()
	defer s.refreshPlugin(action.Plugin)
	said, err := within(ctx, actionTimeouts*s.timeout(), func(ctx context.Context) (string, error) {
		return action.act(ctx, call)
	})
	return sentence(said), err
}

func (v *Viewer) admit(press Press, key pressKey) (_ *Service, action *entry, call wire.ActionCall, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.presses, func(_ pressKey, until time.Time) bool { return !until.IsZero() && time.Now().After(until) })
	if _, recent := v.presses[key]; recent {
		return nil, nil, call, Repeated.Errorf("that button has just been pressed")
	}
	d := v.drawings[panelKey(press.Panel)]
	form, shown := d.formOf(press)
	if !shown || press.Session != v.session {
		return nil, nil, call, fault.Code("SLOT_BUTTON_GONE").Errorf("the panel no longer has that button")
	}
	if action, err = find(&v.service.actions, d.asked.entry.Plugin+"/"+press.Action); err != nil {
		return nil, nil, call, err
	}
	values, err := readFields(form, press.Typed)
	if err != nil {
		return nil, nil, call, err
	}
	v.presses[key] = time.Time{}
	return v.service, action, wire.ActionCall{Session: v.session, Value: press.Value, Fields: jsonx.Must(values)}, nil
}

// formOf returns the fields that a button submits, if the drawing has that button.
func (d *drawing) formOf(press Press) (fields []wire.FormField, shown bool) {
	if d == nil {
		return nil, false
	}
	isPressed := func(b wire.Button) bool { return b.Action == press.Action && b.Value == press.Value }
	for _, b := range d.blocks {
		if b.Form != nil && isPressed(b.Form.Submit) {
			return b.Form.Fields, true
		} else if slices.ContainsFunc(b.Buttons, isPressed) {
			return nil, true
		}
	}
	return nil, false
}

func readFields(fields []wire.FormField, typed map[string]string) (map[string]any, error) {
	values := map[string]any{}
	for _, field := range fields {
		given, changed := typed[field.Name]
		if !changed {
			given = field.Value
		}
		if field.Required && (strings.TrimSpace(given) == "" || field.Kind == wire.CheckboxField && given != "true") {
			return nil, fault.Code("FIELD_REQUIRED").Errorf("%s is required", field.Label)
		}
		value, err := ReadField(field, given)
		if err != nil {
			return nil, err
		} else if value != nil {
			values[field.Name] = value
		}
	}
	return values, nil
}

// ReadField returns the string, number or boolean that a field's text stands for. An empty number is nil.
func ReadField(field wire.FormField, given string) (any, error) {
	switch {
	case len(given) > maxFieldBytes:
		return nil, fault.Code("FIELD_TOO_LONG").Errorf("%s is longer than %d KiB", field.Label, maxFieldBytes>>10)
	case field.Kind == wire.CheckboxField:
		return given == "true", nil
	case field.Kind == wire.ChoiceField && given != "" && !slices.Contains(field.Options, given):
		return nil, fault.Code("FIELD_NOT_OFFERED").Errorf("%s must be one of its options", field.Label)
	case field.Kind != wire.NumberField:
		return given, nil
	}
	if given = strings.TrimSpace(given); given == "" {
		return nil, nil
	}
	if whole, err := strconv.ParseInt(given, 10, 64); err == nil { // A float would round a long id.
		return whole, nil
	}
	number, err := strconv.ParseFloat(given, 64)
	if err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
		return nil, fault.Code("FIELD_NOT_A_NUMBER").Errorf("%s must be a number", field.Label)
	}
	return number, nil
}
