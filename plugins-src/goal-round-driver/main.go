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
%s</goal_round>`

type config struct {
	MaxJobWaitMs int64 `json:"maxJobWaitMs,omitzero" min:"0" doc:"how long a round waits for background commands, which may never end"`
	StallRounds  *int  `json:"stallRounds,omitzero" min:"0" doc:"block after this many rounds that change nothing; 0 is never; by default 3 for a goal with a budget or a check"`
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
	if q.Jobs > 0 { // A job that ends cancels this question.
		if err := sdk.Sleep(ctx, time.Duration(c.MaxJobWaitMs)*time.Millisecond); err != nil {
			return wire.GoalDecision{}, err
		}
	}
	switch stallRounds := c.stallRounds(q); {
	case q.RoundsStarted >= q.Goal.MaxGoalRounds:
		limit := sdk.Count(q.Goal.MaxGoalRounds, "round")
		return block("round-limit", "The goal is unfinished after its limit of %s.", limit)
	case q.TokenBudget > 0 && q.Tokens >= q.TokenBudget:
		const spent = "The goal has used %d tokens of its budget of %d. Raise that with /goal budget TOKENS."
		return block(wire.HaltBudget, spent, q.Tokens, q.TokenBudget)
	case stallRounds > 0 && q.Unchanged >= stallRounds:
		rounds := sdk.Count(q.Unchanged, "round")
		return block("stalled", "The last %s changed neither the workspace nor what the agent said and did.", rounds)
	}
	text := fmt.Sprintf(prompt, sdk.JSON(q.Goal.Objective), q.RoundsStarted+1, q.Goal.MaxGoalRounds, aboutCheck(q))
	return wire.GoalDecision{Prompt: text}, nil
}

func (c config) stallRounds(q wire.GoalQuestion) int {
	switch {
	case c.StallRounds != nil:
		return *c.StallRounds
	case q.TokenBudget > 0 || q.Verify != "":
		return 3
	}
	return 0
}

func block(code, format string, args ...any) (wire.GoalDecision, error) {
	return wire.GoalDecision{Block: &wire.Blocker{Code: code, Message: fmt.Sprintf(format, args...)}}, nil
}

// aboutCheck quotes the command and its output, so that neither can end the prompt.
func aboutCheck(q wire.GoalQuestion) (lines string) {
	if q.Verify != "" {
		lines = fmt.Sprintf("The goal can be completed only if the user's check passes: %s\n", sdk.JSON(q.Verify))
	}
	if q.Check != nil && !q.Check.Passed {
		const failed = "It failed when completion was last claimed (%s), with this output: %s\n"
		lines += fmt.Sprintf(failed, q.Check.Ending, sdk.JSON(q.Check.Output))
	}
	return lines
}
