package web

import (
	"slices"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/person/plan"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/internal/text"
)

// status is all about a session that is not a part of its history.
type status struct {
	Header    session.Header    `json:"header"`
	Title     string            `json:"title"`
	Problem   string            `json:"problem,omitzero"`
	Elsewhere bool              `json:"elsewhere,omitzero"`
	Running   bool              `json:"running"`
	Owed      bool              `json:"owed,omitzero"` // a child or a goal round is yet to wake it
	Choice    choice            `json:"choice"`
	Plan      bool              `json:"plan"`
	Goal      *goal.View        `json:"goal,omitzero"`
	Todos     []todo.Item       `json:"todos"`
	Queue     []queued          `json:"queue"`
	Jobs      []jobs.Job        `json:"jobs"`
	Asks      []*ask            `json:"asks"`
	Usage     llm.Usage         `json:"usage"`
	Stats     transcript.Stats  `json:"stats"`
	Context   meter.Measurement `json:"context"`
}

type queued struct {
	ID    string `json:"id"`
	Text  string `json:"text"`
	Steer bool   `json:"steer"`
}

// gauge is the part of the status that the log gives and the transcript leaves out.
type gauge struct {
	choice  choice
	plan    bool
	inbox   agent.Inbox // which outlasts its agent
	context meter.Measurement

	unweighed bool // the log has grown by more than chunks since context was measured
}

func (g *gauge) add(e session.Event, header session.Header) {
	switch {
	case session.AssistantChunk.Is(e):
		return
	case session.RequestHeader.Is(e):
		if change, _ := session.RequestHeader.Read(e); change.Header != nil {
			g.choice.setModel(change.Header.Chosen())
		}
	case agent.Spliced.Is(e) && e.Seq >= header.SeedLength:
		splice, _ := agent.Spliced.Read(e)
		if next, _, err := g.inbox.With(splice); err == nil { // resuming reports one that does not fit
			g.inbox = next
		}
	case presets.Selected.Is(e):
		selection, _ := presets.Selected.Read(e)
		g.choice.Preset = selection.Preset
	case plan.ModeSet.Is(e):
		mode, _ := plan.ModeSet.Read(e)
		g.plan = mode.Active
	}
	g.unweighed = true
}

// weigh measures the context, which for a stored log costs as much as folding it.
func (f *follower) weigh() {
	g := &f.gauge
	if !g.unweighed {
		return
	}
	g.unweighed = false
	if f.live == nil {
		g.context = meter.Stored(f.log)
	} else if service, ok := meter.Key.Get(f.c()); ok {
		g.context = service.Measure(f.live)
	}
}

func (g *gauge) queue() (queue []queued) {
	for i, m := range slices.Concat(g.inbox.NextStep, g.inbox.NextTurn) {
		if m != nil && m.Source.Kind == llm.FromUser {
			queue = append(queue, queued{m.ID, text.Clip(m.Text(), 300), i < len(g.inbox.NextStep)})
		}
	}
	return queue
}

func (f *follower) describe() status {
	now := status{Header: f.header, Title: f.fold.Title, Choice: f.gauge.choice, Plan: f.gauge.plan, Goal: f.ledger.Goal, Todos: f.fold.Todos,
		Elsewhere: f.elsewhere, Queue: f.gauge.queue(), Asks: f.asks.of(f.id), Usage: f.fold.Usage, Stats: f.fold.Stats, Context: f.gauge.context}
	if f.problem != nil {
		now.Problem = f.problem.Error()
	}
	a, held := f.agent(f.id), f.agents.get(f.id)
	if a == nil {
		if held.selection.Model != "" {
			now.Choice.setModel(held.selection)
		}
		return now
	}
	now.Choice.setModel(a.Selection())
	a.Session().View(func(tx *session.Tx) { now.Running, now.Owed = !a.Quiet(tx), a.Quiet(tx) && !a.Settled(tx) })
	now.Running = now.Running || len(held.commands) > 0
	askServices(a, &now)
	return now
}

// askServices fills in what only a live agent has.
func askServices(a *agent.Agent, now *status) {
	if service, ok := presets.Key.Get(a.Context()); ok {
		now.Choice.Preset = service.Current(a)
	}
	if service, ok := plan.Key.Get(a.Context()); ok {
		_, now.Plan = service.Get(a)
	}
	if service, ok := goal.Key.Get(a.Context()); ok {
		if view, err := service.Get(a); err == nil {
			now.Goal = view
		}
	}
	if service, ok := jobs.Key.Get(a.Context()); ok {
		now.Jobs = slices.DeleteFunc(service.List(a), func(job jobs.Job) bool { return job.Status.Final() })
	}
}
