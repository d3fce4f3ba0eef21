package engine

import (
	"cmp"
	"context"

	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// place lets a plugin send the run's children to other machines.
func (r *run) place(ctx context.Context) error {
	placement, err := workflow.Placing.Run(ctx, r.request.Parent.Context(), r.provider)
	switch {
	case err != nil:
		return err
	case placement != nil && r.past.SentFiles && !placement.SendsFiles:
		return workflow.ResumeDenied.Errorf("children of run %s had your files, and the rest would have none: "+
			"carry on with %s workflow resume %[1]s", r.past.ID, r.past.Command)
	case placement != nil:
		r.placement, r.provider = *placement, placement.Provider
		r.slots.limit = cmp.Or(r.engine.MaxConcurrentAgents, placement.MaxConcurrent, r.slots.limit)
	case r.past.Command != "" && r.past.State == workflow.Interrupted:
		return workflow.ResumeDenied.Errorf("children of run %s may still be at work on other machines, "+
			"and would be repeated here: carry on with %s workflow resume %[1]s", r.past.ID, r.past.Command)
	}
	return nil
}

// observer follows a child on another machine: it pays for it, notes its worker in child, and stops
// it once the budget is spent.
func (r *run) observer(c *call, child *workflow.Child) func(subagent.Progress) error {
	paid := r.past.Metered[child.ID]
	return func(progress subagent.Progress) error {
		if progress.Tokens > paid {
			journal.Add(r.journal, journal.Metered, journal.Reading{Child: child.ID, Tokens: progress.Tokens})
			r.meter.charge(progress.Tokens - paid)
			paid = progress.Tokens
		}
		if progress.Worker != "" && progress.Worker != child.Worker {
			child.Worker = progress.Worker
			r.events.report(wire.WorkflowLog, wire.WorkflowProgress{
				Seq: c.seq, Label: c.label, Worker: child.Worker, Message: c.label + ": on " + child.Worker,
			})
		}
		r.events.notice(progress.Notice)
		return budget.Check(r.meter.usage())
	}
}
