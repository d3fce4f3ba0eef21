package transcript

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The outcomes that no event states.
const (
	Interrupted = "interrupted" // the end of a run, or of a child, was never logged
	Reused      = "reused"      // a child's result was stored before its run was resumed
	Partial     = "partial"     // a run completed, but not all of its children did
)

// Run is a workflow of any plugin, as the log of the session that started it tells it.
type Run struct {
	Rev     int     `json:"-"`
	ID      string  `json:"id"`
	Name    string  `json:"name"`
	Loop    bool    `json:"loop,omitzero"` // It works in rounds.
	Item    int     `json:"item"`          // the item that it follows; -1 if none
	Start   int64   `json:"start"`
	End     int64   `json:"end,omitzero"`
	Outcome string  `json:"outcome,omitzero"` // empty while it runs
	Error   string  `json:"error,omitzero"`
	Entries []Entry `json:"-"`

	// State is what came of it, for a person: a reason to halt, the status of a loop's
	// last round, [Partial], or the outcome. It is empty while it runs.
	State  string         `json:"state,omitzero"`
	Tally  Tally          `json:"tally"`
	Queued map[string]int `json:"queued,omitzero"` // the children that have not started, by phase

	Halt        string `json:"halt,omitzero"` // why it halted
	Resumable   bool   `json:"resumable,omitzero"`
	Resumed     bool   `json:"resumed,omitzero"` // a later Run with the same ID carries it on
	MaxAgents   int64  `json:"maxAgents,omitzero"`
	Tokens      int    `json:"tokens,omitzero"`
	TokenBudget int    `json:"tokenBudget,omitzero"`
	Verify      string `json:"verify,omitzero"`

	children map[int]int // from the seq of a running child to its entry
	// conflicts has, by seq, the children whose work could not be merged, and has not been dealt with.
	conflicts map[int]bool
	ended     map[int]int // from the seq of a child that ended in a conflict to its entry
}

// BudgetSet is logged when a person changes the budget of a run. It has RunID and TokenBudget.
const BudgetSet session.Type[wire.WorkflowProgress] = "run-budget/set"

// Entry is something that happened in a run.
type Entry struct {
	Rev     int           `json:"-"`
	Kind    string        `json:"kind"` // phase, log or child
	Phase   string        `json:"phase,omitzero"`
	Text    string        `json:"text,omitzero"` // a child's label, or the line
	Session string        `json:"session,omitzero"`
	Start   int64         `json:"start"`
	End     int64         `json:"end,omitzero"`
	Outcome string        `json:"outcome,omitzero"`
	Cause   *fault.Error  `json:"cause,omitzero"`
	Round   *wire.Round   `json:"round,omitzero"`   // what came of it, in a loop
	Ending  fault.Message `json:"ending,omitzero"`  // that of the round's check
	Changes *wire.Changes `json:"changes,omitzero"` // what a line of the log is about
	Label   string        `json:"label,omitzero"`   // whose changes those are

	Worker string         `json:"worker,omitzero"` // the machine that has a child, if this one does not
	Notice *fault.Message `json:"notice,omitzero"` // a line of the log that dsh itself says
}

func (a *Activity) addRunEvent(e session.Event) {
	if session.EndSeed.Is(e) {
		a.Interrupt(e.Seq)
	}
	if BudgetSet.Is(e) {
		data, _ := BudgetSet.Read(e)
		if run := a.latestRun(data.RunID); run != nil {
			run.Rev, run.TokenBudget = e.Seq, data.TokenBudget
		}
		return
	}
	plugin, kind, _ := strings.Cut(e.Type, "/")
	display := eventDisplay(e)
	begins := display.Kind == wire.ShowRun || display.Kind == wire.ShowLoop
	if !begins && !a.runners[plugin] {
		return
	}
	data, err := jsonx.Decode[wire.WorkflowProgress](e.Data)
	if err != nil {
		return
	}
	if begins {
		a.beginRun(e, data, display)
		a.runners[plugin] = true
	}
	if run := a.latestRun(data.RunID); run != nil {
		run.add(e, kind, data)
	}
}

func (a *Activity) latestRun(id string) *Run {
	for _, run := range slices.Backward(a.Runs) {
		if run.ID == id {
			return run
		}
	}
	return nil
}

func (a *Activity) beginRun(e session.Event, data wire.WorkflowProgress, display wire.Display) {
	if a.runners == nil {
		a.runners = map[string]bool{}
	}
	if earlier := a.latestRun(data.RunID); earlier != nil {
		earlier.Rev, earlier.Resumed = e.Seq, true
	}
	a.Runs = append(a.Runs, &Run{
		ID:        data.RunID,
		Name:      cmp.Or(display.Subject, data.Name),
		Loop:      display.Kind == wire.ShowLoop,
		Item:      a.starter(display.CallID),
		Start:     e.Time,
		MaxAgents: data.MaxAgents,
		Verify:    data.Verify,
		children:  map[int]int{},
		conflicts: map[int]bool{},
		ended:     map[int]int{},
	})
}

// starter returns the item of the call that began a run, or else the last item. An old
// log names no call, so there the first that has no run is taken: calls start in order.
func (a *Activity) starter(callID string) int {
	for _, i := range a.pending {
		item := a.Items[i]
		if item.ID == callID {
			return i
		}
		runs := item.Call.Kind == wire.WorkflowTool || item.Call.Kind == wire.LoopTool
		if callID == "" && runs && !slices.ContainsFunc(a.Runs, func(r *Run) bool { return r.Item == i }) {
			return i
		}
	}
	return len(a.Items) - 1
}

