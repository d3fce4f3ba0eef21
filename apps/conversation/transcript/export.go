package transcript

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/text"
)

// PlainText is the conversation for a terminal. Unless full is set, all but what
// the person and the model said is shortened.
func (t *Transcript) PlainText(header session.Header, full bool) string {
	var page strings.Builder
	title := text.Line(cmp.Or(t.Title, "(untitled)"), 200)
	fmt.Fprintf(&page, "%s\n%s\n", title, strings.Join(facts(header, t), "\n"))
	for _, item := range t.Items {
		fmt.Fprintf(&page, "\n%s\n", heading(item))
		for _, body := range bodies(item) {
			if !full && item.Kind != User && item.Kind != Assistant {
				body = text.Clip(body, 400)
			}
			fmt.Fprintf(&page, "  %s\n", strings.ReplaceAll(body, "\n", "\n  "))
		}
	}
	return page.String()
}

func facts(header session.Header, t *Transcript) (lines []string) {
	for _, fact := range [][2]string{
		{"Session", header.ID},
		{"Plugin", header.Plugin},
		{"Parent", header.ParentSession},
		{"Directory", header.Cwd},
		{"Started", time.UnixMilli(header.CreatedAt).Format("2006-01-02 15:04")},
		{"Model", t.Model},
		{"Tokens", tokens(t.Usage)},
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

func heading(item Item) string {
	var label string
	switch item.Kind {
	case User:
		label = "User"
	case Context:
		label = "Context from " + item.Name
	case Notice:
		label = "Notice from " + item.Name
	case Reasoning:
		label = "Reasoning"
	case Assistant:
		label = "Assistant"
	case Tool:
		label = "Tool " + item.Name
	case Command:
		label = "Command /" + item.Name
	case Retry:
		label = "Retry"
	case Compaction:
		label = "Summary that replaced earlier messages"
	case TurnEnd:
		label = fmt.Sprintf("End of turn %d at event %d: %s", item.Turn, item.Seq, item.Name)
	}
	switch {
	case item.Pending:
		label += " (no result yet)"
	case item.Code != "" && (item.Failed || item.Kind == Retry):
		label += " (" + string(item.Code) + ")"
	case item.Failed && item.Kind != TurnEnd:
		label += " (failed)"
	}
	if subject := item.Call.Subject; subject != "" {
		label += ": " + subject
	} else if item.Kind == Context && item.Display.Subject != "" {
		label += ": " + item.Display.Subject
	}
	return text.Line(label, 200)
}

func bodies(item Item) (all []string) {
	for _, body := range []string{item.Input, item.Text} {
		if body = strings.TrimRight(body, "\r\n"); body != "" {
			all = append(all, body)
		}
	}
	return all
}
