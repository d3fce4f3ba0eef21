// Command tool-ralph is the plugin that hands one objective to a series of fresh
// agents. Only the workspace and one short report pass from each to the next.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

//go:embed loop.js
var script string

const (
	description = "Work towards one objective with a series of fresh agents, one per round, until one reports completion or a blocker " +
		"or the rounds run out. Rounds share only the workspace and a short handoff report, and none sees this conversation. " +
		"The outcome is the last worker's own claim: nothing checks it. Use this only when the user asks for Ralph or for this style of loop."
	guidance = "Use the ralph tool only when the user directly asks for Ralph or for iteration by fresh agents, and report its outcome " +
		"as the worker's claim. Ordinary long work belongs to a goal, and bounded delegation to subagents or a workflow."
)

type config struct {
	SubagentProvider string `json:"subagentProvider,omitzero"`
	MaxRounds        int64  `json:"maxRounds,omitzero" min:"1" doc:"the rounds of a call that gives no number"`
	RoundCeiling     int64  `json:"roundCeiling,omitzero" min:"1" doc:"the most that a call may ask for, if that is more than maxRounds"`
	MaxHandoffChars  int    `json:"maxHandoffChars,omitzero" min:"1"`
	MaxResultChars   int    `json:"maxResultChars,omitzero" min:"1"`
}

type arguments struct {
	Objective string `json:"objective" doc:"What to achieve and how to tell that it is done. Workers see nothing else."`
	MaxRounds *int64 `json:"maxRounds,omitzero" doc:"The most rounds to run. Leave it out unless the user gave a number."`
}

type outcome struct {
	RunID         string `json:"runId"`
	AgentsStarted int    `json:"agentsStarted"`
	Result        result `json:"result"`
	text          string
}

func (o outcome) String() string { return o.text }

// result is what the script returns.
type result struct {
	Status        string          `json:"status" enum:"complete,blocked,budget-limited"`
	RoundsStarted int             `json:"roundsStarted"`
	Report        json.RawMessage `json:"report" type:"object"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "tool-ralph",
		Inject:   []string{"tools", "systemPrompt", "subagents", "workflowEngine"},
		Defaults: config{SubagentProvider: "spawn", MaxRounds: 256, MaxHandoffChars: 16384, MaxResultChars: 16384},
		Setup: func(r *sdk.Registry, c config) error {
			if name := c.SubagentProvider; name == "" || name != strings.TrimSpace(name) {
				return errors.New("subagentProvider must be a name with no space around it")
			}
			sdk.Section(r, wire.Section{Name: "tool:ralph", Order: 116, Text: guidance})
			sdk.Tool(r, wire.Tool{Name: "ralph", Description: description}, c.run)
			return nil
		},
	})
}

func main() {}

func (c config) run(ctx context.Context, a arguments) (outcome, error) {
	if a.MaxRounds == nil {
		a.MaxRounds = &c.MaxRounds
	}
	if a.Objective = strings.TrimSpace(a.Objective); a.Objective == "" {
		return outcome{}, errors.New("objective must not be blank")
	}
	if ceiling := max(c.MaxRounds, c.RoundCeiling); *a.MaxRounds < 1 || *a.MaxRounds > ceiling {
		return outcome{}, fmt.Errorf("maxRounds must be from 1 to %d", ceiling)
	}
	provider, err := sdk.Call(ctx, wire.GetSubagentProvider, c.SubagentProvider)
	if err != nil {
		return outcome{}, err
	}
	if !provider.OutputSchema || provider.InheritsParentContext {
		return outcome{}, fmt.Errorf("subagent provider %q cannot run Ralph, whose workers must start fresh and give structured output", provider.Name)
	}
	run, err := sdk.Stream(ctx, wire.RunWorkflow, wire.WorkflowRequest{
		Meta:             sdk.JSON(wire.WorkflowMeta{Name: "ralph-loop", Description: "Fresh agents take turns at one objective.", Phases: []wire.WorkflowPhase{{Title: "Fresh-agent rounds"}}}),
		Script:           script,
		Args:             sdk.JSON(map[string]any{"objective": a.Objective, "maxRounds": a.MaxRounds, "maxHandoffChars": c.MaxHandoffChars}),
		SubagentProvider: &c.SubagentProvider,
		MaxTotalAgents:   a.MaxRounds,
	}, nil)
	if err != nil {
		return outcome{}, err
	}
	return c.conclude(run)
}

func (c config) conclude(run wire.WorkflowResult) (outcome, error) {
	var r result
	if run.StopReason != wire.Completed || json.Unmarshal(run.Value, &r) != nil {
		return outcome{}, errors.New(c.bound(fmt.Sprintf("the Ralph loop ended as %s: %s", run.StopReason, run.Error)))
	}
	header, ok := map[string]string{
		"complete":       "Ralph worker reported completion after %s.",
		"blocked":        "Ralph worker reported a blocker after %s.",
		"budget-limited": "Ralph reached its limit of %s; the last worker reported that work remains.",
	}[r.Status]
	if ok {
		text := fmt.Sprintf(header+"\nFinal report:\n%s", sdk.Count(r.RoundsStarted, "round"), sdk.Pretty(r.Report))
		return outcome{run.RunID, run.AgentsStarted, r, c.bound(text)}, nil
	}
	cause, handoff := "no cause was given", "There was no earlier handoff."
	for _, failure := range run.Failures {
		cause = fmt.Sprintf("%s: %s", failure.Cause.Code, failure.Cause.Message)
	}
	if r.RoundsStarted > 1 {
		handoff = "Last good handoff:\n" + sdk.Pretty(r.Report)
	}
	return outcome{}, errors.New(c.bound(fmt.Sprintf("Ralph round %d failed (%s).\n%s", r.RoundsStarted, cause, handoff)))
}

// bound keeps text, with the marker of any cut, within maxResultChars.
func (c config) bound(text string) string {
	const marker, markerChars = "\n… [truncated]", 14
	if _, over := sdk.Cut(text, c.MaxResultChars); over != "" {
		text, _ = sdk.Cut(text, max(0, c.MaxResultChars-markerChars))
		text, _ = sdk.Cut(text+marker, c.MaxResultChars)
	}
	return text
}
