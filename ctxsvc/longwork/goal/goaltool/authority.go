package goaltool

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	turn "github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/goal"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of the tools. The service's own pass through.
const (
	AgentRequired     fault.Code = "GOAL_TOOL_AGENT_REQUIRED"
	DriverRequired    fault.Code = "GOAL_TOOL_DRIVER_REQUIRED"
	AuthorityRequired fault.Code = "GOAL_TOOL_AUTHORITY_REQUIRED"
	InvalidUpdate     fault.Code = "GOAL_TOOL_INVALID_UPDATE"
	ResumePaused      fault.Code = "GOAL_TOOL_RESUME_PAUSED"
	BlockThreshold    fault.Code = "GOAL_TOOL_BLOCK_THRESHOLD"
)

// authority is who is behind the open turn.
type authority int

const (
	none  authority = iota
	round           // the current round of the current goal
	human           // a person, speaking to a top-level agent
)

// isTopLevel reports whether a person can ever speak to an agent.
func isTopLevel(a *agent.Agent) bool { return a.Owner() == nil }

func errNeedsHuman(action string) error {
	return AuthorityRequired.Errorf("you can %s only in a turn in which a person has spoken to you", action)
}

func (t toolset) authorize(ctx context.Context, call *tools.Call) (view *goal.View, _ authority, err error) {
	a := call.Agent
	if a == nil {
		return nil, none, AgentRequired.Errorf("goal tools need a calling agent")
	}
	input, open := turn.TurnInput(a)
	if !open || agent.From(ctx) != a {
		return nil, none, DriverRequired.Errorf("goal tools work only inside the calling agent's own turn")
	}
	if view, err = t.goals.Get(a); err != nil {
		return nil, none, err
	}
	if turn.Human(a) {
		return view, human, nil
	}
	if view == nil || view.Phase != goal.Active {
		return view, none, nil
	}
	for _, m := range input {
		// The revision is left out, since an edit does not end the round.
		if claimed, _ := goal.RoundOf(m); claimed.GoalID == view.ID && claimed.Round == view.RoundsStarted {
			return view, round, nil
		}
	}
	return view, none, nil
}
