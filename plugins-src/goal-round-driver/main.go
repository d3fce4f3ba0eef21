// Command goal-round-driver is the policy that keeps an agent working on its
// goal. It has no state: the host reserves and admits the rounds that it asks for.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

const prompt = `<goal_round>
Objective: %s
Round: %d/%d

Keep working on this objective in this session. Trust the workspace, tool results and stored state as they are now over anything said earlier. Make real progress and verify it.
Before you mark the goal complete, gather evidence for the whole objective and read the goal with get_goal. If work remains, leave the goal active and another round will follow. Report a blocker only as the guidance on goals allows.
</goal_round>`

type config struct {
	MaxJobWaitMs int64 `json:"maxJobWaitMs,omitzero" min:"0" doc:"how long a round waits for background commands, which may never end"`
}

func init() {
	sdk.Serve(sdk.Plugin[config]{
		Name:     "goal-round-driver",
		Inject:   []string{"goals"},
		Defaults: config{MaxJobWaitMs: 600_000},
		Setup: func(r *sdk.Registry, c config) error {
			sdk.Register(r, wire.DriveGoals, abi.None{}, c.decide)
			return nil
		},
	})
}

func main() {}

func (c config) decide(ctx context.Context, q wire.GoalQuestion) (wire.GoalDecision, error) {
	if q.Children > 0 {
		return wire.GoalDecision{}, nil
	}
	if q.Jobs > 0 { // a job that ends cancels this question
		if err := sdk.Sleep(ctx, time.Duration(c.MaxJobWaitMs)*time.Millisecond); err != nil {
			return wire.GoalDecision{}, err
		}
	}
	if limit := q.Goal.MaxGoalRounds; q.RoundsStarted >= limit {
		message := fmt.Sprintf("The goal is unfinished after its limit of %s.", sdk.Count(limit, "round"))
		return wire.GoalDecision{Block: &wire.Blocker{Code: "round-limit", Message: message}}, nil
	}
	return wire.GoalDecision{Prompt: fmt.Sprintf(prompt, sdk.JSON(q.Goal.Objective), q.RoundsStarted+1, q.Goal.MaxGoalRounds)}, nil
}
