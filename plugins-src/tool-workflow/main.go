// Command tool-workflow is the plugin that lets a model write and run workflows.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/fault"
)

//go:embed description.md
var description string

const guidance = "Use the %s tool only when the user explicitly asks for a workflow, or for orchestration across many agents. " +
	"For one or two delegations, call a subagent tool directly."

type config struct {
	ToolName       string `json:"toolName,omitzero"`
	MaxResultChars int    `json:"maxResultChars,omitzero" min:"1"`
}

type arguments struct {
	Meta       *wire.WorkflowMeta `json:"meta,omitzero" doc:"What the workflow is. A script needs it, here and never in the script."`
	Script     string             `json:"script,omitzero" doc:"The body of an async function, in plain JavaScript."`
	Args       json.RawMessage    `json:"args,omitzero" type:"object" doc:"Input for the script, which reads it as args. Wrap a list or a scalar in a field."`
	Name       string             `json:"name,omitzero" doc:"A saved workflow to run, in place of meta and script."`
	Resume     string             `json:"resume,omitzero" doc:"The id of an earlier run to carry on, if the user asks. Add script only to correct it."`
	Background bool               `json:"run_in_background,omitzero" doc:"Return a job id at once. You are told when the job ends."`
}

type outcome struct {
	RunID         string          `json:"runId"`
	JobID         string          `json:"jobId,omitzero" doc:"for a run in the background, in place of what follows"`
	AgentsStarted *int            `json:"agentsStarted,omitzero"`
	AgentsReused  int             `json:"agentsReused,omitzero"`
	Result        json.RawMessage `json:"result,omitzero"`
	text          string
}

func (o outcome) String() string { return o.text }

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "tool-workflow",
		Inject:   []string{"tools", "systemPrompt", "sessions", "workflowEngine"},
		Defaults: config{ToolName: "workflow", MaxResultChars: 50_000},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Section(r, wire.Section{Name: "tool:" + c.ToolName, Order: 115, Text: fmt.Sprintf(guidance, c.ToolName)})
			sdk.Tool(r, wire.Tool{Name: c.ToolName, Description: strings.TrimSpace(description)}, c.run)
			sdk.Register(r, wire.RegisterJob, c.ToolName, c.job)
			return nil
		},
	})
}

func main() {}

func (c config) run(ctx context.Context, a arguments) (outcome, error) {
	if a.Name == "" && a.Resume == "" && (a.Meta == nil || a.Script == "") {
		return outcome{}, fault.Code("INVALID_ARGS").Errorf("invalid arguments: give both meta and script, or the name of a saved workflow, or a run to resume")
	}
	request := wire.WorkflowRequest{Script: a.Script, Args: a.Args, Name: a.Name, Resume: a.Resume, Tool: c.ToolName, Record: !sdk.Nested(ctx)}
	label := cmp.Or(a.Name, a.Resume)
	if a.Meta != nil {
		request.Meta, label = sdk.JSON(a.Meta), a.Meta.Name
	}
	if !a.Background {
		return c.execute(ctx, request)
	}
	started, err := sdk.Call(ctx, wire.StartJob, wire.Job{Kind: c.ToolName, Label: label, Input: request})
	return outcome{RunID: started.RunID, JobID: started.JobID, text: fmt.Sprintf("started background job %s (run %s)", started.JobID, started.RunID)}, err
}

func (c config) job(ctx context.Context, request wire.WorkflowRequest) (string, error) {
	result, err := c.execute(ctx, request)
	return result.text, err
}

func (c config) execute(ctx context.Context, request wire.WorkflowRequest) (outcome, error) {
	run, err := sdk.Stream(ctx, wire.RunWorkflow, request, nil)
	switch {
	case err != nil:
		return outcome{}, err
	case run.StopReason == wire.Cancelled:
		return outcome{}, fmt.Errorf("workflow %q was cancelled: %s", run.Name, run.Error)
	case run.StopReason == wire.Halted:
		return outcome{}, fmt.Errorf("workflow %q halted (%s): %s", run.Name, run.Halt, run.Error)
	case run.StopReason != wire.Completed:
		return outcome{}, errors.New(fmt.Sprintf("workflow %q failed: %s", run.Name, run.Error) + failures(run))
	}
	value, omitted := sdk.Cut(sdk.Pretty(run.Value), c.MaxResultChars)
	if omitted != "" {
		value += fmt.Sprintf("\n… [truncated: %d more characters]", utf8.RuneCountInString(omitted))
	}
	agents := sdk.Count(run.AgentsStarted, "agent")
	if request.Resume != "" {
		agents += fmt.Sprintf(": %d reused, %d run now", run.AgentsReused, run.AgentsStarted-run.AgentsReused)
	}
	text := fmt.Sprintf("workflow %q completed (%s).\nReturn value:\n%s%s", run.Name, agents, value, failures(run))
	if len(run.Failures) > 0 {
		text += fmt.Sprintf("\nResuming run %s would try only those again.", run.RunID)
	}
	return outcome{RunID: run.RunID, AgentsStarted: &run.AgentsStarted, AgentsReused: run.AgentsReused, Result: run.Value, text: text}, nil
}

// failures says why children gave null, which the script cannot know.
func failures(run wire.WorkflowResult) string {
	var text strings.Builder
	for _, failure := range run.Failures {
		message, _ := sdk.Cut(failure.Cause.Message, 200)
		fmt.Fprintf(&text, "\n%s gave null with %s (first %q: %s)", sdk.Count(failure.Count, "agent"), failure.Cause.Code, failure.Label, message)
	}
	return text.String()
}
