package jobstool

import (
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// notices counts wakes, so that an agent whose every turn starts a job does not
// run for ever.
type notices struct {
	config
	wakes peragent.State[int] // wakes counts those since a person last wrote.
}

func (n *notices) listen(c *cordis.Context) error {
	return errors.Join(n.wakes.Attach(c), agent.Claimed.On(c, func(change agent.InboxChange) error {
		if change.Message.IsPrompt() {
			wakes, unlock := n.wakes.Lock(change.Agent)
			defer unlock()
			*wakes = 0
		}
		return nil
	}))
}

func (n *notices) notify(tx *session.Tx, owner *agent.Agent, job jobs.Job) error {
	const format = "background job %s (%s: %s) finished %s. Read its output with job_output."
	notice := fmt.Sprintf(format, job.ID, job.Kind, text.Line(job.Label, maxLabel), status(job))
	_, busy := tx.OpenTurn()
	message := llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: "tool-jobs", Form: "notice"}, notice)
	subject := fmt.Sprintf("%s %s: %s", job.ID, status(job), text.Line(job.Label, maxLabel))
	message.Source.Display = &wire.Display{Kind: wire.ShowJob, Subject: subject}
	return owner.Send(tx, agent.NextStep, message, !busy && n.mayWake(owner))
}

func (n *notices) mayWake(owner *agent.Agent) bool {
	wakes, unlock := n.wakes.Lock(owner)
	defer unlock()
	if n.CompletionDelivery == "quiet" || *wakes >= n.MaxConsecutiveWakes {
		return false
	}
	*wakes++
	return true
}
