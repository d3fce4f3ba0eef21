package sessioncli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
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

func (c *cli) export() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export ID",
		Short:   "Write a session as JSONL or Markdown",
		Long:    "JSONL is the whole log, which import reads back. Markdown is the conversation, for people.",
		Example: "  dsh session export ID > log.jsonl\n  dsh session export ID -o chat.md",
		Args:    cobra.ExactArgs(1),
	}
	format := cmd.Flags().StringP("format", "f", "", "jsonl or markdown (default: markdown for a .md file, else jsonl)")
	output := cmd.Flags().StringP("output", "o", "-", "the `file` to write")
	return c.runs(cmd, func(args []string) error {
		toMarkdownFile := strings.EqualFold(filepath.Ext(*output), ".md")
		asMarkdown := *format == "markdown" || *format == "md" || *format == "" && toMarkdownFile
		if !asMarkdown && *format != "" && *format != "jsonl" {
			return fmt.Errorf("--format must be jsonl or markdown, not %q", *format)
		}
		return c.withPrefix(args[0], func(header session.Header, events []session.Event) error {
			var page bytes.Buffer
			if asMarkdown {
				page.WriteString(transcript.Of(events).Markdown(header))
			} else if err := logfile.Export(&page, c.sessions.Store(), header, events); err != nil {
				return err
			}
			if *output != "-" {
				return os.WriteFile(*output, page.Bytes(), 0o600)
			}
			_, err := page.WriteTo(c.out)
			return err
		})
	})
}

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
		request.Images = session.ImagesOf(c.sessions.Store(), header.ID)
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
		err = session.NotFound.Errorf("session %s has no request %q: give a number from 1, or TURN.STEP",
			header.ID, step)
	}
	return request, err
}
