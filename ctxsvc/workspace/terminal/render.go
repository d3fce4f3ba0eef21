package terminal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

const truncationNote = "[earlier output is left out: terminal_read shows what is kept]"

func (r reply) String() string {
	var lines []string
	if r.Truncated {
		lines = append(lines, truncationNote)
	}
	lines = append(lines, cmp.Or(r.Viewport, "(no new output)"))
	for _, undone := range r.Undone {
		lines = append(lines, sandbox.UndoneMarker(undone))
	}
	if r.DeniedUnder != "" {
		lines = append(lines, fmt.Sprintf("[sandbox: this terminal stays in %s mode; "+
			"if the task needs what was refused, use bash with sandbox_permissions]", r.DeniedUnder))
	}
	const goesOn = "; it may still be running: send empty text with submit false to wait again"
	meaning := map[string]string{
		stdinRead:    "ready for input",
		inferredIdle: "it has been silent" + goesOn,
		timeout:      "it did not come to rest" + goesOn,
		sessionExit:  "the terminal has " + r.SessionStatus.past(),
	}
	return strings.Join(append(lines, "[wait: "+r.WaitReason+", "+meaning[r.WaitReason]+"]"), "\n")
}

func renderOpened(_ openArgs, o opened) string {
	return fmt.Sprintf("Terminal %s is %s.\n%s", o.SessionID, o.Status, o.Motd)
}

func renderSent(_ sendArgs, s sent) string {
	var note string
	if s.MayBeCut {
		note = fmt.Sprintf("[a line was longer than %d bytes: unless the program has a line editor, "+
			"the terminal dropped the rest of it; put long text in a file]\n", maxLineBytes)
	}
	if s.reply == nil {
		return note + "started background job " + s.JobID
	}
	return note + s.String()
}

func renderPage(_ readArgs, p page) string {
	footer := fmt.Sprintf("[%d of %d lines, ending %d from the newest", p.LineEnd-p.LineBegin, p.TotalLines, p.LineBegin)
	if p.LineEnd < p.TotalLines {
		footer += fmt.Sprintf("; offset %d gives earlier ones", p.LineEnd)
	} else if p.Truncated {
		footer += "; earlier ones were not kept"
	}
	return cmp.Or(p.Text, "(no output)") + "\n" + footer + "]"
}

func renderList(_ struct{}, list []summary) string {
	var lines []string
	for _, t := range list {
		line := t.SessionID
		if t.Name != "" {
			line += " (" + t.Name + ")"
		}
		lines = append(lines, fmt.Sprintf("%s [%s] %s", line, t.Type, t.Status))
	}
	return cmp.Or(strings.Join(lines, "\n"), "(no terminals)")
}
