// Package serve is what the front ends that serve one program on standard input
// and output have in common.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Limits say how far a client may fall behind in its reading.
type Limits struct {
	MaxBacklogBytes int `json:"maxBacklogBytes,omitzero" min:"1" doc:"how much output may be unread before agents wait for the client"`
	StallTimeoutMs  int `json:"stallTimeoutMs,omitzero" min:"1" doc:"how long they wait before the client is given up"`
}

// DefaultLimits returns the limits of a row that sets none.
func DefaultLimits() Limits { return Limits{MaxBacklogBytes: 16 << 20, StallTimeoutMs: 60_000} }

// Link is the connection to the client.
type Link struct {
	// Context owns what is set up for the client, its agents included.
	Context *cordis.Context
	In      io.Reader
	// Out takes whole frames from any goroutine. A failure to deliver them ends
	// the connection, so writers need not handle it.
	Out     io.Writer
	Version string
}

// Provide makes a front end, which takes no arguments, of [Connect].
func Provide(c *cordis.Context, help string, limits Limits, run func(ctx context.Context, link Link) error) error {
	info := launch.Key.Use(c)
	return apps.Provide(c, func(ctx context.Context, args []string) error {
		if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
			_, err := fmt.Fprint(info.Stdout, help)
			return err
		} else if len(args) > 0 {
			return fmt.Errorf("the %s profile takes no arguments, such as %q", info.Profile, args[0])
		}
		return Connect(ctx, c, limits, run)
	})
}

// Connect calls run, which is to return when the client has finished or its context ends.
// It then undoes what was set up for the client, and sends what is left.
func Connect(signalled context.Context, c *cordis.Context, limits Limits, run func(context.Context, Link) error) error {
	// Left alone, a write to a client that has gone would end the process before its sessions are stored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, end := context.WithCancelCause(signalled)
	info := launch.Key.Use(c)
	out := newOutbox(ctx, end, info.Stdout, limits)
	in := transform.NewReader(info.Stdin, unicode.BOMOverride(transform.Nop)) // .NET begins with a byte order mark
	link := Link{In: in, Out: out, Version: info.Version}
	connection, err := c.Effect("connection", func(c *cordis.Context) error {
		link.Context = c
		return c.Defer("serving", func() error {
			end(errors.New("a reload changed or removed the front end's own row: start dsh again"))
			return nil
		})
	})
	if err != nil {
		return err
	}
	err = run(ctx, link)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	connection.Dispose()
	if signalled.Err() != nil {
		out.drain(time.Second)
		return launch.Exit(launch.ServerExitCode(signalled))
	} else if err == nil {
		out.drain(out.stallTimeout)
	}
	return err
}

// CheckCwd refuses a working directory that a client should not have sent.
func CheckCwd(ctx context.Context, c *cordis.Context, cwd string) error {
	if !filepath.IsAbs(cwd) || !world.Of(c, nil).CanWorkIn(ctx, cwd) {
		return fmt.Errorf("cwd must be the absolute path of a directory, and %.200q is not", cwd)
	}
	return nil
}
