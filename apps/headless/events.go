package headless

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// streamEvents prints each event of s from now on, until c is undone.
func streamEvents(c *cordis.Context, s *session.Session, w io.Writer) error {
	var feed conversation.Feed
	feed.Skip(s)
	catchUp := func() {
		var lines []string
		for _, e := range feed.Events(s) {
			lines = append(lines, string(jsonx.Must(e)))
		}
		if len(lines) > 0 {
			// A reader that has gone ends the process with SIGPIPE.
			_ = terminal.Print(w, strings.Join(lines, "\n"))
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
