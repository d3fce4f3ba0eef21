// Package sessioncli is `dsh session`: the commands that work on stored sessions.
package sessioncli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Command returns `dsh session`. boot starts the user's profile without a front
// end and calls use with the root context.
func Command(boot func(ctx context.Context, use func(*cordis.Context) error) error) *cobra.Command {
	c := &cli{boot: boot}
	root := apps.Group("session", "List, read, search, copy, check and delete stored sessions",
		c.list(), c.show(), c.search(), c.fork(), c.export(), c.importLogs(),
		c.delete(), c.prune(), c.request(), c.verify())
	root.Long = "A session is the log of one conversation. These commands call no model and need no API key."
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON")
	return root
}

type cli struct {
	boot func(context.Context, func(*cordis.Context) error) error
	json bool

	// These are set while a command runs.
	root        *cordis.Context
	sessions    *session.Service
	in          io.Reader
	out, errOut io.Writer
}

// runs makes cmd call run once the profile is up.
func (c *cli) runs(cmd *cobra.Command, run func(args []string) error) *cobra.Command {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return nil
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cmd.SilenceUsage = true
		return c.boot(cmd.Context(), func(root *cordis.Context) error {
			sessions, ok := session.Key.Get(root)
			if !ok {
				return errors.New("this profile keeps no sessions: it needs the session row and a session store")
			}
			c.root, c.sessions = root, sessions
			c.in, c.out, c.errOut = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			return run(args)
		})
	}
	return cmd
}

// print writes value if JSON was asked for, and otherwise what plain returns.
func (c *cli) print(value any, plain func() string) error {
	if !c.json {
		_, err := io.WriteString(c.out, text.Inert(plain()))
		return err
	}
	data, err := jsonx.Marshal(value)
	if err == nil {
		_, err = c.out.Write(append(data, '\n'))
	}
	return err
}

func (c *cli) note(format string, args ...any) {
	fmt.Fprintln(c.errOut, text.Inert(fmt.Sprintf(format, args...)))
}

// withPrefix gives use a stored log. If that is damaged, use gets the part
// before the damage, and the damage is then returned.
func (c *cli) withPrefix(id string, use func(session.Header, []session.Event) error) error {
	header, events, err := c.sessions.Read(id)
	if err != nil && len(events) == 0 {
		return err
	}
	return errors.Join(use(header, events), err)
}

// each goes on past failures, and prints the ids of the successes.
func (c *cli) each(args []string, do func(arg string) (id string, err error)) error {
	var done []string
	var failures []error
	for _, arg := range args {
		if id, err := do(arg); err != nil {
			failures = append(failures, err)
		} else {
			done = append(done, id)
		}
	}
	printed := c.print(done, func() string { return strings.Join(append(done, ""), "\n") })
	return errors.Join(append(failures, printed)...)
}
