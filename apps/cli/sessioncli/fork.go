package sessioncli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

func (c *cli) fork() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork ID",
		Short: "Copy a session into a new one, and print its id",
		Long: `Fork copies a session, or the start of it, and leaves the original as it is.
A damaged session is copied through its last good turn.`,
		Example: `  dsh --profile headless --session-id "$(dsh session fork ID)" "try another way"`,
		Args:    cobra.ExactArgs(1),
	}
	var options session.ForkOptions
	cmd.Flags().StringVar(&options.ID, "id", "", "the new session's `id` (default: a fresh one)")
	at := cmd.Flags().Int("at", 0, "the last `event` to copy; show prints the one that ends each turn")
	return c.runs(cmd, func(args []string) error {
		if cmd.Flags().Changed("at") {
			options.Boundary = at
		}
		options.Cwd, _ = os.Getwd() // It is needed only after damage.
		fork, err := c.sessions.Fork(args[0], options)
		if err != nil {
			return err
		} else if fork.Damage != nil {
			c.note("Copied the first %d events: %v", fork.Header.SeedLength, fork.Damage)
			c.note("The copy works in %s.", fork.Header.Cwd)
		}
		return c.print(fork.Header, func() string { return fork.Header.ID + "\n" })
	})
}
