package terminal_test

import (
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// seat is a person's place at a terminal in which dsh runs a task.
type seat struct {
	*dshtest.Process
	t    *testing.T
	keys func(string) (int, error)

	mu     sync.Mutex
	unread string
}

func sit(t *testing.T, w *dshtest.World, args ...string) *seat {
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = terminal.Close(), keyboard.Close() })
	cmd := w.Command(append([]string{"--profile", "headless"}, args...)...)
	cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if args[0] == "--json" {
		cmd.Stdout = terminal
	}
	s := &seat{Process: w.Launch(cmd), t: t, keys: keyboard.WriteString}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := keyboard.Read(buffer)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.unread += string(buffer[:n])
			s.mu.Unlock()
		}
	}()
	return s
}

// see waits for text, and returns what the screen has shown since it last did.
func (s *seat) see(text string) (before string) {
	dshtest.Eventually(s.t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		shown, after, found := strings.Cut(s.unread, text)
		if found {
			before, s.unread = shown, after
		}
		return found
	}, text)
	return before
}

func (s *seat) answer(prompt, keys string) (shown string) {
	shown = s.see(prompt)
	_, err := s.keys(keys)
	require.NoError(s.t, err)
	return shown
}

func escalate(file string) modeltest.Reply {
	return modeltest.Use("bash", map[string]string{"command": "touch " + file, "description": "Touch it",
		"sandbox_permissions": "danger-full-access", "justification": "why\x1b[2J"})
}

func TestApprovals(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(escalate("allowed"), escalate("refused"), escalate("unanswered"), modeltest.Say("done")))
	s := sit(t, w, "go")
	shown := s.answer("[y/N] ", "y\n")
	assert.Contains(t, shown, `"command": "touch allowed"`)
	assert.NotContains(t, shown, "\x1b[2J")
	s.answer("[y/N] ", "\n")
	s.answer("[y/N] ", "\x04")
	assert.Equal(t, []any{0, "done\n"}, []any{s.Exit(), s.Output()})
	assert.FileExists(t, filepath.Join(w.Cwd, "allowed"))
	assert.NoFileExists(t, filepath.Join(w.Cwd, "refused"))
	assert.NoFileExists(t, filepath.Join(w.Cwd, "unanswered"))
}

func TestInterruptAtAPrompt(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(escalate("file")))
	s := sit(t, w, "go")
	s.answer("[y/N] ", "\x03")
	assert.Equal(t, 130, s.Exit())
	assert.Regexp(t, `^\S*\r\n`, s.see("stopped by a signal"), "the prompt's line is ended")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "file"))
}

func TestQuestionsAndPlanReview(t *testing.T) {
	const asked = `{"questions": [
		{"id": "many", "question": "Which?", "multi_select": true, "options": [{"label": "red"}, {"label": "green"}, {"label": "blue"}]},
		{"id": "free", "question": "Why?"}]}`
	review := modeltest.Use("exit_plan_mode", `{"plan": "# Paint\nBoth walls."}`)
	w := dshtest.NewWorld(t, modeltest.Steps(modeltest.Use("ask_user_question", asked), review, review, modeltest.Say("done")))
	s := sit(t, w, "/plan decorate")
	assert.Contains(t, s.answer("Numbers, or your own words", "3, 1\n"), "2. green")
	s.answer("Your answer", "好看\n")
	assert.Contains(t, s.answer("A number, or your own words", "the ceiling too\n"), "Both walls.")
	s.answer("A number, or your own words", "1\n")
	require.Equal(t, 0, s.Exit())

	requests := w.Model.Requests()
	assert.Contains(t, requests[1].LastResult(), `["blue","red"]`)
	assert.Contains(t, requests[1].LastResult(), "好看")
	assert.Contains(t, requests[2].LastResult(), "the ceiling too")
	assert.NotContains(t, requests[3].LastResult(), "Error")
}

func TestEventsOnATerminalAreInert(t *testing.T) {
	s := sit(t, dshtest.NewWorld(t, modeltest.Steps(modeltest.Say("a\u009b2Jb"))), "--json", "go")
	assert.Contains(t, s.see("turn/end"), "a\uFFFD2Jb", "JSON leaves the one-character form of ESC [ as it is")
}

func TestStatusLineCannotWrap(t *testing.T) {
	s := sit(t, dshtest.NewWorld(t, modeltest.Steps(modeltest.Reply{Text: "两列", Hang: true})), "go")
	s.see("\x1b[?7l")
	s.see("两列\x1b[0m\x1b[?7h")
}
