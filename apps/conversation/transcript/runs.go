package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The outcomes that no event states.
const (
	Interrupted = "interrupted" // the end of a run, or of a child, was never logged
	Reused      = "reused"      // a child's result was stored before its run was resumed
)

// Run is a workflow or a Ralph loop, as the log of the session that started it tells it.
type Run struct {
	Rev     int     `json:"-"`
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	Ralph   bool    `json:"ralph,omitzero"`
	Item    int     `json:"item"` // the item that it follows; -1 if none
	Start   int64   `json:"start"`
	End     int64   `json:"end,omitzero"`
	Outcome string  `json:"outcome,omitzero"` // empty while it runs
	Error   string  `json:"error,omitzero"`
	Entries []Entry `json:"-"`

	Halt        string `json:"halt,omitzero"` // why it halted
	Resumable   bool   `json:"resumable,omitzero"`
	Resumed     bool   `json:"resumed,omitzero"` // a later Run with the same ID carries it on
	MaxAgents   int64  `json:"maxAgents,omitzero"`
	Tokens      int    `json:"tokens,omitzero"`
	TokenBudget int    `json:"tokenBudget,omitzero"`
	Verify      string `json:"verify,omitzero"`

	children map[int]int // from the seq of a running child to its entry
}

// Entry is something that happened in a run.
type Entry struct {
	Rev     int          `json:"-"`
	Kind    string       `json:"kind"` // phase, log or child
	Phase   string       `json:"phase,omitzero"`
	Text    string       `json:"text,omitzero"` // a child's label, or the line
	Session string       `json:"session,omitzero"`
	Start   int64        `json:"start"`
	End     int64        `json:"end,omitzero"`
	Outcome string       `json:"outcome,omitzero"`
	Cause   *fault.Error `json:"cause,omitzero"`
	Round   *wire.Round  `json:"round,omitzero"` // what came of it, in a Ralph loop
}

func (a *Activity) addRunEvent(e session.Event) {
	if session.EndSeed.Is(e) {
		a.Interrupt(e.Seq)
	}
	tool, kind, _ := strings.Cut(e.Type, "/")
	if tool != "tool-workflow" && tool != "tool-ralph" {
		return
	}
	data, err := jsonx.Decode[wire.WorkflowProgress](e.Data)
	if err != nil {
		return
	}
	var run *Run
	for _, earlier := range slices.Backward(a.Runs) {
		if earlier.ID == data.RunID {
			run = earlier
			break
		}
	}
	if kind == "run-start" || kind == "run-resume" {
		if run != nil {
			run.Rev, run.Resumed = e.Seq, true
		}
		run = &Run{ID: data.RunID, Name: data.Name, Ralph: tool == "tool-ralph", Item: a.starter(), Start: e.Time,
			MaxAgents: data.MaxAgents, Verify: data.Verify, children: map[int]int{}}
		a.Runs = append(a.Runs, run)
	}
	if run != nil {
		run.add(e, kind, data)
	}
}

// starter guesses which item began a run: calls start in order.
func (a *Activity) starter() int {
	for _, i := range a.pending {
		name := a.Items[i].Name
		if (name == "workflow" || name == "ralph") && !slices.ContainsFunc(a.Runs, func(r *Run) bool { return r.Item == i }) {
			return i
		}
	}
	return len(a.Items) - 1
}

func (r *Run) add(e session.Event, kind string, data wire.WorkflowProgress) {
	entry := Entry{Rev: e.Seq, Kind: kind, Phase: data.Phase, Text: data.Message, Start: e.Time}
	r.Rev, r.Tokens, r.TokenBudget = e.Seq, max(r.Tokens, data.Tokens), cmp.Or(data.TokenBudget, r.TokenBudget)
	switch kind {
	case wire.WorkflowPhaseSet, wire.WorkflowLog:
		r.Entries = append(r.Entries, entry)
	case wire.WorkflowAgentStart:
		entry.Kind, entry.Text, entry.Session = "child", data.Label, data.ChildID
		r.children[data.Seq], r.Entries = len(r.Entries), append(r.Entries, entry)
	case wire.WorkflowAgentEnd:
		if at, ok := r.children[data.Seq]; ok {
			child := &r.Entries[at]
			child.Rev, child.End, child.Outcome, child.Cause = e.Seq, e.Time, data.Outcome, data.Cause
			delete(r.children, data.Seq)
		}
	case wire.WorkflowReused:
		entry.Kind, entry.Text, entry.Session, entry.End, entry.Outcome = "child", data.Label, data.ChildID, e.Time, Reused
		r.Entries = append(r.Entries, entry)
	case wire.WorkflowRound:
		for i, child := range slices.Backward(r.Entries) {
			if child.Kind == "child" {
				r.Entries[i].Rev, r.Entries[i].Round = e.Seq, data.Round
				break
			}
		}
	case "run-end":
		r.End, r.Outcome, r.Error, r.Halt, r.Resumable = e.Time, data.StopReason, data.Error, data.Halt, data.Resumable
	}
}

// Interrupt marks whatever is still running as cut short, at a revision.
func (a *Activity) Interrupt(rev int) {
	for _, run := range a.Runs {
		if run.Outcome != "" {
			continue
		}
		run.Rev, run.Outcome, run.End, run.Resumable = rev, Interrupted, run.Start, true
		for _, entry := range run.Entries {
			run.End = max(run.End, entry.Start, entry.End)
		}
		for _, at := range run.children {
			child := &run.Entries[at]
			child.Rev, child.Outcome, child.End = rev, Interrupted, run.End
		}
		clear(run.children)
	}
}
