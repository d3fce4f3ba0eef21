package sessioncli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/runtime/fault"
)

func (c *cli) request() *cobra.Command {
	return c.runs(&cobra.Command{
		Use:   "request ID STEP",
		Short: "Print a past request to the model, rebuilt from the log",
		Long: `Request prints the body that was sent, byte for byte, and a line feed.
STEP counts the session's requests from 1, retries included. It can also be
TURN.STEP, for the last attempt at that step.`,
		Example: "  dsh session request ID 1 | jq .messages\n  dsh session request ID 2.3",
		Args:    cobra.ExactArgs(2),
	}, func(args []string) error {
		models, ok := llm.Key.Get(c.root)
		if !ok {
			return errors.New("this profile has no llm row to encode the request")
		}
		header, events, damage := c.sessions.Read(args[0])
		request, err := findRequest(header, events, args[1])
		if err != nil {
			return cmp.Or(damage, err)
		}
		route, err := models.Resolve(request.Config)
		if err == nil {
			_, err = fmt.Fprintf(c.out, "%s\n", route.Encode(request))
		}
		return err
	})
}

func findRequest(header session.Header, events []session.Event, step string) (request *llm.Request, err error) {
	if n, err := strconv.Atoi(step); err == nil {
		return session.Request(header, events, n)
	}
	for past, err := range session.Requests(header, events) {
		if err != nil {
			return nil, err
		} else if fmt.Sprintf("%d.%d", past.Turn, past.Step.Step) == step {
			request = past.Request
		}
	}
	if request == nil {
		err = session.NotFound.Errorf("session %s has no request %q: give a number from 1, or TURN.STEP", header.ID, step)
	}
	return request, err
}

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
			if verdicts = append(verdicts, v); !v.OK {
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
	if good == len(events) { // nothing is wrong before what stopped the reading
		err = cmp.Or(readErr, err)
	}
	if err != nil {
		return verdict{id, false, good, fault.From(err)}
	}
	return verdict{ID: id, OK: true, Events: good}
}
