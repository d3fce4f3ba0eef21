// Command tool-ralph is the plugin that hands one objective to a series of fresh
// agents. Only the workspace and one short report pass from each to the next.
//
// It is also an example of the SDK. This file says what the plugin adds and turns
// a tool call into a workflow; loop.js is that workflow; outcome.go words its end.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

//go:embed loop.js
var script string

const description = "Work towards one objective with a series of fresh agents, one per round, " +
	"until one reports completion or a blocker or the rounds run out. " +
	"Rounds share only the workspace and a short handoff report, and none sees this conversation. " +
	"Report the outcome as the last worker's claim, unless it says verified. " +
	"Use this only when the user asks for Ralph or for this style of loop."

type config struct {
	SubagentProvider string `json:"subagentProvider,omitzero" doc:"the provider of the workers, which must start them fresh"`
	MaxRounds        int64  `json:"maxRounds,omitzero" min:"1" doc:"the rounds of a call that gives no number, and the most that one may ask for"`
	MaxHandoffChars  int    `json:"maxHandoffChars,omitzero" min:"1" doc:"the longest report that one round may pass to the next, in characters of JSON"`
	MaxResultChars   int    `json:"maxResultChars,omitzero" min:"1" doc:"how many characters of the outcome the model sees"`
	StallRounds      int    `json:"stallRounds,omitzero" min:"0" doc:"stop after this many rounds that change neither workspace nor report; 0 is never"`
	Verify           string `json:"verify,omitzero" doc:"a command that must succeed before a loop counts as complete"`
}

type arguments struct {
	Objective  string `json:"objective,omitzero" doc:"What to achieve and how to tell that it is done. Workers see nothing else."`
	MaxRounds  *int64 `json:"maxRounds,omitzero" doc:"Only if the user gave a number."`
	Resume     string `json:"resume,omitzero" doc:"The id of a loop to carry on, in place of an objective."`
	Background bool   `json:"run_in_background,omitzero"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:   "tool-ralph",
		Inject: []string{"tools", "sessions", "subagents", "workflowEngine"},
		Defaults: config{
			SubagentProvider: "spawn",
			MaxRounds:        256,
			MaxHandoffChars:  16384,
			MaxResultChars:   16384,
			StallRounds:      3,
		},
		Setup: setup,
	})
}

func main() {} // It never runs: dsh calls into the module.

func setup(r *sdk.Registry, c config) error {
	if name := c.SubagentProvider; name == "" || name != strings.TrimSpace(name) {
		return errors.New("subagentProvider must be a name with no space around it")
	}
	tool := wire.Tool{
		Name:        "ralph",
		Description: description,
		Display:     wire.Shows(wire.LoopTool, "objective", "resume"),
	}
	sdk.WorkflowTool(r, tool, c.plan, c.conclude)
	return nil
}

// plan turns a call into the workflow to run: an earlier one, or a new one.
func (c config) plan(ctx context.Context, a arguments) (plan sdk.Plan, err error) {
	switch {
	case a.Resume == "":
		plan.WorkflowRequest, err = c.newLoop(ctx, a)
		if err != nil {
			return plan, err
		}
	case a.MaxRounds != nil:
		return plan, errors.New("a resumed loop keeps its maxRounds: leave it out, or start a new loop")
	default:
		plan.Resume = a.Resume
	}
	plan.Title = "Ralph"
	plan.Loop = &wire.WorkflowLoop{Verify: c.Verify}
	plan.Background = a.Background
	plan.Label = cmp.Or(a.Resume, a.Objective)
	return plan, nil
}

func (c config) newLoop(ctx context.Context, a arguments) (none wire.WorkflowRequest, _ error) {
	objective := strings.TrimSpace(a.Objective)
	if objective == "" {
		return none, errors.New("objective must not be blank")
	}
	rounds := cmp.Or(a.MaxRounds, &c.MaxRounds)
	if *rounds < 1 || *rounds > c.MaxRounds {
		return none, fmt.Errorf("maxRounds must be from 1 to %d", c.MaxRounds)
	}
	provider, err := sdk.Call(ctx, wire.GetSubagentProvider, c.SubagentProvider)
	if err != nil {
		return none, err
	}
	if !provider.OutputSchema || provider.InheritsParentContext {
		const why = "whose workers must start fresh and give structured output"
		return none, fmt.Errorf("subagent provider %q cannot run Ralph, %s", provider.Name, why)
	}
	return wire.WorkflowRequest{
		Meta: sdk.JSON(wire.WorkflowMeta{
			Name:        "ralph-loop",
			Description: "Fresh agents take turns at one objective.",
			Phases:      []wire.WorkflowPhase{{Title: "Fresh-agent rounds"}},
		}),
		Script: script,
		Args: sdk.JSON(map[string]any{
			"objective":       objective,
			"maxRounds":       rounds,
			"maxHandoffChars": c.MaxHandoffChars,
			"stallRounds":     c.StallRounds,
		}),
		SubagentProvider: &c.SubagentProvider,
		MaxTotalAgents:   rounds,
	}, nil
}
