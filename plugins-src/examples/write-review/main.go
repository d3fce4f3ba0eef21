// Command write-review is a tool with a fixed policy: one agent writes and a
// fresh one reviews, until the reviewer approves. The model chooses only the task.
package main

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

//go:embed loop.js
var script string

type config struct {
	MaxRounds int64 `json:"maxRounds,omitzero" min:"1" doc:"the most drafts to write"`
}

type arguments struct {
	Task string `json:"task" doc:"What to write and what makes it good. The writer and the reviewer see nothing else."`
}

type outcome struct {
	Approved bool     `json:"approved"`
	Rounds   int      `json:"rounds"`
	Draft    string   `json:"draft"`
	Problems []string `json:"problems" doc:"what the last review still found"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "write-review",
		Inject:   []string{"tools", "workflowEngine"},
		Defaults: config{MaxRounds: 3},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Tool(r, wire.Tool{
				Name:        "write_review",
				Description: "Have a text written, then reviewed and revised until a reviewer approves it.",
				Display:     wire.Shows(wire.WorkflowTool, "task"),
			}, c.run)
			return nil
		},
	})
}

func main() {}

func (c config) run(ctx context.Context, a arguments) (o outcome, _ error) {
	meta := wire.WorkflowMeta{Name: "write-review", Description: "Write, then review, until approved."}
	run, err := sdk.Stream(ctx, wire.RunWorkflow, wire.WorkflowRequest{
		Meta:           sdk.JSON(meta),
		Script:         script,
		Args:           sdk.JSON(map[string]any{"task": a.Task, "maxRounds": c.MaxRounds}),
		MaxTotalAgents: new(2 * c.MaxRounds),
	}, nil)
	if err != nil {
		return o, err
	}
	if run.StopReason != wire.Completed {
		return o, fmt.Errorf("the loop ended as %s: %s", run.StopReason, run.Error)
	}
	return sdk.Decode[outcome](run.Value)
}
