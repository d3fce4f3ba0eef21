package sessioncli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/conversation/family"
)

func (c *cli) delete() *cobra.Command {
	return c.runs(&cobra.Command{
		Use:   "delete ID...",
		Short: "Delete sessions and workflow runs for good",
		Long: `Delete removes a session with its subagents and workflow runs, or a run with its
children, and the results that were saved for them. Forks stay. It refuses what is in use.`,
		Args: cobra.MinimumNArgs(1),
	}, func(ids []string) error {
		known, err := family.Read(c.sessions.Store())
		if err != nil {
			return err
		}
		deleted := false
		err = c.each(ids, func(id string) (string, error) {
			err := known.Delete(c.sessions, id)
			deleted = deleted || err == nil
			return id, err
		})
		if !deleted {
			return err
		}
		return errors.Join(err, c.sessions.Store().Scrub())
	})
}
