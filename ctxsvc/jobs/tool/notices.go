package tool

import (
	"errors"
	"fmt"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/jobs"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// notices counts wakes, so that an agent whose every turn starts a job does not
// run for ever.
type notices struct {
	config
	mu    sync.Mutex
	wakes map[*agent.Agent]int // since a person last wrote
}

func (n *notices) listen(c *cordis.Context) error {
	return errors.Join(
		agent.Disposed.On(c, n.forget),
		agent.Claimed.On(c, func(change agent.InboxChange) error {
			if change.Message.Source.Kind != llm.FromUser {
				return nil
			}
			return n.forget(change.Agent)
		}),
	)
}

func (n *notices) forget(a *agent.Agent) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.wakes, a)
	return nil
}

func (n *notices) notify(tx *session.Tx, owner *agent.Agent, job jobs.Job) error {
	notice := fmt.Sprintf("background job %s (%s: %s) finished %s. Read its output with job_output.", job.ID, job.Kind, text.Line(job.Label, maxLabel), status(job))
	_, busy := tx.OpenTurn()
	message := llm.NewText(llm.Source{Kind: llm.FromPlugin, Plugin: "tool-jobs", Form: "notice"}, notice)
	return owner.Send(tx, agent.NextStep, message, !busy && n.mayWake(owner))
}

func (n *notices) mayWake(owner *agent.Agent) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.CompletionDelivery == "quiet" || n.wakes[owner] >= n.MaxConsecutiveWakes {
		return false
	}
	n.wakes[owner]++
	return true
}
