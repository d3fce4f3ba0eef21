package sessioncli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/search"
	"github.com/dsh-go/dsh/internal/text"
)

// queryFlags adds the flags that narrow a listing, and returns what reads them.
func queryFlags(cmd *cobra.Command, defaultLimit int) func() (session.Query, error) {
	var q session.Query
	flags := cmd.Flags()
	flags.StringVar(&q.Cwd, "cwd", "", "only sessions that ran in this `directory`")
	flags.StringVar(&q.Parent, "parent", "", "only the subagents and forks of the session with this `id`")
	flags.IntVarP(&q.Limit, "limit", "n", defaultLimit, "at most this many; 0 for all")
	all := flags.BoolP("all", "a", false, "include the sessions of subagents and of dsh tool call")
	return func() (_ session.Query, err error) {
		q.TopLevel = !*all && q.Parent == ""
		if q.Limit < 0 {
			return q, errors.New("--limit cannot be negative")
		} else if q.Cwd != "" {
			q.Cwd, err = filepath.Abs(q.Cwd)
		}
		return q, err
	}
}

func (c *cli) list() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List sessions, the most recently active first",
		Example: "  dsh session list --cwd . -n 10",
		Args:    cobra.NoArgs,
	}
	query := queryFlags(cmd, 0)
	return c.runs(cmd, func([]string) error {
		q, err := query()
		if err != nil {
			return err
		}
		defer debug.SetGCPercent(debug.SetGCPercent(800)) // Collecting takes a fifth of a long listing's time.
		list, err := c.sessions.Store().List(q)
		if err != nil {
			return err
		} else if len(list) == 0 && !c.json {
			c.note("No sessions.")
		}
		return c.print(list, func() string {
			var lines strings.Builder
			lines.Grow(128 * len(list))
			for _, summary := range list {
				lines.WriteString(summaryLine(summary))
			}
			return lines.String()
		})
	})
}

func summaryLine(s session.Summary) string {
	title := text.Line(s.Header.Label(cmp.Or(s.Title, "(untitled)")), 80)
	if s.Problem != "" {
		title = "cannot be opened: " + text.Line(s.Problem, 400)
	}
	updated := time.UnixMilli(s.UpdatedAt).Format("2006-01-02 15:04")
	return fmt.Sprintf("%-44s  %s  %s  %s\n", s.Header.ID, updated, text.Line(cmp.Or(s.Header.Cwd, "-"), 200), title)
}

func (c *cli) search() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search WORD...",
		Short: "Find the sessions that hold all of these words",
		Long: `Search looks in titles, your messages, replies and the arguments of tool calls.
It ignores case and punctuation, and a word also finds longer ones that start
with it. Chinese, Japanese, Korean and Thai text is found anywhere in a sentence.`,
		Example: "  dsh session search flaky migration\n  dsh session search 数据库\n" +
			"  dsh session search --tool-output ECONNRESET",
		Args: cobra.MinimumNArgs(1),
	}
	query := queryFlags(cmd, 20)
	toolOutput := cmd.Flags().Bool("tool-output", false,
		"also look in what tools returned (slower: it reads every log)")
	return c.runs(cmd, func(args []string) error {
		q, err := query()
		if err != nil {
			return err
		}
		var hits []session.Hit
		if words := strings.Join(args, " "); *toolOutput {
			hits, err = search.Scan(c.sessions.Store(), words, q, search.TextWithOutput)
		} else {
			hits, err = c.sessions.Store().Search(words, q)
		}
		switch {
		case err != nil:
			return err
		case len(hits) == 0 && !c.json:
			c.note("No session matches.")
		case len(hits) > 0 && len(hits) == q.Limit:
			defer c.note("These are the latest %d. There may be more: --limit 0 shows all.", q.Limit)
		}
		return c.print(hits, func() string {
			var lines strings.Builder
			for _, hit := range hits {
				fmt.Fprintf(&lines, "%s    %s\n", summaryLine(hit.Summary), hit.Snippet)
			}
			return lines.String()
		})
	})
}
