package chat

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"

	"github.com/dsh-go/dsh/apps/chat/draw"
)

// keptLines is how many printed lines are kept to fill the screen again.
const keptLines = 300

// scrollback prints above the live lines, in order.
type scrollback struct {
	colours  colorprofile.Profile
	theme    draw.Theme
	waiting  []string
	recent   []string
	printing bool // Commands run concurrently, so only one may print at a time.
	dirty    bool // The screen is to be cleared and filled again.
	dense    bool // The last block was one line of a list of calls.
}

// add prints a block after a blank line.
func (s *scrollback) add(lines []string) {
	if len(lines) > 0 {
		s.waiting, s.dense = append(append(s.waiting, ""), lines...), false
	}
}

// addCall is add, but lets calls of one line each follow one another closely.
func (s *scrollback) addCall(lines []string) {
	if len(lines) == 0 {
		return
	}
	if s.dense {
		s.waiting = append(s.waiting, lines...)
	} else {
		s.add(lines)
	}
	s.dense = len(lines) == 1
}

func (s *scrollback) idle() bool { return !s.printing && len(s.waiting) == 0 }

// flush returns the command that prints what is waiting, if it is its turn.
func (s *scrollback) flush(width, height int) tea.Cmd {
	if s.printing || len(s.waiting) == 0 && !s.dirty {
		return nil
	}
	lines, repaint := s.waiting, s.dirty
	if repaint {
		lines = append(tail(s.recent, height), lines...)
	}
	s.recent = tail(append(s.recent, s.waiting...), keptLines)
	s.waiting, s.printing, s.dirty = nil, true, false
	printed := func() tea.Msg {
		return step(func(*model) tea.Cmd { s.printing = false; return nil })
	}
	if repaint {
		const wipe = ansi.CursorHomePosition + ansi.EraseEntireScreen
		return tea.Sequence(tea.Println(wipe+s.join(lines, width)), tea.ClearScreen, printed)
	}
	return tea.Sequence(tea.Println(s.join(lines, width)), printed)
}

// join leaves long lines for the terminal to wrap, so that they can be copied whole. One with
// wide characters is wrapped here, since bubbletea would miscount its rows.
func (s *scrollback) join(lines []string, width int) string {
	var joined strings.Builder
	out := colorprofile.Writer{Forward: &joined, Profile: s.colours}
	for _, line := range lines {
		if columns := ansi.StringWidth(line); columns > width && columns != utf8.RuneCountInString(ansi.Strip(line)) {
			line = ansi.Hardwrap(line, width, true)
		}
		_, _ = out.WriteString(s.theme.Apply(line) + "\n") // A builder takes everything.
	}
	return strings.TrimSuffix(joined.String(), "\n")
}

// tail returns the last n of all. Appending to it leaves all alone.
func tail[T any](all []T, n int) []T {
	return all[min(len(all), max(0, len(all)-n)):len(all):len(all)]
}
