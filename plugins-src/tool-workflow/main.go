// Command tool-workflow is the plugin that lets a model write and run workflows.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/fault"
)

//go:embed manual.md
var manual string

// The description is in every request, so it holds only enough for a simple script.
const description = "Run a JavaScript script that coordinates many subagents, and get what it returns. " +
	"Use it only when the user asks for a workflow or for orchestration across many agents. " +
	"Before you write a script, call this with only manual: true, for the API and the built-in workflows. " +
	"A simple script: return await pipeline(args.files, f => agent(`Review ${f}`)). A failed agent gives null."

type config struct {
	ToolName       string `json:"toolName,omitzero" doc:"the name under which the model sees the tool"`
	MaxResultChars int    `json:"maxResultChars,omitzero" min:"1" doc:"how many characters of a script's return value the model sees"`
}

// The engine checks meta, so that one error lists all that is wrong with it.
type arguments struct {
	Manual     bool            `json:"manual,omitzero" doc:"Return the manual, and run nothing."`
	Meta       json.RawMessage `json:"meta,omitzero" type:"object" doc:"{name (kebab-case), description}. A script needs it, here and never in the script."`
	Script     *string         `json:"script,omitzero" doc:"The body of an async function, in plain JavaScript."`
	Args       json.RawMessage `json:"args,omitzero" type:"object" doc:"The script's args."`
	Name       string          `json:"name,omitzero" doc:"A saved workflow to run, in place of meta and script."`
	Resume     string          `json:"resume,omitzero" doc:"The id of a run to carry on, if the user asks."`
	Background bool            `json:"run_in_background,omitzero"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "tool-workflow",
		Inject:   []string{"tools", "sessions", "workflowEngine"},
		Defaults: config{ToolName: "workflow", MaxResultChars: 50_000},
		Setup: func(r *sdk.Registry, c config) error {
			tool := wire.Tool{
				Name:        c.ToolName,
				Description: description,
				Display:     wire.Shows(wire.WorkflowTool, "meta.description", "name", "resume"),
			}
			sdk.WorkflowTool(r, tool, plan, c.conclude)
			return nil
		},
	})
}

func main() {}

func plan(_ context.Context, a arguments) (sdk.Plan, error) {
	switch {
	case a.Manual:
		return sdk.Plan{Answer: manual}, nil
	case a.Name != "" || a.Resume != "":
	case a.Meta == nil:
		return sdk.Plan{}, missing("meta")
	case a.Script == nil:
		return sdk.Plan{}, missing("script")
	}
	request := wire.WorkflowRequest{Meta: a.Meta, Args: a.Args, Name: a.Name, Resume: a.Resume}
	if a.Script != nil {
		request.Script = *a.Script
	}
	meta, _ := sdk.Decode[wire.WorkflowMeta](a.Meta)
	label := cmp.Or(meta.Name, a.Name, a.Resume)
	return sdk.Plan{WorkflowRequest: request, Background: a.Background, Label: label}, nil
}

func missing(argument string) error {
	const advice = "give both meta and script, or the name of a saved workflow, or a run to resume"
	return fault.Code("INVALID_ARGS").Errorf("invalid arguments: %s is required: %s", argument, advice)
}

type conclusion = sdk.Conclusion[json.RawMessage]

func (c config) conclude(request wire.WorkflowRequest, run wire.WorkflowResult) (end conclusion, _ error) {
	switch {
	case run.StopReason == wire.Cancelled:
		return end, fmt.Errorf("workflow %q was cancelled: %s", run.Name, run.Error)
	case run.StopReason == wire.Halted:
		return end, fmt.Errorf("workflow %q halted (%s): %s", run.Name, run.Halt, run.Error)
	case run.StopReason != wire.Completed && !run.Returned:
		return end, fmt.Errorf("workflow %q failed: %s%s", run.Name, run.Error, failures(run))
	}
	value, omitted := sdk.Cut(sdk.Pretty(run.Value), c.MaxResultChars)
	if omitted != "" {
		value += fmt.Sprintf("\n… [truncated: %d more characters]", utf8.RuneCountInString(omitted))
	}
	outcome := "Return value:\n" + value + failures(run)
	if slices.ContainsFunc(run.Failures, func(f wire.ChildFailure) bool { return f.Cause.Code != "MERGE_CONFLICT" }) {
		outcome += fmt.Sprintf("\nResuming run %s would run those again, and every step that awaited them.", run.RunID)
	}
	if run.StopReason != wire.Completed {
		return end, fmt.Errorf("workflow %q failed: %s\n%s", run.Name, run.Error, outcome)
	}
	agents := sdk.Count(run.AgentsStarted, "agent")
	if request.Resume != "" {
		agents += fmt.Sprintf(": %d reused, %d run now", run.AgentsReused, run.AgentsStarted-run.AgentsReused)
	}
	end.Result, end.Text = run.Value, fmt.Sprintf("workflow %q completed (%s).\n%s", run.Name, agents, outcome)
	return end, nil
}

// failures says why children gave null, which the script cannot know.
func failures(run wire.WorkflowResult) string {
	var text strings.Builder
	for _, failure := range run.Failures {
		message, _ := sdk.Cut(failure.Cause.Message, 200)
		agents := sdk.Count(failure.Count, "agent")
		fmt.Fprintf(&text, "\n%s gave null with %s (first %q: %s)", agents, failure.Cause.Code, failure.Label, message)
	}
	for _, changes := range run.Unmerged {
		fmt.Fprintf(&text, "\nNot merged (%s): the last commit of the branch %s.", changes.Status, changes.Branch)
	}
	return text.String()
}
