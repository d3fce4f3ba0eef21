package chat

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// panel is blocks that the keyboard moves through: a plugin's own, or the form of its settings.
type panel struct {
	title, owner string
	slot         string // the id of a plugin's own
	blocks       []wire.PanelBlock
	loading      bool
	problem      string // It shows in place of the blocks.

	submit func(ctx context.Context, button wire.Button, typed map[string]string) (said string, _ error)
	reload func() // reads the blocks again after a success, if nothing else does

	typed   drafts
	focus   controlID
	top     int // the first line in view
	working bool
	said    string
	failed  bool
}

// controlID names a button, or a field of the form that the button submits. It outlasts a redrawing.
type controlID struct{ action, value, field string }

// drafts is what has been typed in fields and not yet accepted.
type drafts map[controlID]string

// control is a field or a button on one of a panel's lines.
type control struct {
	id     controlID
	line   int
	field  *wire.FormField // nil for a button
	button wire.Button
}

// newPanel returns a panel that has whatever was typed when the one with this key was last open.
func (m *model) newPanel(key, title, owner string) *panel {
	if m.drafts == nil {
		m.drafts = map[string]drafts{}
	}
	if m.drafts[key] == nil {
		m.drafts[key] = drafts{}
	}
	return &panel{title: title, owner: owner, typed: m.drafts[key]}
}

func (p *panel) valueOf(c control) string {
	if value, changed := p.typed[c.id]; changed {
		return value
	}
	return c.field.Value
}

// showsPanel is false while an approval or a question waits, since that comes first.
func (m *model) showsPanel() bool { return m.panel != nil && m.asking == nil }

func (m *model) pressInPanel(key tea.KeyPressMsg) tea.Cmd {
	p := m.panel
	l := m.layOutPanel()
	switch name := key.String(); name {
	case "esc", "ctrl+c":
		m.panel = nil
		return m.refresh()
	case "ctrl+z":
		return tea.Suspend
	case "down", "ctrl+n", "right":
		p.step(l, 1)
	case "up", "ctrl+p", "left":
		p.step(l, -1)
	case "tab":
		p.jump(l, 1)
	case "shift+tab":
		p.jump(l, -1)
	case "pgdown":
		p.scroll(l, l.height)
	case "pgup":
		p.scroll(l, -l.height)
	default:
		if l.at >= 0 && l.shows(l.controls[l.at].line) {
			return m.useControl(l.controls[l.at], key)
		}
	}
	return nil
}

// step goes to the next control if that is in view or just beyond it, and otherwise scrolls.
func (p *panel) step(l layout, by int) {
	next := l.at + by
	if next < 0 || next >= len(l.controls) || !l.shows(l.controls[next].line) && !l.shows(l.controls[next].line-by) {
		p.scroll(l, by)
		return
	}
	p.jump(l, by)
}

// jump goes to the next control, wherever that is.
func (p *panel) jump(l layout, by int) {
	if len(l.controls) == 0 {
		return
	}
	if !l.shows(l.controls[l.at].line) && (l.controls[l.at].line-l.top)*by > 0 {
		by = 0 // The focus is on one that has yet to be seen.
	}
	c := l.controls[(l.at+by+len(l.controls))%len(l.controls)]
	p.focus, p.top = c.id, min(max(l.top, c.line-l.height+1), c.line)
}

// scroll takes the focus along if it would leave the view.
func (p *panel) scroll(l layout, by int) {
	l.top = max(0, min(l.top+by, len(l.lines)-l.height))
	p.top = l.top
	inView := slices.IndexFunc(l.controls, func(c control) bool { return l.shows(c.line) })
	if inView >= 0 && !l.shows(l.controls[l.at].line) {
		p.focus = l.controls[inView].id
	}
}

func (m *model) useControl(c control, key tea.KeyPressMsg) tea.Cmd {
	p, chosen := m.panel, key.String() == "enter" || key.String() == "space"
	p.focus = c.id
	set := func(value string) tea.Cmd {
		p.typed[c.id] = value
		return nil
	}
	isText := c.field != nil && c.field.Kind != wire.CheckboxField && c.field.Kind != wire.ChoiceField
	switch {
	case isText && (chosen || key.Text != "" || key.String() == "backspace"):
		m.prompt(p.owner+": "+c.field.Label, c.field.Placeholder, c.field.Kind == wire.SecretField, set)
		m.picker.field.Set(p.valueOf(c))
		if !chosen {
			edit(&m.picker.field, key)
		}
		return nil
	case !chosen:
		return nil
	case c.field == nil:
		return m.pressButton(c)
	case c.field.Kind == wire.CheckboxField:
		return set(strconv.FormatBool(p.valueOf(c) != "true"))
	}
	var options []option
	for _, offered := range c.field.Options {
		options = append(options, option{label: offered, value: offered})
	}
	if !c.field.Required {
		options = append(options, option{label: "(not set)", detail: c.field.Placeholder})
	}
	return m.pick(p.owner+": "+c.field.Label, "", options, set)
}

// pasteInPanel opens the field that has the focus, and reports whether there is one to paste in.
func (m *model) pasteInPanel() bool {
	l := m.layOutPanel()
	if l.at >= 0 && l.shows(l.controls[l.at].line) {
		if c := l.controls[l.at]; c.field != nil && c.field.Kind != wire.CheckboxField {
			m.useControl(c, tea.KeyPressMsg{Code: tea.KeyEnter})
		}
	}
	return m.picker != nil
}

// pressButton keeps what was typed until it has been accepted.
func (m *model) pressButton(c control) tea.Cmd {
	ctx, p := m.ctx, m.panel
	if p.working {
		return nil
	}
	typed, sent := map[string]string{}, drafts{}
	for id, value := range p.typed {
		if id.action == c.id.action && id.value == c.id.value {
			typed[id.field], sent[id] = value, value
		}
	}
	p.working = true
	return func() tea.Msg {
		said, err := p.submit(ctx, c.button, typed)
		return step(func(m *model) tea.Cmd {
			p.working = false
			switch {
			case errors.Is(err, slots.Repeated):
			case err != nil && m.panel != p:
				m.fail(errors.New(p.owner + ": " + err.Error()))
			case err != nil:
				p.said, p.failed = err.Error(), true
			default:
				p.said, p.failed = said, false
				maps.DeleteFunc(p.typed, func(id controlID, value string) bool {
					was, ok := sent[id]
					return ok && was == value
				})
				if p.reload != nil {
					p.reload()
				}
			}
			return m.refresh()
		})
	}
}
