package sessioncli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

func (c *cli) delete() *cobra.Command {
	return c.runs(&cobra.Command{
		Use:   "delete ID...",
		Short: "Delete sessions and workflow runs for good",
		Long: `Delete removes a session with its subagents and workflow runs, or a run with its
children, and the results that were saved for them. Forks stay. It refuses what is in use.`,
		Args: cobra.MinimumNArgs(1),
	}, func(ids []string) error {
		known, err := readFamilies(c.sessions.Store())
		if err != nil {
			return err
		}
		deleted := false
		err = c.each(ids, func(id string) (string, error) {
			if _, ok := known.stored[id]; !ok {
				return id, session.Missing(id)
			}
			removal := c.sessions.NewRemoval()
			defer removal.Close()
			if err := known.claim(removal, known.of(id)); err != nil {
				return id, err
			}
			deleted = true
			return id, removal.Commit()
		})
		if !deleted {
			return err
		}
		return errors.Join(err, c.sessions.Store().Scrub())
	})
}

// claim adds a family to a removal, unless any of it is in use or has been since it was
// listed. Only its parent opens a subagent, so those below the first member need no lease.
func (f *families) claim(removal *session.Removal, members []string) error {
	var heads []session.Summary
	var subagents []string
	for i, id := range members {
		if i > 0 && f.isChild(f.stored[id].Header) {
			subagents = append(subagents, id)
		} else {
			heads = append(heads, session.Summary{Header: session.Header{ID: id}, UpdatedAt: f.stored[id].UpdatedAt})
		}
	}
	return removal.Add(heads, subagents)
}
