package wire

import "github.com/dsh-go/dsh/runtime/abi"

// DriveGoals makes the plugin the policy that continues goals. It is asked whenever an agent with an armed
// goal is idle. If anything changes before it answers, the call is cancelled, the answer is void and it is
// asked again.
//
// Service: goals. Grant: goals.
const DriveGoals abi.Hook[abi.None, GoalQuestion, GoalDecision] = "goals.drive"

// Goal is a session's objective at one revision.
type Goal struct {
	ID            string   `json:"id"`
	Revision      int      `json:"revision"`
	Objective     string   `json:"objective"`
	Phase         string   `json:"phase" enum:"active,paused,blocked,complete"`
	MaxGoalRounds int      `json:"maxGoalRounds"`
	BlockedReason *Blocker `json:"blockedReason,omitzero"`
}

// Blocker is why a goal is blocked.
type Blocker struct {
	Code    string `json:"code"` // kebab-case
	Message string `json:"message"`
}

// GoalQuestion asks what an idle agent should do about its goal.
type GoalQuestion struct {
	Goal          Goal `json:"goal"`
	RoundsStarted int  `json:"roundsStarted"`
	Children      int  `json:"children" doc:"background subagents that are still working"`
	Jobs          int  `json:"jobs" doc:"background commands that are still running"`
	GoalAccount
	Unchanged int `json:"unchanged,omitzero" doc:"how many rounds in a row have changed neither the workspace nor what the agent says and does"`
}

// GoalAccount is what a person has set for a goal, and how the goal stands against it.
type GoalAccount struct {
	TokenBudget int    `json:"tokenBudget,omitzero"`
	Tokens      int    `json:"tokens,omitzero" doc:"spent while there was a budget, children included"`
	Verify      string `json:"verify,omitzero" doc:"the check command"`
	Check       *Check `json:"check,omitzero" doc:"its latest outcome"`
	Verified    bool   `json:"verified,omitzero" doc:"the goal is complete, and the check passed"`
}

// GoalDecision starts a round, blocks the goal or, with neither field, waits.
type GoalDecision struct {
	Prompt string   `json:"prompt,omitzero"`
	Block  *Blocker `json:"block,omitzero"`
}
