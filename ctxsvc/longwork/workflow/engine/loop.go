package engine

import (
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// check is loop.check(): the outcome of the user's check command, or null without one.
func (r *run) check(arg json.RawMessage, reply script.Reply) {
	// An old failure stands, since the next round was told of it. An old pass says
	// nothing about the workspace as it is now.
	passed := func(stored json.RawMessage) bool {
		check, _ := jsonx.Decode[wire.Check](stored)
		return check.Passed
	}
	s := newStep(arg)
	s.outdated = passed
	r.observe("check", s, reply, func() (any, error) {
		if r.verify == "" {
			return nil, nil
		}
		return verify.Check(r.ctx, r.request.Parent, r.verify)
	})
}

// workspace is loop.workspace(): a digest of the state of the workspace.
func (r *run) workspace(arg json.RawMessage, reply script.Reply) {
	look := func() (any, error) { return verify.Workspace(r.ctx, r.request.Parent) }
	r.observe("workspace", newStep(arg), reply, look)
}

func newStep(arg json.RawMessage) *step {
	request, _ := jsonx.Decode[stepRequest](arg) // The hooks wrote it, not the script.
	return &step{newest: request.Newest}
}

// observe makes a step of a look at the world, so that a resume sees what was seen then.
func (r *run) observe(name string, s *step, reply script.Reply, look func() (any, error)) {
	if _, stored := r.replay.begin(s, reply, name); stored {
		return
	}
	r.busy.Go(func() {
		switch seen, err := guard(look); {
		case r.ctx.Err() != nil:
		case err != nil:
			r.conclude(s, journal.Result{Child: workflow.Child{Cause: fault.From(err)}}, nil, fault.From(err))
		case seen == nil: // It is stored as a failure, so that a resume looks again.
			r.conclude(s, journal.Result{Child: workflow.Child{Cause: &fault.Error{Code: fault.Unknown}}}, nil, nil)
		default:
			value := jsonx.Must(seen)
			r.conclude(s, journal.Result{Value: value}, value, nil)
		}
	})
}

// stop is loop.stop(): true the first time that the script gets here, and false
// once the run has been resumed.
func (r *run) stop(arg json.RawMessage, reply script.Reply) {
	s := newStep(arg)
	if _, stored := r.replay.begin(s, reply, "stop"); !stored {
		r.conclude(s, journal.Result{Value: jsonx.Must(false)}, jsonx.Must(true), nil)
	}
}

// round is loop.report(round).
func (r *run) round(arg json.RawMessage) (json.RawMessage, error) {
	round, err := jsonx.Decode[wire.Round](arg)
	if err != nil || round.Report == nil {
		return nil, workflow.InvalidArgument.Errorf("loop.report() needs a number and a report")
	}
	// An earlier round is being replayed, and is in the journal already.
	if last := r.past.LastRound; last == nil || round.Number >= last.Number {
		journal.Add(r.journal, journal.Rounded, round)
	}
	r.announce(wire.WorkflowRound, wire.WorkflowProgress{Round: &round})
	return nil, nil
}
