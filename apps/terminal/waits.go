package terminal

import (
	"fmt"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const maxWaitChars = 500

// ShowWaits is [Console.Show] for a pipe or a file. It prints only the waits for a
// failing provider and the notices of runs, without which the work would seem to hang.
func (console *Console) ShowWaits(c *cordis.Context, a *agent.Agent) error {
	showNotice := func(event workflow.Event) error {
		if event.Notice != nil {
			fmt.Fprintln(console, "dsh: "+text.Line(event.Notice.Text, maxWaitChars))
		}
		return nil
	}
	if err := workflow.Progress(wire.WorkflowLog).On(c, showNotice); err != nil {
		return err
	}
	return session.Appended.On(c, func(appended session.Appending) error {
		if item, ok := transcript.RetryOf(appended.Event); ok && appended.Session == a.Session() {
			fmt.Fprintln(console, "dsh: "+text.Line(item.Headline(), maxWaitChars))
		}
		return nil
	})
}
