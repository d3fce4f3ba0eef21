package bridge

import (
	"context"
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// jobCallKey holds, in the context of a job, the tool call that started it.
type jobCallKey struct{}

// startingCall returns the tool call that led to ctx, or nil.
func startingCall(ctx context.Context) *tools.Call {
	if call, ok := ctx.Value(servingKey{}).(*tools.Call); ok {
		return call
	}
	call, _ := ctx.Value(jobCallKey{}).(*tools.Call)
	return call
}

// recorder logs a run's events in the caller's session, where front ends find them.
type recorder struct {
	guest   wasm.Caller
	log     *session.Session
	request wire.WorkflowRequest
	call    *tools.Call // It is nil if no tool call began the run.
	failed  bool
}

// RunRecord is the data of a recorded event.
type RunRecord struct {
	wire.WorkflowProgress
	Display wire.Display `json:"display,omitzero"`
}

// RunEvents says what each type of event in the record of a workflow's run means.
func RunEvents() map[session.Type[RunRecord]]string {
	return map[session.Type[RunRecord]]string{
		"workflow/run-start":    "Begins a run of a workflow.",
		"workflow/run-resume":   "Carries on an earlier run.",
		"workflow/phase":        "Names the phase that a run has reached.",
		"workflow/log":          "Holds what a script logged.",
		"workflow/agent-start":  "Begins a child of a run.",
		"workflow/agent-end":    "Ends a child of a run.",
		"workflow/agent-reused": "Stands for a child whose result was stored.",
		"workflow/round":        "Ends a round of a loop.",
		"workflow/run-end":      "Ends a run.",
	}
}

// add gives up at the first failure, since a prefix is still a valid record.
func (r *recorder) add(event workflow.Event) {
	if r.failed {
		return
	}
	if err := r.append(event); err != nil {
		r.failed = true
		r.guest.Context.Logger().Warn("the rest of a workflow run will not be recorded", "error", err)
	}
}

func (r *recorder) append(event workflow.Event) error {
	name, record := event.Kind, RunRecord{WorkflowProgress: event.WorkflowProgress}
	switch event.Kind {
	case wire.WorkflowStart, wire.WorkflowResume:
		name, record.Display = "run-"+name, r.display()
	case wire.WorkflowEnd:
		name = "run-" + name
	}
	eventType, err := r.typeOf(name)
	if err != nil {
		return err
	}
	return eventType.Append(r.log, jsonx.Must(record))
}

// typeOf keeps the record apart from a guest's own events, unless it asked to have it there.
func (r *recorder) typeOf(name string) (session.Type[json.RawMessage], error) {
	if r.request.Record {
		return ownType(r.guest, name)
	}
	return session.Type[json.RawMessage]("workflow/" + name), nil
}

func (r *recorder) display() wire.Display {
	display := wire.Display{Kind: wire.ShowRun, Subject: r.request.Title}
	if r.request.Loop != nil {
		display.Kind = wire.ShowLoop
	}
	if r.call != nil {
		display.CallID = r.call.ID
	}
	return display
}
