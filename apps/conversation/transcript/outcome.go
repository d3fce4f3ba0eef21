package transcript

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Tally counts the children of a run.
type Tally struct {
	Total   int `json:"total"` // It includes those that have not started.
	Done    int `json:"done"`  // It includes those reused.
	Reused  int `json:"reused"`
	Failed  int `json:"failed"`
	Stopped int `json:"stopped"`
}

// childOutcome tells a child that was stopped from one that failed. Both gave its script nothing.
func childOutcome(end wire.WorkflowProgress) (outcome string, cause *fault.Error) {
	switch {
	case end.Cause == nil:
		return end.Outcome, nil
	case end.Cause.Code == llm.Cancelled:
		return wire.Cancelled, nil
	case end.Cause.Code == budget.Spent:
		return wire.HaltBudget, nil
	}
	return end.Outcome, &fault.Error{Code: end.Cause.Code, Message: plain(end.Cause.Message)}
}

func (t *Tally) count(outcome string) {
	switch outcome {
	case wire.Completed:
		t.Done++
	case Reused:
		t.Done++
		t.Reused++
	case wire.Failed:
		t.Failed++
	default:
		t.Stopped++
	}
}

// finalState looks past a script that returned, which it may do whatever came of its children.
func (r *Run) finalState() string {
	if r.Outcome != wire.Completed {
		return cmp.Or(r.Halt, r.Outcome)
	}
	var last Entry
	for _, entry := range r.Entries {
		if entry.Kind == "child" {
			last = entry
		}
	}
	switch {
	case last.Round != nil && last.Round.Status != "":
		return last.Round.Status
	case r.Loop && last.Outcome != "" && last.Outcome != Reused && last.Outcome != wire.Completed:
		return last.Outcome
	case r.Tally.Failed+r.Tally.Stopped+len(r.conflicts) == 0 && r.Tally.Done >= r.Tally.Total:
		return wire.Completed
	case r.Tally.Done > 0:
		return Partial
	case r.Tally.Failed > 0:
		return wire.Failed
	}
	return wire.Cancelled
}

// FellShort reports whether a run has ended without doing all that it set out to.
func (r *Run) FellShort() bool {
	return r.State != "" && r.State != wire.Completed && r.State != workflow.LoopComplete
}
