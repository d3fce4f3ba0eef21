package engine

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// reporter sends a run's events one at a time. Each child that starts ends once,
// and nothing follows the run's end.
type reporter struct {
	c       *cordis.Context // the parent's
	runID   string
	meta    wire.WorkflowMeta
	observe func(workflow.Event)
	meter   *meter

	mu       sync.Mutex
	open     map[int]wire.WorkflowProgress // by seq
	failures []wire.ChildFailure
	ended    bool
	noticed  map[string]time.Time // by the notice's text
}

func (r *reporter) report(kind string, progress wire.WorkflowProgress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(kind, progress)
}

// repeatNoticeAfter keeps what holds up many children from being said for each of them.
const repeatNoticeAfter = time.Minute

// notice logs what a person should know about the run, unless it is empty or has just been said.
func (r *reporter) notice(notice fault.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if notice.Text == "" || time.Since(r.noticed[notice.Text]) < repeatNoticeAfter {
		return
	}
	if r.noticed == nil {
		r.noticed = map[string]time.Time{}
	}
	r.noticed[notice.Text] = time.Now()
	r.send(wire.WorkflowLog, wire.WorkflowProgress{Message: notice.Text, Notice: &notice})
}

func (r *reporter) childStarted(child wire.WorkflowProgress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[child.Seq] = child
	r.send(wire.WorkflowAgentStart, child)
}

func (r *reporter) childEnded(seq int, outcome string, cause *fault.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	if cause != nil && cause.Code != worktree.Conflict { // The script may yet resolve a conflict.
		i := slices.IndexFunc(r.failures, func(f wire.ChildFailure) bool { return f.Cause.Code == cause.Code })
		if i < 0 {
			i = len(r.failures)
			r.failures = append(r.failures, wire.ChildFailure{Label: r.open[seq].Label, Cause: *cause})
		}
		r.failures[i].Count++
	}
	r.closeChild(seq, outcome, cause)
}

// failed returns why children have failed so far.
func (r *reporter) failed() []wire.ChildFailure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.failures)
}

// end gives up on the children that are still open.
func (r *reporter) end(result wire.WorkflowResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, seq := range slices.Sorted(maps.Keys(r.open)) {
		r.closeChild(seq, wire.Cancelled, nil)
	}
	r.send(wire.WorkflowEnd, wire.WorkflowProgress{
		StopReason: result.StopReason, Error: result.Error, Halt: result.Halt, Resumable: result.Resumable,
		AgentsStarted: result.AgentsStarted, AgentsReused: result.AgentsReused,
	})
	r.ended = true
}

func (r *reporter) closeChild(seq int, outcome string, cause *fault.Error) {
	child := r.open[seq]
	delete(r.open, seq)
	child.Outcome, child.Cause = outcome, cause
	r.send(wire.WorkflowAgentEnd, child)
}

func (r *reporter) send(kind string, progress wire.WorkflowProgress) {
	if r.ended {
		return
	}
	progress.RunID = r.runID
	switch kind {
	case wire.WorkflowStart, wire.WorkflowResume, wire.WorkflowAgentEnd, wire.WorkflowEnd:
		progress.Tokens, progress.TokenBudget = r.meter.usage()
	}
	event := workflow.Event{Kind: kind, Meta: r.meta, WorkflowProgress: progress}
	if err := r.tellObserver(event); err != nil {
		r.c.Logger().Warn("a workflow's observer failed", "event", kind, "error", err)
	}
	workflow.Progress(kind).Notify(r.c, detached(event))
}

func (r *reporter) tellObserver(event workflow.Event) (err error) {
	defer cordis.Recover(&err)
	if r.observe != nil {
		r.observe(detached(event))
	}
	return nil
}

// detached copies an event, so that whoever changes it changes nothing else.
func detached(e workflow.Event) workflow.Event {
	e.Meta.Phases = slices.Clone(e.Meta.Phases)
	if e.Cause != nil {
		e.Cause = new(*e.Cause)
	}
	if e.Changes != nil {
		changes := *e.Changes
		changes.Files, changes.Conflicts = slices.Clone(changes.Files), slices.Clone(changes.Conflicts)
		e.Changes = &changes
	}
	if e.Round != nil {
		e.Round = new(*e.Round)
	}
	return e
}
