package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// autoIsolation is a worktree where the workspace can have one.
const autoIsolation = "auto"

// branches holds what the run's isolated children have changed, by the name of its branch.
type branches struct {
	mu     sync.Mutex
	byName map[string]branch
}

type branch struct {
	seq     int
	label   string
	work    worktree.Work
	changes wire.Changes
}

func (b *branches) get(name string) (branch, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	found, ok := b.byName[name]
	return found, ok
}

func (b *branches) put(latest branch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byName == nil {
		b.byName = map[string]branch{}
	}
	b.byName[latest.changes.Branch] = latest
}

// left returns the work that is neither merged nor discarded, and the conflicts among it as a failure.
func (b *branches) left() (unmerged []wire.Changes, failures []wire.ChildFailure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, left := range slices.SortedFunc(maps.Values(b.byName), func(a, b branch) int { return a.seq - b.seq }) {
		if left.isSettled() {
			continue
		}
		unmerged = append(unmerged, left.changes)
		if cause := conflictOf(&left.changes); cause != nil {
			if failures == nil {
				failures = []wire.ChildFailure{{Label: left.label, Cause: *cause}}
			}
			failures[0].Count++
		}
	}
	return unmerged, failures
}

func (b branch) isSettled() bool {
	return b.changes.Status == wire.ChangesMerged || b.changes.Status == wire.ChangesDiscarded
}

// conflictOf returns nil unless there are changes, and they could not be merged.
func conflictOf(changes *wire.Changes) *fault.Error {
	if changes == nil || changes.Status != wire.ChangesConflict {
		return nil
	}
	return fault.From(worktree.Conflict.Errorf("%s", subagent.Summary(*changes)))
}

// noteChanges keeps and reports what has become of a child's changes.
func (r *run) noteChanges(seq int, label string, result journal.Result) {
	r.noteChangesAs("%s: %s", seq, label, result)
}

// recallChanges is noteChanges for a stored result, which says nothing of the workspace as it is now.
func (r *run) recallChanges(seq int, label string, stored journal.Result) {
	r.noteChangesAs("%s: %s (before this resume, and not done again)", seq, label, stored)
}

func (r *run) noteChangesAs(format string, seq int, label string, result journal.Result) {
	if result.Changes == nil || result.Changes.Branch == "" {
		return
	}
	r.branches.put(branch{seq, label, result.Work, *result.Changes})
	r.events.report(wire.WorkflowLog, wire.WorkflowProgress{
		Seq: seq, Label: label, Changes: result.Changes,
		Message: fmt.Sprintf(format, label, subagent.Summary(*result.Changes)),
	})
}

// taskID is the same for each attempt at a call until one of them has a result.
func (r *run) taskID(s *step) string {
	name := fmt.Appendf(nil, "%s %s %d", r.journal.ID(), s.key, s.position)
	return uuid.NewSHA1(uuid.NameSpaceOID, name).String()
}

// startChild starts the child of a call, without isolation if that is optional and cannot be had.
func (r *run) startChild(c *call, id string) (*subagent.Run, error) {
	request := subagent.Request{Prompt: c.prompt, Options: c.options, OutputSchema: c.schema, ID: id}
	if tokens, budget := r.meter.usage(); budget > 0 {
		request.TokenLimit = max(1, budget-tokens)
	}
	if r.placement.Provider != "" { // A child on another machine has a branch, which is named after it.
		request.Label = c.label
	}
	if c.isolation != "" {
		isolated := request
		isolated.Isolation, isolated.Label = wire.Worktree, c.label
		child, err := r.engine.subagents.Start(r.ctx, r.provider, r.request.Parent, isolated)
		lacking := []fault.Code{worktree.Unavailable, world.Incomplete, subagent.UnsupportedCapability}
		if err == nil || c.isolation != autoIsolation || !slices.Contains(lacking, fault.CodeOf(err)) {
			return child, err
		}
		c.isolation = ""
	}
	return r.engine.subagents.Start(r.ctx, r.provider, r.request.Parent, request)
}

// takeWork decides what becomes of an isolated child's work. Before a merge it stores the result,
// so that a resume finishes that merge, and does not have another child make the change again.
func (r *run) takeWork(c *call, result *journal.Result) {
	status := wire.ChangesHeld
	if result.Cause != nil {
		status = wire.ChangesKept
	}
	result.Changes = new(subagent.ChangesOf(result.Work, status))
	if result.Changes.Status != wire.ChangesHeld || c.hold {
		return
	}
	journal.Add(r.journal, journal.Worked, *result)
	if err := r.journal.Flush(); err != nil {
		r.slots.halt(wire.HaltStorage, err)
		result.Cause = fault.From(err)
		return
	}
	r.mergeWork(result)
}

func (r *run) mergeWork(result *journal.Result) {
	result.Changes = new(r.engine.subagents.Merge(r.ctx, r.request.Parent, result.Work))
	if result.Changes.Status == wire.ChangesConflict && r.ctx.Err() != nil { // A resume tries it again.
		result.Changes, result.Cause = new(subagent.ChangesOf(result.Work, wire.ChangesHeld)), fault.From(errCancelled())
	}
}

// finishMerge stands in for a child whose work an earlier run was about to merge, or had just merged.
func (r *run) finishMerge(c *call, result journal.Result) journal.Result {
	r.events.childStarted(wire.WorkflowProgress{Seq: c.seq, Label: c.label, Phase: c.phase, ChildID: result.ID})
	r.mergeWork(&result)
	r.reportEnd(c, result)
	return result
}

// merge is merge(changes).
func (r *run) merge(arg json.RawMessage, reply script.Reply) {
	r.decide("merge", arg, reply, func(b branch, result *journal.Result) error {
		if b.changes.Status == wire.ChangesDiscarded || r.past.Discarded[b.work.ID] {
			return workflow.InvalidArgument.Errorf("merge() was given changes that have been discarded")
		}
		r.mergeWork(result)
		return nil
	})
}

// discard is discard(changes). It does nothing to those that have been merged.
func (r *run) discard(arg json.RawMessage, reply script.Reply) {
	r.decide("discard", arg, reply, func(b branch, result *journal.Result) error {
		if result.Changes = &b.changes; b.isSettled() {
			return nil
		}
		result.Changes = new(subagent.ChangesOf(b.work, wire.ChangesDiscarded))
		return r.engine.subagents.Discard(r.ctx, r.request.Parent, b.work)
	})
}

// decide makes a step of what a script does with a branch.
func (r *run) decide(hook string, arg json.RawMessage, reply script.Reply, act func(branch, *journal.Result) error) {
	request, _ := jsonx.Decode[stepRequest](arg) // The hooks wrote it, not the script.
	b, ok := r.branches.get(request.Branch)
	if !ok {
		reply(nil, workflow.InvalidArgument.Errorf("%s() needs the changes of an agent of this run", hook))
		return
	}
	s := newStep(arg)
	if stored, ok := r.replay.begin(s, reply, hook, request.Branch); ok {
		r.recallChanges(b.seq, b.label, stored)
		return
	}
	r.busy.Go(func() {
		result := journal.Result{Work: b.work}
		if _, err := guard(func() (any, error) { return nil, act(b, &result) }); err != nil {
			result = journal.Result{Child: workflow.Child{Cause: fault.From(err)}}
		}
		if result.Cause != nil && r.ctx.Err() != nil {
			return
		}
		r.noteChanges(b.seq, b.label, result)
		r.conclude(s, result, nil, result.Cause)
	})
}
