package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

const (
	panelChrome  = 6 // the lines around the blocks: the frame, the keys, the status and some space
	outcomeLines = 4
)

// layout is a panel as lines.
type layout struct {
	lines       []string
	controls    []control
	at          int // the control that has the focus, or -1 if there is none
	top, height int // of the lines in view
}

func (l layout) shows(line int) bool { return line >= l.top && line < l.top+l.height }

func (m *model) layOutPanel() layout {
	p := m.panel
	l := layout{at: -1}
	var ids []controlID
	for _, b := range p.blocks {
		for _, c := range controlsOf(b) {
			ids = append(ids, c.id)
		}
	}
	if len(ids) > 0 {
		l.at = max(0, slices.Index(ids, p.focus))
	}
	width := m.paint.Width - 2
	switch {
	case p.problem != "":
		l.lines = draw.Red.Wrap(p.problem, width)
	case p.loading:
		l.lines = []string{draw.Faint.Paint("Loading…")}
	}
	for _, b := range p.blocks {
		if controls := controlsOf(b); len(controls) > 0 {
			l.addControls(p, controls, width)
		} else {
			l.lines = draw.Stack(l.lines, m.paint.Block(b, width))
		}
	}
	l.height = max(1, m.height-panelChrome-len(p.outcome(width)))
	l.top = max(0, min(p.top, len(l.lines)-l.height))
	return l
}

func controlsOf(b wire.PanelBlock) (controls []control) {
	buttons := b.Buttons
	if b.Form != nil {
		submit := b.Form.Submit
		for _, field := range b.Form.Fields {
			controls = append(controls, control{id: controlID{submit.Action, submit.Value, field.Name}, field: &field})
		}
		buttons = []wire.Button{submit}
	}
	for _, button := range buttons {
		controls = append(controls, control{id: controlID{action: button.Action, value: button.Value}, button: button})
	}
	return controls
}

// addControls gives each field a line, and puts as many buttons on one as fit.
func (l *layout) addControls(p *panel, controls []control, width int) {
	column := 0
	for _, c := range controls {
		if c.field != nil {
			column = max(column, min(draw.Width(labelOf(c.field)), width/2))
		}
	}
	if len(l.lines) > 0 {
		l.lines = append(l.lines, "")
	}
	for i, c := range controls {
		marker, style := "  ", draw.Plain
		if len(l.controls) == l.at {
			marker, style = "❯ ", draw.Cyan.And(draw.Bold)
		}
		drawn, last := style.Paint(marker+"[ "+c.button.Label+" ]"), len(l.lines)-1
		switch {
		case c.field != nil:
			l.lines = append(l.lines, draw.Pad(style.Paint(marker+labelOf(c.field)), column+2)+"  "+p.drawValue(c))
		case i > 0 && controls[i-1].field == nil && ansi.StringWidth(l.lines[last]+drawn) < width:
			l.lines[last] += " " + drawn
		default:
			l.lines = append(l.lines, drawn)
		}
		c.line = len(l.lines) - 1
		l.controls = append(l.controls, c)
	}
}

func labelOf(field *wire.FormField) string {
	if field.Required {
		return field.Label + " *"
	}
	return field.Label
}

func (p *panel) drawValue(c control) string {
	value, mark := p.valueOf(c), ""
	if value != c.field.Value {
		mark = draw.Faint.Paint("  (changed)")
	}
	switch {
	case c.field.Kind == wire.CheckboxField && value == "true":
		return "[x]" + mark
	case c.field.Kind == wire.CheckboxField:
		return "[ ]" + mark
	case value == "" && c.field.Placeholder != "":
		return draw.Faint.Paint(c.field.Placeholder) + mark
	case value == "":
		return draw.Faint.Paint("…") + mark
	case c.field.Kind == wire.SecretField:
		value = "••••••"
	}
	return draw.Plain.Paint(strings.ReplaceAll(value, "\n", " ↵ ")) + mark
}

// outcome tells of the last press.
func (p *panel) outcome(width int) (lines []string) {
	switch {
	case p.working:
		return []string{"", draw.Faint.Paint("Working…")}
	case p.failed:
		lines = draw.Hang(draw.Red.Paint("✗ "), draw.Red.Wrap(p.said, width-2))
	case p.said != "":
		lines = draw.Hang(draw.Green.Paint("✓ "), draw.Plain.Wrap(p.said, width-2))
	default:
		return nil
	}
	return append([]string{""}, lines[:min(len(lines), outcomeLines)]...)
}

// drawPanel returns the live lines while a panel has the keyboard.
func (m *model) drawPanel() []string {
	p, l, width := m.panel, m.layOutPanel(), m.paint.Width
	end := min(len(l.lines), l.top+l.height)
	var place, hint string
	if len(l.lines) > l.height {
		place = fmt.Sprintf("lines %d–%d of %d", l.top+1, end, len(l.lines))
	}
	keys := "↑↓ scrolls · esc closes"
	if l.at >= 0 {
		keys = "↑↓ or tab moves · enter presses · esc closes"
		if c := l.controls[l.at]; c.field != nil && l.shows(c.line) {
			keys, hint = "↑↓ or tab moves · enter changes · esc closes", c.field.Hint
		}
	}
	body := slices.Concat(l.lines[l.top:end], p.outcome(width-2))
	lines := slices.Concat(
		[]string{""},
		draw.Framed(p.title, p.owner, body, draw.Join(place, hint), width),
		[]string{draw.Cut(draw.Faint.Paint("  "+keys), width)},
		m.paint.StatusItems(m.plugged.screen.Status))
	return tail(slices.Concat(tail(m.work, m.height-1-len(lines)), lines), m.height)
}
