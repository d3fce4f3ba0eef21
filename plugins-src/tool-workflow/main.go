// Command tool-workflow is the plugin that lets a model write and run workflows.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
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
	Meta   wire.WorkflowMeta `json:"meta" doc:"What the workflow is. It goes here, never in the script."`
	Script string            `json:"script" doc:"The body of an async function, in plain JavaScript."`
	Args   json.RawMessage   `json:"args,omitzero" type:"object" doc:"Input for the script, which reads it as args. Wrap a list or a scalar in a field."`
}

type outcome struct {
	RunID         string          `json:"runId"`
	AgentsStarted int             `json:"agentsStarted"`
	Result        json.RawMessage `json:"result"`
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
			return nil
		},
	})
}

func main() {}

func (c config) run(ctx context.Context, a arguments) (outcome, error) {
	run, err := sdk.Stream(ctx, wire.RunWorkflow, wire.WorkflowRequest{Meta: sdk.JSON(a.Meta), Script: a.Script, Args: a.Args}, recorder(ctx))
	switch {
	case err != nil:
		return outcome{}, err
	case run.StopReason == wire.Cancelled:
		return outcome{}, fmt.Errorf("workflow %q was cancelled: %s", a.Meta.Name, run.Error)
	case run.StopReason != wire.Completed:
		return outcome{}, errors.New(fmt.Sprintf("workflow %q failed: %s", a.Meta.Name, run.Error) + failures(run))
	}
	value, omitted := sdk.Cut(sdk.Pretty(run.Value), c.MaxResultChars)
	if omitted != "" {
		value += fmt.Sprintf("\n… [truncated: %d more characters]", utf8.RuneCountInString(omitted))
	}
	text := fmt.Sprintf("workflow %q completed (%s).\nReturn value:\n%s%s", a.Meta.Name, sdk.Count(run.AgentsStarted, "agent"), value, failures(run))
	return outcome{run.RunID, run.AgentsStarted, run.Value, text}, nil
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

// recorder logs a top-level run in the caller's session, for front ends to show.
// It gives up at the first failure, since a prefix is still a valid record.
func recorder(ctx context.Context) func([]wire.WorkflowEvent) {
	stopped := sdk.Nested(ctx)
	return func(events []wire.WorkflowEvent) {
		if stopped {
			return
		}
		logged := make([]wire.Event, len(events))
		for i, event := range events {
			logged[i] = wire.Event{Type: event.Kind, Data: event.Data}
			if event.Kind == wire.WorkflowStart || event.Kind == wire.WorkflowEnd {
				logged[i].Type = "run-" + event.Kind
			}
		}
		if _, err := sdk.Call(ctx, wire.AppendEvents, logged); err != nil {
			fmt.Println("the rest of a workflow run will not be recorded:", err)
			stopped = true
		}
	}
}
