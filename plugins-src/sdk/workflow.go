package sdk

import (
	"context"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Plan is the workflow that a call of a [WorkflowTool] asks for.
type Plan struct {
	wire.WorkflowRequest
	Background bool   // answer with the id of a job as soon as the run has begun
	Label      string // of that job
	Answer     string // if set, nothing runs and the caller gets this text
}

// Conclusion is what a [WorkflowTool] makes of a run that went well.
type Conclusion[R any] struct {
	Result R
	Text   string // what the model sees
}

// workflowOutput is the value of a [WorkflowTool].
type workflowOutput[R any] struct {
	RunID         string `json:"runId"`
	JobID         string `json:"jobId,omitzero" doc:"for a run in the background, in place of what follows"`
	AgentsStarted *int   `json:"agentsStarted,omitzero"`
	AgentsReused  int    `json:"agentsReused,omitzero"`
	Result        *R     `json:"result,omitzero"`
	Answer        string `json:"answer,omitzero" doc:"for a call that ran nothing, in place of all else"`
	text          string
}

func (o workflowOutput[R]) String() string { return o.text }

// WorkflowTool adds a tool that runs a workflow, at once or as a background job,
// and records the run in the caller's session. Plan turns the arguments into the
// workflow, and conclude words its end, or makes an error of it.
//
// It needs the services tools and workflowEngine, and the grants workflowEngine and sessions.
func WorkflowTool[A, R any](
	r *Registry,
	tool wire.Tool,
	plan func(context.Context, A) (Plan, error),
	conclude func(wire.WorkflowRequest, wire.WorkflowResult) (Conclusion[R], error),
) {
	execute := func(ctx context.Context, request wire.WorkflowRequest) (output workflowOutput[R], _ error) {
		run, err := Stream(ctx, wire.RunWorkflow, request, nil)
		if err != nil {
			return output, err
		}
		end, err := conclude(request, run)
		if err != nil {
			return output, err
		}
		output.RunID, output.AgentsStarted, output.AgentsReused = run.RunID, &run.AgentsStarted, run.AgentsReused
		output.Result, output.text = &end.Result, end.Text
		return output, nil
	}
	if tool.Display.Kind == "" {
		tool.Display.Kind = wire.WorkflowTool
	}
	Tool(r, tool, func(ctx context.Context, args A) (none workflowOutput[R], _ error) {
		planned, err := plan(ctx, args)
		if err != nil {
			return none, err
		}
		if planned.Answer != "" {
			return workflowOutput[R]{Answer: planned.Answer, text: planned.Answer}, nil
		}
		planned.Tool, planned.Record = tool.Name, !Nested(ctx)
		if !planned.Background {
			return execute(ctx, planned.WorkflowRequest)
		}
		job := wire.Job{Kind: tool.Name, Label: planned.Label, Input: planned.WorkflowRequest}
		started, err := Call(ctx, wire.StartJob, job)
		if err != nil {
			return none, err
		}
		text := fmt.Sprintf("started background job %s (run %s)", started.JobID, started.RunID)
		return workflowOutput[R]{RunID: started.RunID, JobID: started.JobID, text: text}, nil
	})
	Register(r, wire.RegisterJob, tool.Name, func(ctx context.Context, request wire.WorkflowRequest) (string, error) {
		output, err := execute(ctx, request)
		return output.text, err
	})
}
