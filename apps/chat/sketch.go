package chat

import (
	"strings"
	"sync"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

// sketchpad is the terminal. Bubbletea waits for a tick before its first frame, so until it writes
// here, the live lines and the keys typed ahead are drawn without it.
type sketchpad struct {
	term.File
	colours colorprofile.Profile

	mu    sync.Mutex
	taken bool
	shown string
}

func (s *sketchpad) Write(p []byte) (int, error) {
	s.mu.Lock()
	s.taken = true
	s.mu.Unlock()
	return s.File.Write(p)
}

// sketch leaves the cursor where it was, since bubbletea begins by erasing the screen from there.
func (s *sketchpad) sketch(view func() tea.View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken {
		return
	}
	content := view().Content
	if content == s.shown {
		return
	}
	s.shown = content
	frame := ansi.EraseScreenBelow + strings.ReplaceAll(content, "\n", "\r\n") + "\r"
	if below := strings.Count(content, "\n"); below > 0 {
		frame += ansi.CursorUp(below)
	}
	out := colorprofile.Writer{Forward: s.File, Profile: s.colours}
	_, _ = out.WriteString(frame) // Bubbletea reports a terminal that cannot be written.
}
