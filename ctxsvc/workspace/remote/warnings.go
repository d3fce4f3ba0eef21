package remote

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// warnings is the far end's log. The other end shows each line to a person, after the machine's name.
type warnings struct{ out io.Writer }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithAttrs([]slog.Attr) slog.Handler { return w }

func (w warnings) WithGroup(string) slog.Handler { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	for attr := range record.Attrs {
		parts = append(parts, attr.Value.String())
	}
	_, err := fmt.Fprintln(w.out, strings.Join(parts, ": "))
	return err
}
