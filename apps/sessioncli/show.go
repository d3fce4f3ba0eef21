package sessioncli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/transcript"
	"github.com/dsh-go/dsh/internal/text"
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
			}{header, t}, func() string { return plainText(header, t, *full) })
		})
	})
}

func plainText(header session.Header, t *transcript.Transcript, full bool) string {
	var page strings.Builder
	fmt.Fprintf(&page, "%s\n%s\n", text.Line(cmp.Or(t.Title, "(untitled)"), 200), strings.Join(facts(header, t), "\n"))
	for _, item := range t.Items {
		fmt.Fprintf(&page, "\n%s\n", heading(item))
		for _, body := range bodies(item) {
			if !full && item.Kind != transcript.User && item.Kind != transcript.Assistant {
				body = text.Clip(body, 400)
			}
			fmt.Fprintf(&page, "  %s\n", strings.ReplaceAll(body, "\n", "\n  "))
		}
	}
	return page.String()
}

// markdown puts all that others wrote in code fences, where it cannot become
// markup, a script or a link that loads.
func markdown(header session.Header, t *transcript.Transcript) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n", escapeMarkdown(text.Line(cmp.Or(t.Title, header.ID), 200)))
	for _, fact := range facts(header, t) {
		fmt.Fprintf(&page, "- %s\n", escapeMarkdown(fact))
	}
	for _, item := range t.Items {
		level := "###"
		if item.Kind == transcript.User {
			level = "##"
		}
		fmt.Fprintf(&page, "\n%s %s\n", level, escapeMarkdown(heading(item)))
		for _, body := range bodies(item) {
			fence := "```"
			for strings.Contains(body, fence) {
				fence += fence
			}
			fmt.Fprintf(&page, "\n%s\n%s\n%[1]s\n", fence, body)
		}
	}
	return text.Inert(page.String())
}

func escapeMarkdown(line string) string {
	var escaped strings.Builder
	for _, r := range line {
		if strings.ContainsRune("\\`*_[]<>&#!|~$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

func facts(header session.Header, t *transcript.Transcript) (lines []string) {
	for _, fact := range [][2]string{
		{"Session", header.ID}, {"Parent", header.ParentSession}, {"Directory", header.Cwd},
		{"Started", localTime(header.CreatedAt)}, {"Model", t.Model}, {"Tokens", tokens(t.Usage)},
	} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+text.Line(fact[1], 400))
		}
	}
	return lines
}

func tokens(u llm.Usage) string {
	return fmt.Sprintf("%d in (%d cached), %d out", u.Total()-u.OutputTokens, u.CacheReadTokens, u.OutputTokens)
}

func heading(item transcript.Item) string {
	var label string
	switch item.Kind {
	case transcript.User:
		label = "User"
	case transcript.Context:
		label = "Context from " + item.Name
	case transcript.Reasoning:
		label = "Reasoning"
	case transcript.Assistant:
		label = "Assistant"
	case transcript.Tool:
		label = "Tool " + item.Name
	case transcript.Command:
		label = "Command /" + item.Name
	case transcript.Retry:
		label = "Retry"
	case transcript.Compaction:
		label = "Summary that replaced earlier messages"
	case transcript.TurnEnd:
		label = fmt.Sprintf("End of turn %d at event %d: %s", item.Turn, item.Seq, item.Name)
	}
	switch {
	case item.Pending:
		label += " (no result yet)"
	case item.Code != "":
		label += " (" + string(item.Code) + ")"
	case item.Failed && item.Kind != transcript.TurnEnd:
		label += " (failed)"
	}
	return text.Line(label, 200)
}

func bodies(item transcript.Item) (all []string) {
	for _, body := range []string{item.Input, item.Text} {
		if body = strings.TrimRight(body, "\r\n"); body != "" {
			all = append(all, body)
		}
	}
	return all
}
