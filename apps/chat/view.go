package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/chat/editor"
	"github.com/dsh-go/dsh/apps/conversation"
)

// How many lines each part of the live area may take.
const (
	editorLines = 12
	todoLines   = 6
	runLines    = 6
	listLines   = 4
)

// View draws the live lines. Their cost does not depend on the length of the session.
func (m *model) View() tea.View {
	if m.quitting || m.height == 0 {
		return tea.NewView("")
	}
	if m.picker == nil && m.showsPanel() {
		return tea.NewView(m.printed.theme.Apply(strings.Join(m.drawPanel(), "\n")))
	}
	above, field, below := m.work, &m.editor, m.footer()
	placeholder := "Ask for anything: / for commands, @ for files, ! for the shell"
	switch {
	case m.picker != nil:
		above, field, placeholder = m.picker.head(&m.paint), m.picker.shown(m.editor.Width), m.picker.placeholder
		below = m.picker.foot(m.paint.Width)
	case m.asking != nil:
		above, placeholder = m.asking.draw(&m.paint, m.editor.Empty()), m.asking.placeholder()
		if len(above)+len(below) > m.roomAbove() {
			above, below = slices.DeleteFunc(above, isBlank), nil
		}
		if m.hidesApproval() {
			above, placeholder = nil, "Make the window taller to see what needs approval · esc refuses and stops"
		}
	case m.busy():
		placeholder = "enter steers this turn, tab queues for the next"
	}
	input, x, y := m.drawField(field, placeholder)
	below = below[:min(len(below), max(0, m.height-len(input)-2))]
	above = append(tail(above, m.height-len(input)-len(below)-2), "")
	view := tea.NewView(m.printed.theme.Apply(strings.Join(slices.Concat(above, input, below), "\n")))
	view.Cursor = tea.NewCursor(x+2, len(above)+y)
	return view
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// roomAbove is how many lines fit above the editor, without a footer.
func (m *model) roomAbove() int {
	input, _, _ := m.drawField(&m.editor, "")
	return m.height - len(input) - 2
}

// hidesApproval reports whether the window is too short for all the choices. None can be made then.
func (m *model) hidesApproval() bool {
	a := m.asking
	return a.Approval != nil && len(slices.DeleteFunc(a.draw(&m.paint, m.editor.Empty()), isBlank)) > m.roomAbove()
}

func (m *model) drawField(field *editor.Editor, placeholder string) (lines []string, x, y int) {
	lines, x, y = field.View(max(1, min(editorLines, m.height/2)))
	if field.Empty() {
		lines = []string{draw.Cut(draw.Faint.Paint(placeholder), m.paint.Width-3)}
	}
	return draw.Hang(draw.Cyan.And(draw.Bold).Paint("› "), lines), x, y
}

func (m *model) footer() []string {
	switch {
	case len(m.completion.menu.options) > 0:
		return m.completion.menu.draw(m.paint.Width, true)
	case m.hint != "":
		return []string{"", draw.Cut("  "+m.hint, m.paint.Width)}
	case m.session == nil:
		return []string{"", draw.Faint.Paint("  starting…")}
	}
	return append([]string{"", m.paint.Status(m.session.status)}, m.paint.StatusItems(m.plugged.screen.Status)...)
}

// drawWork draws what is not finished, from the least urgent, which is the first to leave a short screen.
func (m *model) drawWork(now time.Time) (lines []string) {
	s := m.session
	pending := s.drawPending(&m.paint, &m.host.outputs, now)
	parts := [][]string{s.drawDraft(&m.paint, m.height), pending, m.drawProgress(now)}
	for _, part := range parts {
		if len(part) > 0 {
			lines = append(append(lines, ""), m.paint.Fit(tail(part, m.height))...)
		}
	}
	return lines
}

func (m *model) drawProgress(now time.Time) (lines []string) {
	status := m.session.status
	if m.busy() {
		doing := cmp.Or(m.outbox.doing, m.session.doing(now.UnixMilli()))
		clock := draw.Faint.Paint(" · " + draw.Elapsed(m.session.busySince, now.UnixMilli()) + " · esc stops")
		lines = append(lines, draw.Cut(draw.Spinner(now)+" "+draw.Plain.Paint(doing), m.paint.Width-24)+clock)
		lines = append(lines, m.paint.Latest(m.host.outputs.of(m.session.view.ID(), usersCall))...)
	}
	if status.Running || status.Outstanding { // A command of the user's has nothing to do with the todos.
		lines = append(lines, m.paint.Todos(status.Todos, todoLines)...)
	}
	if status.Goal != nil && status.Goal.Phase != "complete" {
		lines = append(lines, m.paint.Goal(status.Goal))
	}
	var background, queued []string
	for _, work := range status.Background {
		if !work.State.Final() && work.Kind != conversation.RunWork { // A run has lines of its own.
			elapsed := draw.Elapsed(work.Start, now.UnixMilli())
			background = append(background, "◦ "+draw.Join("background "+string(work.Kind), elapsed, work.Label))
		}
	}
	for _, message := range status.Queue {
		if message.Steer {
			queued = append(queued, "↳ steering: "+message.Text)
		} else {
			queued = append(queued, "↳ queued: "+message.Text)
		}
	}
	for _, message := range m.outbox.waiting {
		queued = append(queued, "↳ waiting: "+message.text)
	}
	return slices.Concat(lines, m.drawList(background), m.drawList(queued))
}

func (m *model) drawList(entries []string) (lines []string) {
	for i, entry := range entries {
		if i == listLines {
			return append(lines, draw.Faint.Paint(fmt.Sprintf("  … %d more", len(entries)-i)))
		}
		lines = append(lines, draw.Cut(draw.Faint.Paint(entry), m.paint.Width))
	}
	return lines
}
