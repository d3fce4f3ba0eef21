// Package terminal shows an agent's work to a person at a terminal, and asks
// them what the agent needs to know. Nothing that it prints can act as a control
// sequence.
package terminal

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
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
	attrs []slog.Attr
}

type screen struct {
	file *os.File

	mu     sync.Mutex
	status string
	held   *strings.Builder // what was written while a person is being asked something
}

// NewConsole returns a console that writes to file.
func NewConsole(file *os.File) *Console { return &Console{screen: &screen{file: file}} }

// Fd lets [Is] see the file.
func (s *screen) Fd() uintptr { return s.file.Fd() }

const eraseLine = "\r\x1b[K"

// Write prints whole lines above the status line.
func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := text.Inert(string(p))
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

// SetStatus replaces the status line. An empty one removes it.
func (s *screen) SetStatus(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if line != "" {
		line = "\x1b[2m" + text.Line(line, s.width()-1) + "\x1b[0m"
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

// Enabled leaves out debugging.
func (c *Console) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithGroup ignores groups.
func (c *Console) WithGroup(string) slog.Handler { return c }

// WithAttrs remembers attrs for each record.
func (c *Console) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Console{c.screen, slices.Concat(c.attrs, attrs)}
}

// Handle prints "dsh: plugin: message: error (key=value)".
func (c *Console) Handle(_ context.Context, record slog.Record) error {
	prefix, line := "dsh: ", record.Message
	record = record.Clone()
	record.AddAttrs(c.attrs...)
	for attr := range record.Attrs {
		switch value := attr.Value.String(); {
		case attr.Key == "error":
			line += ": " + value
		case attr.Key != "plugin":
			line += fmt.Sprintf(" (%s=%s)", attr.Key, value)
		case value != "root":
			prefix += value + ": "
		}
	}
	_, err := fmt.Fprintln(c, prefix+strings.ReplaceAll(line, "\n", "\n  "))
	return err
}
