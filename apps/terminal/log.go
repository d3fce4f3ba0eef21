package terminal

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/text"
)

// How much is kept of what each plugin logs.
const (
	keptLines     = 50
	keptLineChars = 1000
)

// Enabled leaves out debugging.
func (c *Console) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithGroup ignores groups.
func (c *Console) WithGroup(string) slog.Handler { return c }

// WithAttrs remembers attrs for each record.
func (c *Console) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Console{c.screen, c.history, slices.Concat(c.attrs, attrs)}
}

// Handle prints "dsh: plugin: message: error (key=value)".
func (c *Console) Handle(_ context.Context, record slog.Record) error {
	prefix, line := "dsh: ", record.Message
	record = record.Clone()
	record.AddAttrs(c.attrs...)
	var plugin string
	for attr := range record.Attrs {
		switch value := attr.Value.String(); {
		case attr.Key == "error":
			line += ": " + value
		case attr.Key != "plugin":
			line += fmt.Sprintf(" (%s=%s)", attr.Key, value)
		case value != "root":
			prefix, plugin = prefix+value+": ", value
		}
	}
	c.history.add(plugin, record.Time.Format(time.TimeOnly)+" "+text.Line(line, keptLineChars))
	_, err := fmt.Fprintln(c, prefix+strings.ReplaceAll(line, "\n", "\n  "))
	return err
}

// Logged returns the last lines that a row has logged, oldest first.
func (c *Console) Logged(row string) []string {
	c.history.mu.Lock()
	defer c.history.mu.Unlock()
	return slices.Clone(c.history.lines[row])
}

type history struct {
	mu    sync.Mutex
	lines map[string][]string // by row
}

func (h *history) add(row, line string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lines := h.lines[row]
	h.lines[row] = append(lines[max(0, len(lines)+1-keptLines):], line)
}
