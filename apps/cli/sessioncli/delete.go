package sessioncli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/workflow"
)

func (c *cli) delete() *cobra.Command {
	return c.runs(&cobra.Command{
		Use:   "delete ID...",
		Short: "Delete sessions for good",
		Long:  "Delete removes a session with its subagents and workflow runs. Its forks stay. It refuses a session that is in use.",
		Args:  cobra.MinimumNArgs(1),
	}, func(ids []string) error {
		parts, err := c.parts()
		if err != nil {
			return err
		}
		gone := map[string]bool{}
		var remove func(id string) error
		remove = func(id string) (err error) {
			if gone[id] {
				return nil
			} else if err = c.sessions.Delete(id); err != nil {
				return err
			}
			gone[id] = true
			for _, part := range parts[id] {
				err = errors.Join(err, remove(part))
			}
			return err
		}
		if err = c.each(ids, func(id string) (string, error) { return id, remove(id) }); len(gone) == 0 {
			return err
		}
		return errors.Join(err, c.sessions.Store().Scrub())
	})
}

// parts returns the subagents and workflow runs of each session. They repeat its
// text, and no listing shows them unless asked.
func (c *cli) parts() (map[string][]string, error) {
	list, err := c.sessions.Store().List(session.Query{})
	var runs []workflow.Run
	if service, ok := workflow.RunsKey.Get(c.root); ok && err == nil {
		runs, err = service.List("", 0)
	}
	parts, depths := map[string][]string{}, map[string]int{}
	for _, s := range list {
		depths[s.Header.ID] = s.Header.DelegationDepth
	}
	for _, s := range list {
		if h := s.Header; h.Origin == session.OriginSubagent && h.DelegationDepth > depths[h.ParentSession] { // a fork is as deep as its source
			parts[h.ParentSession] = append(parts[h.ParentSession], h.ID)
		}
	}
	for _, run := range runs {
		parts[run.Session] = append(parts[run.Session], run.ID)
	}
	return parts, err
}
