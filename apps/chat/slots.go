package chat

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// backgroundWait is how long a terminal has to say whether it is light or dark.
const backgroundWait = 200 * time.Millisecond

// plugged is what plugins show in the chat.
type plugged struct {
	viewer *slots.Viewer
	screen slots.Screen

	askedBackground bool
	knowsBackground bool
	dark            *bool // It stays nil if the terminal does not say.
}

// look takes in what plugins have to show.
func (m *model) look() {
	if m.plugged.viewer == nil {
		m.plugged.viewer = slots.NewViewer(m.ctx, m.host.changed.Send)
	}
	var open string
	if m.panel != nil {
		open = m.panel.slot
	}
	m.plugged.screen = m.host.Look(m.plugged.viewer, m.session.view, open)
	m.printed.theme = draw.NewTheme(m.palette())
	if open == "" {
		return
	}
	shown := m.plugged.screen.Open
	if shown == nil {
		m.panel.blocks, m.panel.loading, m.panel.problem = nil, false, "Its plugin no longer provides this panel."
		return
	}
	m.panel.title, m.panel.blocks, m.panel.loading, m.panel.problem = shown.Title, shown.Blocks, shown.Loading, ""
	if shown.Problem.Text != "" {
		m.panel.problem = "This panel failed: " + shown.Problem.Text
	}
}

// hasThemeColours is false under NO_COLOR, and on a terminal that has only its own sixteen.
func (m *model) hasThemeColours() bool { return m.printed.colours >= colorprofile.ANSI256 }

// palette returns the colours of the chosen theme, if it has some for this terminal's background.
func (m *model) palette() *wire.Palette {
	theme, dark := m.plugged.screen.Theme, m.plugged.dark
	switch {
	case theme == nil || !m.hasThemeColours() || !m.plugged.knowsBackground:
		return nil
	case dark == nil && theme.Dark != nil, dark != nil && *dark:
		return theme.Dark
	}
	return theme.Light
}

// askBackground asks the terminal for its background, once a theme needs that.
func (m *model) askBackground() tea.Cmd {
	if m.plugged.screen.Theme == nil || m.plugged.askedBackground || !m.hasThemeColours() {
		return nil
	}
	m.plugged.askedBackground = true
	return tea.Batch(tea.RequestBackgroundColor, after(backgroundWait, func(m *model) tea.Cmd {
		return m.learnBackground(m.plugged.dark)
	}))
}

func (m *model) learnBackground(dark *bool) tea.Cmd {
	m.plugged.knowsBackground, m.plugged.dark = true, dark
	return m.refresh()
}

func (m *model) pickTheme() tea.Cmd {
	screen := m.plugged.screen
	if len(screen.Themes) == 0 {
		return m.note("No plugin offers a theme.")
	}
	options := []option{{"Default", "your terminal's colours", ""}}
	for _, theme := range screen.Themes {
		o := option{theme.Title, draw.PluginMark(theme.Plugin), theme.ID}
		if screen.Theme != nil && screen.Theme.ID == theme.ID {
			o.detail = draw.Join(o.detail, "in use")
		}
		options = append(options, o)
	}
	h := m.host
	return m.pick("Choose a theme", "", options, func(id string) tea.Cmd {
		return m.hold(func(context.Context) (step, error) {
			service, err := apps.Need(h.c(), slots.Key)
			if err == nil {
				err = service.ChooseTheme(id)
			}
			if err != nil {
				return nil, err
			}
			return func(m *model) tea.Cmd {
				if id != "" && !m.hasThemeColours() {
					return m.note("Saved. It shows only in the browser app: this terminal has few colours, or NO_COLOR is set.")
				}
				return m.note("Saved, for the browser app too.")
			}, nil
		})
	})
}

func (m *model) pickPanel() tea.Cmd {
	screen := m.plugged.screen
	if len(screen.Panels) == 1 && len(screen.Pages) == 0 {
		return m.openPanel(screen.Panels[0])
	}
	var options []option
	for _, p := range screen.Panels {
		options = append(options, option{p.Title, draw.PluginMark(p.Plugin), p.ID})
	}
	for _, page := range screen.Pages {
		options = append(options, option{page.Title, draw.Join(draw.PluginMark(page.Plugin), "in the browser app"), ""})
	}
	return m.pick("Open a panel", "No plugin has a panel.", options, func(id string) tea.Cmd {
		if at := slices.IndexFunc(screen.Panels, func(p slots.Slot) bool { return p.ID == id }); at >= 0 {
			return m.openPanel(screen.Panels[at])
		}
		return m.note("That page needs a browser: run dsh web, and find it in the sidebar.")
	})
}

func (m *model) openPanel(slot slots.Slot) tea.Cmd {
	h, viewer, session := m.host, m.plugged.viewer, m.session.view.ID()
	m.panel = m.newPanel(session+" "+slot.ID, slot.Title, draw.PluginMark(slot.Plugin))
	m.panel.slot = slot.ID
	m.panel.submit = func(ctx context.Context, button wire.Button, typed map[string]string) (string, error) {
		press := slots.Press{Panel: slot.ID, Session: session, Action: button.Action, Value: button.Value, Typed: typed}
		return h.Press(ctx, viewer, press)
	}
	return m.refresh()
}
