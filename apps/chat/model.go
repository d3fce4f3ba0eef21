package chat

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/chat/editor"
	"github.com/dsh-go/dsh/apps/conversation"
)

const (
	tickInterval = 100 * time.Millisecond
	// resizePause is how long a window keeps its size before the screen is filled again.
	resizePause = 100 * time.Millisecond
)

// step is a message that changes the model. Work that may wait runs in a command, and returns one.
type step func(*model) tea.Cmd

// model is the state of the screen. Only bubbletea's goroutine touches it.
type model struct {
	ctx     context.Context
	flags   flags
	paint   draw.Painter
	height  int
	printed scrollback
	pad     sketchpad

	editor     editor.Editor
	history    editor.History
	completion completion
	picker     *picker
	asking     *asking
	outbox     outbox
	plugged    plugged
	panel      *panel
	drafts     map[string]drafts // of each panel that has been open

	host    *host     // It is nil until the plugins have booted.
	session *follower // So is this.

	work     []string // the live lines above the editor, so that a key need not draw them
	hint     string   // It stands in for the status line until the next key.
	ticking  bool
	quitting bool
	resizes  int
}

func newModel(ctx context.Context, colours colorprofile.Profile, f flags) *model {
	m := &model{ctx: ctx, flags: f, paint: draw.Painter{Width: 80}, printed: scrollback{colours: colours}}
	m.pad.File, m.pad.colours = os.Stdout, colours
	if strings.TrimSpace(f.task) != "" {
		m.outbox.waiting = []outgoing{{text: f.task}}
	}
	return m
}

func (m *model) greet(version string) {
	cwd, _ := os.Getwd() // The launcher reports it if there is none.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(cwd+"/", home+"/") {
		cwd = "~" + cwd[len(home):]
	}
	m.printed.recent = []string{draw.Bold.Paint("dsh") + draw.Faint.Paint(" "+draw.Join(version, cwd))}
}

// begin shows the first session, once the plugins have booted.
func (m *model) begin(h *host, sessionID string) tea.Cmd {
	m.host = h
	m.recall()
	cmd := m.follow(sessionID, m.flags.target().Mode == conversation.Create)
	if m.flags.pick {
		m.pickSession()
	}
	if m.picker == nil {
		m.askForMissingKey()
	}
	return tea.Batch(cmd, m.complete())
}

// Init shows the greeting and the prompt at once, since the terminal takes keys by now.
func (m *model) Init() (cmd tea.Cmd) {
	fmt.Print(m.printed.join(m.printed.recent, math.MaxInt), "\r\n")
	if width, height, err := term.GetSize(m.pad.Fd()); err == nil && width > 0 {
		cmd = m.resize(width, height)
		m.pad.sketch(m.View)
	}
	return cmd
}

// Update takes in a message, and then starts whatever has become due.
func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case step:
		cmd = msg(m)
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.WindowSizeMsg:
		cmd = m.resize(msg.Width, msg.Height)
	case tea.BackgroundColorMsg:
		cmd = m.learnBackground(new(msg.IsDark()))
	case tea.ResumeMsg:
		m.asking.wait()
	}
	m.pad.sketch(m.View)
	if m.quitting && m.printed.idle() {
		return m, tea.Quit
	}
	if m.height == 0 {
		return m, cmd
	}
	return m, tea.Batch(cmd, m.sendNext(), m.tick(), m.askBackground(), m.printed.flush(m.paint.Width, m.height))
}

func after(delay time.Duration, next step) tea.Cmd {
	return tea.Tick(delay, func(time.Time) tea.Msg { return next })
}

// tick keeps clocks and spinners going, but only while there are some.
func (m *model) tick() tea.Cmd {
	if m.ticking || !m.busy() && !m.session.hasBackground() && m.asking == nil {
		return nil
	}
	m.ticking = true
	return after(tickInterval, func(m *model) tea.Cmd {
		m.ticking = false
		return m.refresh()
	})
}

func (m *model) busy() bool {
	return m.outbox.sending || m.session != nil && (m.session.status.Running || m.session.status.Outstanding)
}

// resize fills the screen again if the terminal has wrapped the live lines, and so left bits of them behind.
func (m *model) resize(width, height int) tea.Cmd {
	isWrapped := func(line string) bool { return ansi.StringWidth(line) >= width }
	live := strings.Split(m.View().Content, "\n")
	torn := m.height > 0 && (width < m.paint.Width && slices.ContainsFunc(live, isWrapped) || len(live) > height)
	m.paint.Width, m.editor.Width, m.height = max(width, 12), max(width, 12)-2, max(height, 1)
	if !torn {
		return m.refresh()
	}
	m.resizes++
	latest := m.resizes
	return tea.Batch(m.refresh(), after(resizePause, func(m *model) tea.Cmd {
		m.printed.dirty = m.printed.dirty || m.resizes == latest
		return nil
	}))
}

func (m *model) quit() tea.Cmd {
	m.quitting = true
	return nil
}

func (m *model) note(words string) tea.Cmd {
	if words != "" {
		m.printed.add(m.paint.Note(words))
	}
	return nil
}

func (m *model) fail(err error) tea.Cmd {
	if err != nil {
		m.printed.add(m.paint.Failure(err.Error()))
	}
	return nil
}
