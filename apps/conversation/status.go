package conversation

import (
	"slices"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/person/plan"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Status is all about a session that is not a part of its history.
type Status struct {
	Header      session.Header    `json:"header"`
	Title       string            `json:"title"`
	Problem     fault.Message     `json:"problem,omitzero"`
	Elsewhere   bool              `json:"elsewhere,omitzero"` // Another process is in a turn of it.
	Running     bool              `json:"running"`
	Outstanding bool              `json:"owed,omitzero"` // A child or a goal round is yet to wake it.
	Choice      Choice            `json:"choice"`
	Plan        bool              `json:"plan"`
	Goal        *goal.View        `json:"goal,omitzero"`
	GoalEnding  fault.Message     `json:"goalEnding,omitzero"` // that of the goal's last check
	Todos       []todo.Item       `json:"todos"`
	Queue       []Queued          `json:"queue"`
	Background  []Work            `json:"background"`
	Asks        []*Ask            `json:"asks"`
	Usage       llm.Usage         `json:"usage"`     // This includes Delegated.
	Delegated   llm.Usage         `json:"delegated"` // Subagents spent this.
	Stats       transcript.Stats  `json:"stats"`
	Context     meter.Measurement `json:"context"` // as of the last [View.MeasureContext]
}

// Queued is a person's message that the agent has not taken yet.
type Queued struct {
	ID    string `json:"id"`
	Text  string `json:"text"`
	Steer bool   `json:"steer"`
}

// state is what a view has made of the log.
type state struct {
	activity transcript.Activity
	goals    goal.Ledger
	children cost.Tally
	choice   Choice
	plan     bool
	inbox    agent.Inbox // It outlasts its agent.

	context      meter.Measurement
	contextStale bool // The log has grown by more than chunks since context was measured.
}

// add takes from an event what the transcript leaves out.
func (s *state) add(e session.Event, header session.Header) {
	_ = s.goals.Fold(e) // The goal service reports a damaged history when it is used.
	switch {
	case session.AssistantChunk.Is(e):
		return
	case agent.Spliced.Is(e) && e.Seq >= header.SeedLength:
		splice, _ := agent.Spliced.Read(e)
		if next, _, err := s.inbox.With(splice); err == nil { // Resuming reports one that does not fit.
			s.inbox = next
		}
	case presets.Selected.Is(e):
		selection, _ := presets.Selected.Read(e)
		s.choice.Preset = selection.Preset
	case cost.Delegated.Is(e):
		s.children.Add(e)
	case plan.ModeSet.Is(e):
		mode, _ := plan.ModeSet.Read(e)
		s.plan = mode.Active
	}
	s.contextStale = true
}

func (s *state) queue() (queue []Queued) {
	for i, m := range slices.Concat(s.inbox.NextStep, s.inbox.NextTurn) {
		if m != nil && m.Source.Kind == llm.FromUser {
			queue = append(queue, Queued{ID: m.ID, Text: text.Clip(m.Text(), 300), Steer: i < len(s.inbox.NextStep)})
		}
	}
	return queue
}

// MeasureContext updates [Status.Context]. For a stored log that costs as much as
// reading it, so a front end can draw first and measure afterwards.
func (v *View) MeasureContext() {
	if !v.contextStale {
		return
	}
	v.contextStale = false
	if v.live == nil {
		v.context = meter.Stored(v.log)
	} else if service, ok := meter.Key.Get(v.ctl.c()); ok {
		v.context = service.Measure(v.live)
	}
}

// Status returns what the log said at the last refresh, and what a live agent says now.
func (v *View) Status() Status {
	status := Status{
		Header:    v.header,
		Title:     v.activity.Title,
		Elsewhere: v.elsewhere,
		Choice:    v.choice,
		Plan:      v.plan,
		Goal:      v.goals.Goal,
		Todos:     v.activity.Todos,
		Queue:     v.queue(),
		Asks:      v.ctl.asks.of(v.id),
		Usage:     v.activity.Usage,
		Delegated: v.children.Total,
		Stats:     v.activity.Stats,
		Context:   v.context,
	}
	status.Usage.Add(status.Delegated)
	if v.problem != nil {
		status.Problem = fault.MessageOf(v.problem)
	}
	if a := v.ctl.agent(v.id); a != nil {
		status.addLive(a)
		status.Background = v.background()
		status.Running = status.Running || len(v.ctl.runningCommands(v.id)) > 0
	} else if v.live != nil { // The agent is just starting, or has just gone.
		status.Choice.setModel(agent.LoggedModel(v.log))
	}
	if status.Goal != nil && status.Goal.Check != nil {
		status.GoalEnding = verify.Ending(status.Goal.Check)
	}
	return status
}

// addLive fills in what only a live agent has.
func (s *Status) addLive(a *agent.Agent) {
	s.Choice.setModel(a.Selection())
	a.Session().View(func(tx *session.Tx) {
		s.Running = !a.Quiet(tx)
		s.Outstanding = a.Quiet(tx) && !a.Settled(tx)
	})
	if service, ok := presets.Key.Get(a.Context()); ok {
		s.Choice.Preset = service.Current(a)
	}
	if service, ok := plan.Key.Get(a.Context()); ok {
		_, s.Plan = service.Get(a)
	}
	if service, ok := goal.Key.Get(a.Context()); ok {
		if view, err := service.Get(a); err == nil {
			s.Goal = view
		}
	}
}
