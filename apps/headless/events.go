package headless

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// streamEvents prints each event of s from now on, until c is undone.
func streamEvents(c *cordis.Context, s *session.Session, w io.Writer) error {
	printed := len(s.Events())
	catchUp := func() {
		var lines []string
		for _, e := range s.Events()[printed:] {
			lines = append(lines, string(jsonx.Must(e)))
		}
		if printed += len(lines); len(lines) > 0 {
			_ = terminal.Print(w, strings.Join(lines, "\n")) // a reader that has gone ends the process with SIGPIPE
		}
	}
	appended := wake.New()
	return errors.Join(
		session.Appended.On(c, func(session.Appending) error { appended.Send(); return nil }),
		c.Go("printing", func(ctx context.Context) {
			defer catchUp()
			for {
				select {
				case <-appended:
					catchUp()
				case <-ctx.Done():
					return
				}
			}
		}),
	)
}
