package compaction

import (
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Summarizing lets a strategy write a summary in the model's place. One that answers nil passes the job on.
const Summarizing cordis.Serial[Job, Summary] = "compaction/summarize"

// Job is the start of a conversation, which needs a summary.
type Job struct {
	Agent *agent.Agent

	measured meter.Measurement
	end      int
}

// Messages returns the messages that a model is shown.
func (j Job) Messages() (messages []*llm.Message) {
	for _, node := range j.measured.Surface.Nodes[:j.end] {
		if node.Visible() {
			messages = append(messages, node.Message)
		}
	}
	return messages
}

// Tokens is about how many the messages take.
func (j Job) Tokens() int { return sum(j.measured.Nodes[:j.end]) }

// Summary checks an author's text as the summary of all but the last keep messages.
func (j Job) Summary(author, text string, keep int) (*Summary, error) {
	nodes, end := j.measured.Surface.Nodes, j.end
	for kept := 0; end > 0 && kept < keep; {
		if end--; nodes[end].Visible() {
			kept++
		}
	}
	if end = beforeCall(nodes, end); end == 0 || keep < 0 {
		return nil, fmt.Errorf("a summary cannot keep %d of %d messages", keep, len(j.Messages()))
	}
	summary, err := newSummary(strings.TrimSpace(text), shadowOf(nodes[:end], sum(j.measured.Nodes[:end])))
	if err == nil {
		summary.Provider = author
	}
	return summary, err
}

// summarize covers the first end messages, or fewer.
func (s *Service) summarize(ctx context.Context, a *agent.Agent, m meter.Measurement, end int) (_ *Summary, err error) {
	defer cordis.Recover(&err) // A start with no end would block every later compaction.
	summary, err := Summarizing.Run(agent.With(ctx, a), a.Context(), Job{a, m, end})
	if summary != nil || err != nil {
		return summary, err
	}
	return s.askModel(ctx, a, m, end)
}
