package remote

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
)

// warnings is the far end's log. The other end shows each line to a person, after the machine's name.
type warnings struct{}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithAttrs([]slog.Attr) slog.Handler { return w }

func (w warnings) WithGroup(string) slog.Handler { return w }

func (warnings) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	for attr := range record.Attrs {
		parts = append(parts, attr.Value.String())
	}
	_, err := fmt.Fprintln(os.Stderr, strings.Join(parts, ": "))
	return err
}
