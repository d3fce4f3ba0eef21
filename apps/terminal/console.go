// Package terminal shows an agent's work to a person at a terminal, and asks
// them what the agent needs to know. Nothing that it prints can act as a control
// sequence.
package terminal

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/dsh-go/dsh/internal/text"
)

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// Print writes a result and a newline: exactly to a pipe or file, and inert to a terminal.
func Print(w io.Writer, result string) error {
	if Is(w) {
		result = text.Inert(result)
	}
	_, err := io.WriteString(w, result+"\n")
	return err
}

// Console is standard error, shared by logs, progress and prompts. On a terminal
// it keeps a status line below them. It is also the [slog.Handler] of dsh.
type Console struct {
	*screen
	history *history
	attrs   []slog.Attr
}

type screen struct {
	file *os.File

	mu     sync.Mutex
	status string
	held   *strings.Builder // what was written while a person is being asked something
	divert io.Writer        // takes the place of file while another front end has the terminal
}

// NewConsole returns a console that writes to file.
func NewConsole(file *os.File) *Console {
	return &Console{screen: &screen{file: file}, history: &history{lines: map[string][]string{}}}
}

// Fd lets [Is] see the file.
func (s *screen) Fd() uintptr { return s.file.Fd() }

const (
	eraseLine = "\r\x1b[K"
	// The status line is dim, and must not wrap, or only its last row would be erased.
	// Counting characters does not ensure that, since some take two columns.
	beginStatus = "\x1b[?7l\x1b[2m"
	endStatus   = "\x1b[0m\x1b[?7h"
)

// Write prints whole lines above the status line.
func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := text.Inert(string(p))
	if s.divert != nil {
		_, err := io.WriteString(s.divert, lines)
		return len(p), err
	}
	if s.held != nil {
		s.held.WriteString(lines)
		return len(p), nil
	}
	if s.status != "" {
		lines = eraseLine + lines + s.status
	}
	_, err := s.file.WriteString(lines)
	return len(p), err
}

// Divert sends what is written to w, which must not wait, until undo is called.
func (s *screen) Divert(w io.Writer) (undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.divert = w
	return func() { s.Divert(nil) }
}

// setStatus replaces the status line. An empty one removes it.
func (s *screen) setStatus(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != "" {
		line = beginStatus + text.Line(line, s.width()-1) + endStatus
	}
	if s.held == nil && line != s.status {
		s.status = line
		fmt.Fprint(s.file, eraseLine+line)
	}
}

func (s *screen) width() int {
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width > 20 {
		return width
	}
	return 80
}

// hold shows a prompt, and keeps everything else off the screen until release is called.
func (s *screen) hold(prompt string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.held = "", new(strings.Builder)
	fmt.Fprint(s.file, eraseLine+text.Inert(prompt))
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		fmt.Fprint(s.file, s.held.String())
		s.held = nil
	}
}
