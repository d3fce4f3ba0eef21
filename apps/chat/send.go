package chat

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
)

// outbox hands over the user's lines one at a time, so that each has the effect of those before it.
type outbox struct {
	waiting []outgoing
	sending bool
	doing   string             // what is being sent, if that is none of the agent's work
	cancel  context.CancelFunc // ends what is being sent
}

type outgoing struct {
	text  string
	steer bool
}

func (m *model) post(line string, steer bool) tea.Cmd {
	if name, _, _ := commands.Parse(line); strings.HasPrefix(line, "/") && (name == "quit" || name == "exit") {
		return m.quit() // It does not wait its turn.
	}
	m.outbox.waiting = append(m.outbox.waiting, outgoing{line, steer})
	return nil
}

func (m *model) sendNext() tea.Cmd {
	if len(m.outbox.waiting) == 0 || m.outbox.sending || m.session == nil || m.picker != nil || m.quitting {
		return nil
	}
	next := m.outbox.waiting[0]
	m.outbox.waiting = m.outbox.waiting[1:]
	if run := ownCommand(next.text); run != nil {
		return tea.Batch(run(m), m.refresh(), m.sendNext())
	}
	if command, isShell := strings.CutPrefix(next.text, "!"); isShell && strings.TrimSpace(command) != "" {
		return m.runShell(strings.TrimSpace(command))
	}
	steer, logged := next.steer && m.session.status.Running, len(m.session.view.Transcript().Items)
	return m.with(next.text, func(ctx context.Context, conv *conversation.Conversation) (step, error) {
		images, err := conversation.OpenImages(mentionedImages(next.text, conv.Agent().Place())...)
		if err == nil { // A command's output is in the log.
			_, err = conv.Submit(ctx, conversation.Input{Text: next.text, Steer: steer, Images: images})
		}
		return func(m *model) tea.Cmd {
			if err != nil && !m.session.showsCommandSince(logged) {
				m.giveBack(next.text)
				return m.fail(err)
			}
			return nil
		}, nil
	})
}

// with holds the outbox while use carries out a line, and then takes the step that it returns.
// If the session cannot be opened, the line goes back to the editor.
func (m *model) with(line string, use func(context.Context, *conversation.Conversation) (step, error)) tea.Cmd {
	m.session.unused = false
	h, target := m.host, conversation.Target{Mode: conversation.ResumeOrCreate, ID: m.session.view.ID()}
	return m.hold(func(ctx context.Context) (next step, err error) {
		next = func(m *model) tea.Cmd {
			m.giveBack(line)
			return nil
		}
		err = h.With(target, func(conv *conversation.Conversation) (err error) {
			next, err = use(ctx, conv)
			return err
		})
		return next, err
	})
}

// hold keeps later lines waiting while work runs. The step that it returns may be nil.
func (m *model) hold(work func(context.Context) (step, error)) tea.Cmd {
	ctx, cancel := context.WithCancel(m.ctx)
	m.outbox.sending, m.outbox.cancel = true, cancel
	return func() tea.Msg {
		defer cancel()
		next, err := work(ctx)
		return step(func(m *model) tea.Cmd {
			m.outbox = outbox{waiting: m.outbox.waiting}
			m.refresh()
			if err != nil {
				m.giveBackWaiting() // They may have counted on it.
			}
			m.fail(err)
			if next == nil {
				return nil
			}
			return next(m)
		})
	}
}

// open closes the session on the screen, once another has opened.
func (m *model) open(target conversation.Target) tea.Cmd {
	h, f, current, unused := m.host, m.flags, m.session.view.ID(), m.session.unused
	return m.hold(func(context.Context) (step, error) {
		conv, err := h.Open(target)
		if err != nil {
			return nil, err
		}
		if err := conv.ChooseModel(f.model, f.effort); err != nil {
			return nil, err
		}
		return func(m *model) tea.Cmd {
			if target.Mode == conversation.Create {
				m.note("This is a new session.")
			} else {
				m.note("This is session " + conv.ID() + ".")
			}
			return m.follow(conv.ID(), target.Mode == conversation.Create)
		}, h.leave(current, unused)
	})
}

// stop ends the work, and puts what the agent had yet to take back in the editor.
func (m *model) stop() tea.Cmd {
	if m.session == nil || !m.busy() && m.asking == nil {
		return nil
	}
	if m.outbox.sending {
		m.outbox.cancel()
	}
	if m.outbox.doing != "" {
		return nil
	}
	m.takeBack()
	h, id := m.host, m.session.view.ID()
	return func() tea.Msg {
		h.Stop(id, conversation.KeepQueue)
		return step((*model).refresh)
	}
}

// takeBack moves the messages that are waiting to the editor.
func (m *model) takeBack() tea.Cmd {
	m.giveBackWaiting()
	m.refresh()
	if m.session == nil || len(m.session.status.Queue) == 0 {
		return nil
	}
	conv, err := m.host.Open(conversation.Target{ID: m.session.view.ID()})
	if err != nil {
		return m.fail(err)
	}
	for _, queued := range slices.Backward(m.session.status.Queue) {
		whole, err := conv.QueuedText(queued.ID)
		if err == nil && conv.Unqueue(queued.ID, false) == nil { // Otherwise the agent has just taken it.
			m.giveBack(whole)
		}
	}
	return m.refresh()
}

func (m *model) giveBackWaiting() {
	for _, line := range slices.Backward(m.outbox.waiting) {
		m.giveBack(line.text)
	}
	m.outbox.waiting = nil
}

// giveBack puts a line that was not delivered before the draft.
func (m *model) giveBack(line string) {
	if !m.editor.Empty() {
		line += "\n" + m.editor.Text()
	}
	m.editor.Set(line)
}
