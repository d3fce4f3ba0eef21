package sessioncli

import (
	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/transcript"
)

func (c *cli) show() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print a session's conversation",
		Long:  "Show prints all that was said, including what compaction has since hidden from the model.",
		Args:  cobra.ExactArgs(1),
	}
	full := cmd.Flags().Bool("full", false, "do not shorten reasoning, tool calls and what plugins added")
	return c.runs(cmd, func(args []string) error {
		return c.withPrefix(args[0], func(header session.Header, events []session.Event) error {
			t := transcript.Of(events)
			return c.print(struct {
				Header session.Header `json:"header"`
				*transcript.Transcript
			}{header, t}, func() string { return t.PlainText(header, *full) })
		})
	})
}