func (r *Run) add(e session.Event, kind string, data wire.WorkflowProgress) {
	entry := Entry{Rev: e.Seq, Kind: kind, Phase: data.Phase, Text: data.Message, Start: e.Time}
	r.Rev = e.Seq
	r.Tokens = max(r.Tokens, data.Tokens)
	r.TokenBudget = cmp.Or(data.TokenBudget, r.TokenBudget)
	r.Tally.Total = max(r.Tally.Total, data.Seq, data.AgentsStarted)
	switch kind {
	case wire.WorkflowPhaseSet, wire.WorkflowLog:
		if at, ok := r.children[data.Seq]; ok && data.Worker != "" {
			r.Entries[at].Rev, r.Entries[at].Worker = e.Seq, data.Worker
			return
		}
		entry.Notice = data.Notice
		if data.Changes != nil {
			entry.Changes, entry.Label = data.Changes, data.Label
			r.followConflict(e.Seq, data)
		}
		r.Entries = append(r.Entries, entry)
	case wire.WorkflowAgentStart:
		entry.Kind, entry.Text, entry.Session = "child", data.Label, data.ChildID
		r.children[data.Seq], r.Entries = len(r.Entries), append(r.Entries, entry)
	case wire.WorkflowAgentEnd:
		if at, ok := r.children[data.Seq]; ok {
			child := &r.Entries[at]
			child.Rev, child.End = e.Seq, e.Time
			child.Outcome, child.Cause = childOutcome(data)
			r.Tally.count(child.Outcome)
			delete(r.children, data.Seq)
			if child.Cause != nil && child.Cause.Code == worktree.Conflict {
				r.ended[data.Seq] = at
			}
		}
	case wire.WorkflowReused:
		entry.Kind, entry.Text, entry.Session = "child", data.Label, data.ChildID
		entry.End, entry.Outcome = e.Time, Reused
		r.Tally.count(Reused)
		r.Entries = append(r.Entries, entry)
	case wire.WorkflowRound:
		var ending fault.Message
		if data.Round != nil && data.Round.Check != nil {
			ending = verify.Ending(data.Round.Check)
			data.Round.Check.Output = AsPrinted(data.Round.Check.Output)
		}
		for i, child := range slices.Backward(r.Entries) {
			if child.Kind == "child" {
				r.Entries[i].Rev, r.Entries[i].Round = e.Seq, data.Round
				r.Entries[i].Ending = ending
				break
			}
		}
	case "run-end":
		r.End, r.Outcome, r.Error = e.Time, data.StopReason, AsPrinted(plain(data.Error))
		r.Halt, r.Resumable = data.Halt, data.Resumable
		r.State, r.Queued = r.finalState(), nil
	}
}

// followConflict stops counting a child as failed once the script has merged or discarded its work.
func (r *Run) followConflict(rev int, data wire.WorkflowProgress) {
	if data.Changes.Status == wire.ChangesConflict {
		r.conflicts[data.Seq] = true
		return
	}
	delete(r.conflicts, data.Seq)
	if at, ok := r.ended[data.Seq]; ok {
		delete(r.ended, data.Seq)
		r.Entries[at].Rev, r.Entries[at].Outcome, r.Entries[at].Cause = rev, wire.Completed, nil
		r.Tally.Failed--
		r.Tally.Done++
	}
}

// AddLive brings the runs that go on up to the moment, at a revision.
func (a *Activity) AddLive(runs workflow.Runs, rev int) {
	for _, run := range a.Runs {
		if run.Outcome != "" {
			continue
		}
		live, ok := runs.Live(run.ID)
		if !ok {
			continue
		}
		total := run.Tally.Done + run.Tally.Failed + run.Tally.Stopped + len(run.children)
		for _, queued := range live.Queued {
			total += queued
		}
		if live.Tokens > run.Tokens || total > run.Tally.Total || !maps.Equal(live.Queued, run.Queued) {
			run.Rev, run.Queued = rev, live.Queued
			run.Tokens, run.Tally.Total = max(run.Tokens, live.Tokens), max(run.Tally.Total, total)
		}
	}
}

// Interrupt marks whatever is still running as cut short, at a revision.
func (a *Activity) Interrupt(rev int) {
	for _, run := range a.Runs {
		if run.Outcome != "" {
			continue
		}
		run.Rev, run.Outcome, run.End, run.Resumable = rev, Interrupted, run.Start, true
		run.State, run.Queued = Interrupted, nil
		for _, entry := range run.Entries {
			run.End = max(run.End, entry.Start, entry.End)
		}
		for _, at := range run.children {
			child := &run.Entries[at]
			child.Rev, child.Outcome, child.End = rev, Interrupted, run.End
			run.Tally.count(Interrupted)
		}
		clear(run.children)
	}
}

// ChildLabel returns what the runs of a log call a child, or "" if it is not theirs.
func ChildLabel(log []session.Event, childID string) string {
	for _, e := range log {
		if !strings.HasSuffix(e.Type, "/"+wire.WorkflowAgentStart) || !bytes.Contains(e.Data, []byte(childID)) {
			continue
		}
		if data, _ := jsonx.Decode[wire.WorkflowProgress](e.Data); data.ChildID == childID {
			return data.Label
		}
	}
	return ""
}
