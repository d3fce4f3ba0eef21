package headless

import (
	"fmt"
	"io"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const maxReasonChars = 300

// reportRefusals prints each approval that is refused, until c is undone. When nobody
// is asked, a task would otherwise seem to have done all that it set out to.
func reportRefusals(c *cordis.Context, stderr io.Writer) error {
	var open sync.Map // It maps the ID of each undecided approval.Question to it.
	return session.Appended.On(c, func(appended session.Appending) error {
		switch e := appended.Event; {
		case approval.Asked.Is(e):
			question, err := approval.Asked.Read(e)
			open.Store(question.ID, question)
			return err
		case approval.Decided.Is(e):
			decision, err := approval.Decided.Read(e)
			question, ok := open.LoadAndDelete(decision.ID)
			if ok && (decision.Outcome == approval.Unavailable || decision.Outcome == approval.Rejected) {
				fmt.Fprintln(stderr, "dsh: "+refusal(question.(approval.Question)))
			}
			return err
		}
		return nil
	})
}

func refusal(question approval.Question) string {
	line := "approval refused, so " + question.ToolName + " did not run"
	if question.Reason != "" {
		line += ": " + question.Reason
	}
	return text.Line(line, maxReasonChars)
}
