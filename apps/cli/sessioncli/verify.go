package sessioncli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/fault"
)

type verdict struct {
	ID     string       `json:"id"`
	OK     bool         `json:"ok"`
	Events int          `json:"events"` // how many are good
	Error  *fault.Error `json:"error,omitzero"`
}

func (c *cli) verify() *cobra.Command {
	return c.runs(&cobra.Command{
		Use:   "verify [ID...]",
		Short: "Check logs for damage; all of them if no id is given",
		Long: `Verify checks checksums, numbering, the nesting of turns and steps, replacements,
and that each tool call has one result. It names the first bad event of each log,
changes nothing, and exits with an error if any log is faulty.`,
	}, func(ids []string) error {
		if len(ids) == 0 {
			list, err := c.sessions.Store().List(session.Query{})
			if err != nil {
				return err
			}
			for _, summary := range list {
				ids = append(ids, summary.Header.ID)
			}
		}
		var verdicts []verdict
		var faults []error
		for _, id := range ids {
			v := c.judge(id)
			verdicts = append(verdicts, v)
			if !v.OK {
				faults = append(faults, v.Error)
			}
		}
		printed := c.print(verdicts, func() string {
			var lines strings.Builder
			for _, v := range verdicts {
				if !v.OK {
					fmt.Fprintf(&lines, "%s  %s\n", v.ID, v.Error.Code)
				}
			}
			return fmt.Sprintf("%s%d ok, %d faulty\n", lines.String(), len(ids)-len(faults), len(faults))
		})
		return errors.Join(append(faults, printed)...)
	})
}

func (c *cli) judge(id string) verdict {
	header, events, readErr := c.sessions.Read(id)
	good, err := session.Verify(header, events)
	if good == len(events) { // Nothing is wrong before what stopped the reading.
		err = cmp.Or(readErr, err)
	}
	if err == nil {
		err = session.VerifyImages(c.sessions.Store(), id, events)
	}
	if err != nil {
		return verdict{id, false, good, fault.From(err)}
	}
	return verdict{ID: id, OK: true, Events: good}
}
