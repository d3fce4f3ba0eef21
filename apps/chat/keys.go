package chat

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/editor"
	"github.com/dsh-go/dsh/internal/text"
)

const quitHint = "Press ctrl+c again to leave."

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name, leaving := key.String(), m.hint == quitHint
	m.hint = ""
	if m.picker != nil {
		return m.pressInPicker(key)
	}
	if m.showsPanel() {
		return m.pressInPanel(key)
	}
	if cmd, taken := m.pressInCompletion(name); taken {
		m.asking.wait()
		return cmd
	}
	if m.asking != nil {
		if cmd, taken := m.pressInAsk(name); taken {
			return cmd
		}
	}
	cmd := m.pressInEditor(key, leaving)
	if m.editor.Empty() { // The next key may begin another message.
		m.asking.wait()
	}
	return cmd
}

func (m *model) pressInEditor(key tea.KeyPressMsg, leaving bool) tea.Cmd {
	switch key.String() {
	case "enter":
		return m.submit(true)
	case "tab":
		if m.busy() {
			return m.submit(false)
		}
	case "esc":
		return m.stop()
	case "ctrl+c":
		return m.interrupt(leaving)
	case "up", "ctrl+p":
		m.moveOrRecall(-1)
		return nil
	case "down", "ctrl+n":
		m.moveOrRecall(1)
		return nil
	case "alt+up":
		return m.takeBack()
	case "shift+tab":
		return m.togglePlan()
	case "ctrl+r":
		return m.pickFromHistory()
	case "ctrl+g":
		return m.editOutside()
	case "ctrl+z":
		return tea.Suspend
	case "ctrl+l":
		m.printed.dirty = true
	case "ctrl+o":
		if m.session != nil {
			m.printed.add(m.session.expand(&m.paint))
		}
	case "ctrl+d":
		if m.editor.Empty() {
			return m.quit()
		}
	}
	edit(&m.editor, key)
	return m.complete()
}

func edit(field *editor.Editor, key tea.KeyPressMsg) {
	if !field.Press(key.Keystroke()) {
		field.Insert(key.Text)
	}
}

func (m *model) paste(pasted string) {
	if m.picker == nil && m.showsPanel() && !m.pasteInPanel() {
		return
	}
	if m.picker != nil {
		m.picker.field.Paste(strings.TrimSpace(pasted))
		m.picker.search()
		return
	}
	m.asking.wait()
	m.editor.Paste(droppedImage(pasted))
	m.completion.menu = menu{}
}

func (m *model) moveOrRecall(down int) {
	if !m.editor.Move(down) {
		m.history.Step(&m.editor, -down)
	}
}

// interrupt undoes one thing at each press: the draft, then the work, then the chat.
func (m *model) interrupt(leaving bool) tea.Cmd {
	switch {
	case leaving:
		return m.quit()
	case !m.editor.Empty():
		m.history.Keep(m.editor.Text())
		m.editor.Set("")
		return m.complete()
	}
	m.hint = quitHint
	return m.stop()
}

func (m *model) submit(steer bool) tea.Cmd {
	line := m.editor.Text()
	if strings.TrimSpace(line) == "" {
		return nil
	}
	if start, ok := strings.CutSuffix(line, " \\"); ok { // This is for terminals that cannot tell shift+enter from enter.
		m.editor.Set(start + "\n")
		return nil
	}
	if isMessage := !strings.ContainsAny(line[:1], "/!"); isMessage && m.session != nil {
		if p, lacks := m.lacksKey(); lacks { // The message stays in the editor, and so out of every log.
			return m.askForKey(p)
		}
	}
	m.editor.Set("")
	m.completion = completion{}
	m.remember(line)
	return m.post(line, steer)
}

func (m *model) togglePlan() tea.Cmd {
	if m.session != nil && m.session.status.Plan {
		return m.post("/plan off", false)
	}
	return m.post("/plan", false)
}

// editOutside hands the draft to the user's own editor.
func (m *model) editOutside() tea.Cmd {
	file, err := os.CreateTemp("", "dsh-*.md")
	if err != nil {
		return m.fail(err)
	}
	_, err = file.WriteString(m.editor.Text())
	if err := errors.Join(err, file.Close()); err != nil {
		return m.fail(errors.Join(err, os.Remove(file.Name())))
	}
	// As for git, the variable is a command line, such as "code --wait".
	program := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	editing := exec.Command("sh", "-c", program+` "$1"`, "sh", file.Name())
	editing.Stdout = os.Stdout // The sketchpad is no file, and would reach it as a pipe.
	return tea.ExecProcess(editing, func(failure error) tea.Msg {
		return step(func(m *model) tea.Cmd {
			m.asking.wait()
			if failure != nil {
				m.fail(fmt.Errorf("%s failed, so the message is as it was: %w", program, failure))
			} else if written, err := text.ReadFile(file.Name()); err != nil {
				return m.fail(err) // The file stays, since it holds the user's work.
			} else {
				m.editor.Set(strings.TrimRight(strings.ReplaceAll(string(written), "\r\n", "\n"), "\n"))
			}
			return m.fail(os.Remove(file.Name()))
		})
	})
}
