package chat

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/chat/editor"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/internal/text"
)

const sessionsToOffer = 1000

// picker asks for one value, in a field of its own. With options, the field searches them.
type picker struct {
	title, placeholder string
	options            []option
	secret             bool
	choose             func(value string) tea.Cmd

	field editor.Editor
	menu  menu
}

// pick offers options, or says why there are none.
func (m *model) pick(title, none string, options []option, choose func(value string) tea.Cmd) tea.Cmd {
	if len(options) == 0 {
		return m.note(none)
	}
	m.picker = &picker{title: title, placeholder: "type to search", options: options, choose: choose}
	m.picker.search()
	return nil
}

func (p *picker) search() { p.menu = menu{options: matching(p.options, p.field.Text())} }

func (m *model) pressInPicker(key tea.KeyPressMsg) tea.Cmd {
	p := m.picker
	name := key.String()
	chosen := name == "enter" && (p.options == nil || len(p.menu.options) > 0)
	if !chosen && name != "esc" && name != "ctrl+c" {
		if !p.menu.move(name) {
			edit(&p.field, key)
			p.search()
		}
		return nil
	}
	m.picker = nil
	m.asking.wait()
	switch {
	case !chosen:
		return nil
	case p.options == nil:
		return p.choose(strings.TrimSpace(p.field.Text()))
	}
	return p.choose(p.menu.options[p.menu.selected].value)
}

func (p *picker) head(paint *draw.Painter) []string {
	return append([]string{""}, draw.Bold.Wrap(p.title, paint.Width)...)
}

// shown returns the field as the screen may show it.
func (p *picker) shown(width int) *editor.Editor {
	field := p.field
	if p.secret {
		field.Set(strings.Repeat("•", min(len(p.field.Text()), width-2)))
	}
	field.Width = width
	return &field
}

func (p *picker) foot(width int) []string {
	keys := "  ↑↓ moves · enter chooses · esc cancels"
	if p.options == nil {
		keys = "  enter confirms · esc cancels"
	} else if len(p.menu.options) == 0 {
		keys = "  nothing matches · esc cancels"
	}
	return append(p.menu.draw(width, true), "", draw.Cut(draw.Faint.Paint(keys), width))
}

func (m *model) pickSession() tea.Cmd {
	sessions, err := m.host.List(m.host.info.Load().Place(), sessionsToOffer)
	if err != nil {
		return m.fail(err)
	}
	var options []option
	for _, s := range sessions {
		if s.Header.ID != m.session.view.ID() {
			when := time.UnixMilli(s.UpdatedAt).Format("2006-01-02 15:04")
			options = append(options, option{s.Header.Label(cmp.Or(s.Title, "(untitled)")), when, s.Header.ID})
		}
	}
	return m.pick("Carry on a session", "This directory has no other session.", options, func(id string) tea.Cmd {
		return m.open(conversation.Target{Mode: conversation.Resume, ID: id})
	})
}

func (m *model) pickModel() tea.Cmd {
	var options []option
	current := m.session.status.Choice
	for _, offered := range m.host.Models() {
		name := offered.Provider + "/" + offered.ID
		if name == current.Provider+"/"+current.Model {
			options = slices.Insert(options, 0, option{name, "in use", name})
		} else {
			options = append(options, option{name, "", name})
		}
	}
	const none = "No provider lists its models: use /model PROVIDER/MODEL."
	return m.pick("Choose a model", none, options, func(name string) tea.Cmd { return m.post("/model "+name, false) })
}

func (m *model) pickFromHistory() tea.Cmd {
	var options []option
	for _, entry := range slices.Backward(m.history.Entries) {
		options = append(options, option{label: text.Line(text.Clip(entry, 400), 200), value: entry})
	}
	return m.pick("What you have sent", "You have sent nothing yet.", options, func(entry string) tea.Cmd {
		m.editor.Set(entry)
		return nil
	})
}

func (m *model) pickWork() tea.Cmd {
	var options []option
	id, list := m.session.view.ID(), m.session.status.Background
	for _, work := range list {
		options = append(options, option{work.Label, draw.Join(string(work.Kind), string(work.State)), work.ID})
	}
	return m.pick("Background work", "Nothing has run in the background.", options, func(workID string) tea.Cmd {
		work := list[slices.IndexFunc(list, func(work conversation.Work) bool { return work.ID == workID })]
		if work.Session != "" {
			m.note("dsh session show " + work.Session + " prints what it has done.")
		} else if output, err := m.host.WorkOutput(id, workID); err != nil {
			return m.fail(err)
		} else {
			m.printed.add(append(m.paint.Note(work.Label), m.paint.Result(cmp.Or(output, "(no output)"), false)...))
		}
		if work.State.Final() {
			return nil
		}
		choices := []option{{label: "Let it go on"}, {label: "Stop it", value: "stop"}}
		return m.pick(work.Label, "", choices, func(choice string) tea.Cmd {
			if choice == "" {
				return nil
			}
			h := m.host
			return func() tea.Msg {
				err := h.StopWork(id, workID)
				return step(func(m *model) tea.Cmd { return m.fail(err) })
			}
		})
	})
}
