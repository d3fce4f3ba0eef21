package terminal

import (
	"io"
	"slices"
	"strings"
	"sync"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// maxChunk is the most that a screen is given at once, and so less than the emulator's own scrollback can lose.
const maxChunk = 4096

// screen is an emulator and the text that has scrolled off it. Lines are numbered from the
// first that the terminal ever had.
type screen struct {
	config
	keyboard io.Writer

	mu       sync.Mutex
	emulator *vt.Emulator
	feed     io.Writer
	// history is plain text, since the emulator's cells take a hundred times the memory.
	history      []string
	historyBytes int
	dropped      int  // dropped counts the lines that history has lost.
	isEditing    bool // isEditing says that a line editor has asked for bracketed paste.
	seen         view // seen is what the owner was last shown.
}

// view is the screen at one moment.
type view struct {
	top, cursor int // These are line numbers.
	rows        []string
}

func newScreen(config config, keyboard io.Writer) *screen {
	s := &screen{config: config, keyboard: keyboard}
	s.reset()
	return s
}

func (s *screen) reset() {
	s.emulator = vt.NewEmulator(s.Columns, s.Rows)
	s.feed = newFeed(s.emulator)
	s.emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { s.isEditing = s.isEditing || mode == ansi.ModeBracketedPaste },
		DisableMode: func(mode ansi.Mode) { s.isEditing = s.isEditing && mode != ansi.ModeBracketedPaste },
	})
	for _, final := range "@ILMPSTXZb" {
		s.emulator.RegisterCsiHandler(int(final), limitCount)
	}
	// The clear command must not erase the scrollback: output that equals what it cleared would not count as news.
	s.emulator.RegisterCsiHandler('J', func(params ansi.Params) (isHandled bool) {
		const eraseScrollback = 3
		which, _, _ := params.Param(0, 0)
		return which == eraseScrollback
	})
	go answer(s.emulator, s.keyboard)
}

// limitCount comes before the handlers that repeat a step as often as they are told, which could take hours.
func limitCount(params ansi.Params) (isHandled bool) {
	const maxCount = 1000 // No screen is wider or higher.
	if count, _, _ := params.Param(0, 1); count > maxCount {
		params[0] = maxCount
	}
	return false
}

// answer passes on the emulator's replies to queries, such as for the cursor's place. It drops
// those that a program does not read, because the emulator waits for each to be taken.
func answer(emulator io.Reader, keyboard io.Writer) {
	replies := make(chan []byte, 64)
	defer close(replies)
	go func() {
		for reply := range replies {
			_, _ = keyboard.Write(reply) // It fails once the terminal has ended.
		}
	}()
	for {
		reply := make([]byte, 256)
		n, err := emulator.Read(reply)
		if err != nil {
			return
		}
		select {
		case replies <- reply[:n]:
		default:
		}
	}
}

func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emulator.Close()
}

func (s *screen) write(output []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if recover() != nil { // No output may take dsh down, whatever the emulator makes of it.
			s.emulator.Close()
			s.reset()
		}
	}()
	_, _ = s.feed.Write(output) // It takes any bytes.
	scrolled := s.emulator.Scrollback()
	for at := range scrolled.Len() {
		line := plain(scrolled.Line(at))
		s.history, s.historyBytes = append(s.history, line), s.historyBytes+len(line)+1
	}
	scrolled.Clear()
	for len(s.history) > s.ScrollbackLines || s.historyBytes > s.ScrollbackBytes {
		s.historyBytes -= len(s.history[0]) + 1
		s.history, s.dropped = s.history[1:], s.dropped+1
	}
}

func plain(cells uv.Line) string {
	var line strings.Builder
	line.Grow(len(cells))
	for at := range cells {
		line.WriteString(cells[at].Content)
	}
	return strings.TrimRight(line.String(), " ")
}

// now needs the lock. It leaves out the blank rows at the bottom.
func (s *screen) now() view {
	v := view{top: s.dropped + len(s.history)}
	v.cursor = v.top + s.emulator.CursorPosition().Y
	cells := make(uv.Line, s.Columns)
	for y := range s.Rows {
		clear(cells)
		for x := range cells {
			if cell := s.emulator.CellAt(x, y); cell != nil {
				cells[x] = *cell
			}
		}
		v.rows = append(v.rows, plain(cells))
	}
	for len(v.rows) > 0 && v.rows[len(v.rows)-1] == "" {
		v.rows = v.rows[:len(v.rows)-1]
	}
	return v
}

func (s *screen) visible() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.now().rows, "\n")
}

// lines returns all that is kept, and whether anything earlier was lost.
func (s *screen) lines() (lines []string, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.history, s.now().rows), s.dropped > 0
}

// news returns the lines from the first that has changed since the last call, or from where the
// cursor was then. A program that fills the screen has no such order, so all of it is news.
func (s *screen) news() (lines []string, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, now := s.seen, s.now()
	if s.emulator.IsAltScreen() {
		s.seen = view{top: now.top, cursor: now.top}
		return now.rows, false
	}
	s.seen = now
	if before.top < s.dropped {
		return slices.Concat(s.history, now.rows), before.cursor < s.dropped
	}
	lines = slices.Concat(s.history[before.top-s.dropped:], now.rows)
	same, most := 0, min(before.cursor-before.top, len(before.rows), len(lines))
	for same < most && lines[same] == before.rows[same] {
		same++
	}
	return lines[same:], false
}

// settled is [screen.news] for a reader who is shown a line only once: it stops above the cursor.
func (s *screen) settled() (lines []string, lost bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.emulator.IsAltScreen() {
		return nil, false
	}
	before, now := s.seen, s.now()
	s.seen = now
	all := slices.Concat(s.history, now.rows)
	end := min(now.cursor-s.dropped, len(all))
	return all[min(max(before.cursor-s.dropped, 0), end):end], before.cursor < s.dropped
}

// hasEditor reports whether a line editor is known to read the keyboard.
func (s *screen) hasEditor() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isEditing
}

// showsPrompt guesses from the screen alone whether a program waits for a line.
func (s *screen) showsPrompt() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	last := len(now.rows) - 1
	return s.isEditing || last == now.cursor-now.top && strings.HasSuffix(now.rows[last]+" ", shellPrompt)
}

// tail joins as many of the last lines as fit in a number of bytes, and returns how many those are.
func tail(lines []string, maxBytes int) (text string, count int) {
	size := -1
	for _, line := range slices.Backward(lines) {
		if size += len(line) + 1; size > maxBytes {
			break
		}
		count++
	}
	return strings.Join(lines[len(lines)-count:], "\n"), count
}
