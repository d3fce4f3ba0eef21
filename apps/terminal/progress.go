package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

type progress struct {
	console *Console
	agent   *agent.Agent
	agents  *agent.Service
	began   time.Time

	mu    sync.Mutex
	log   transcript.Transcript
	said  string    // the model's last words, which are shown only if more work follows
	usage llm.Usage // of the agent and its children
	run   runProgress
}

// runProgress is how far the latest workflow has got.
type runProgress struct {
	phase, latest  string
	done, reused   int
	tokens, budget int
}

// Show prints what a does as it happens, until c is undone.
func (console *Console) Show(c *cordis.Context, a *agent.Agent) error {
	p := &progress{console: console, agent: a, began: time.Now()}
	p.agents, _ = agent.Key.Get(c)
	err := errors.Join(session.Appended.On(c, p.logged), c.Go("status line", p.tick))
	kinds := []string{
		wire.WorkflowPhaseSet, wire.WorkflowLog, wire.WorkflowAgentStart, wire.WorkflowAgentEnd,
		wire.WorkflowReused, wire.WorkflowRound, wire.WorkflowEnd,
	}
	for _, kind := range kinds {
		err = errors.Join(err, workflow.Progress(kind).On(c.In(a.Context().Scope()), p.workflow))
	}
	return err
}

func (p *progress) line(mark, content string) {
	fmt.Fprintln(p.console, mark+text.Line(content, p.console.width()-len(mark)))
}

func (p *progress) logged(appended session.Appending) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if session.AssistantMessage.Is(appended.Event) {
		if reply, _ := session.AssistantMessage.Read(appended.Event); reply.Usage != nil {
			p.usage.Add(*reply.Usage)
		}
	}
	if appended.Session == p.agent.Session() {
		for _, index := range p.log.Add(appended.Event) {
			p.item(p.log.Items[index])
		}
	}
	return nil
}

func (p *progress) item(item transcript.Item) {
	if p.said != "" && item.Kind != transcript.TurnEnd {
		fmt.Fprintln(p.console, p.said)
		p.said = ""
	}
	switch {
	case item.Kind == transcript.Assistant:
		p.said = strings.TrimSpace(item.Text)
	case item.Kind == transcript.Tool && item.Pending:
		p.line("● ", item.Headline())
	case item.Kind == transcript.Tool && item.Failed:
		p.line("  ✗ ", item.Failure())
	case item.Kind == transcript.Retry:
		p.line("↻ ", item.Headline())
	case item.Kind == transcript.Compaction:
		p.line("↻ ", "compacted the conversation")
	case item.Display.Kind != "":
		p.line("◆ ", item.Headline())
	}
}

func (p *progress) workflow(event workflow.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.run.add(event)
	switch {
	case event.Round != nil:
		p.round(*event.Round)
	case event.Kind == wire.WorkflowPhaseSet:
		p.line("  ▸ ", event.Phase)
	case event.Kind == wire.WorkflowLog:
		p.line("    ", event.Message)
	case event.Outcome == wire.Completed:
		p.line("    ✓ ", event.Label)
	case event.Cause != nil:
		p.line("    ✗ ", fmt.Sprintf("%s (%s: %s)", event.Label, event.Cause.Code, event.Cause.Message))
	}
	return nil
}

func (p *progress) round(round wire.Round) {
	report, _ := jsonx.Decode[struct {
		Status  string `json:"status"`
		Summary string `json:"summary"`
	}](round.Report)
	if report.Summary != "" {
		p.line("      ", strings.TrimPrefix(report.Status+": "+report.Summary, ": "))
	}
	if check := round.Check; check != nil && check.Passed {
		p.line("    ✓ ", "check passed: "+check.Command)
	} else if check != nil {
		p.line("    ✗ ", fmt.Sprintf("check failed (%s): %s", check.Ending, cmp.Or(check.Output, check.Command)))
	}
}

func (r *runProgress) add(event workflow.Event) {
	switch event.Kind {
	case wire.WorkflowPhaseSet:
		r.phase = event.Phase
	case wire.WorkflowAgentStart:
		r.latest = event.Label
	case wire.WorkflowAgentEnd:
		r.done, r.tokens, r.budget = r.done+1, event.Tokens, event.TokenBudget
	case wire.WorkflowReused:
		r.reused++
	case wire.WorkflowEnd:
		*r = runProgress{}
	}
}

func (r *runProgress) String() (status string) {
	if r.budget > 0 {
		status += fmt.Sprintf(" · %d%% of budget", 100*r.tokens/r.budget)
	}
	if r.done > 0 {
		status += fmt.Sprintf(" · %d done", r.done)
	}
	if r.reused > 0 {
		status += fmt.Sprintf(" · %d reused", r.reused)
	}
	if now := strings.Trim(r.phase+": "+r.latest, ": "); now != "" {
		status += " · " + now
	}
	return status
}

func (p *progress) tick(ctx context.Context) {
	defer p.console.setStatus("")
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.console.setStatus(p.status())
		}
	}
}

func (p *progress) status() string {
	children := len(p.agents.All()) - 1
	p.mu.Lock()
	defer p.mu.Unlock()
	tokens := max(p.usage.Total(), p.run.tokens) // Only the run counts children on other machines.
	status := fmt.Sprintf("%s · %d tokens", time.Since(p.began).Round(time.Second), tokens)
	if p.usage.Cost != nil {
		status += " · " + cost.Dollars(*p.usage.Cost)
	}
	if children > 0 {
		status += fmt.Sprintf(" · %d working", children)
	}
	status += p.run.String()
	if reasoning, reply := p.log.Draft(); reasoning+reply != "" {
		status += " · "
		draft, room := cmp.Or(reply, reasoning), max(0, p.console.width()-len(status)-1)
		status += strings.ToValidUTF8(draft[max(0, len(draft)-room):], "")
	}
	return status
}
