// Package goal keeps one objective in an agent's own session, and continues the
// conversation in rounds until it is met. The log is a goal's only durable
// source; permission to continue, being armed, is never stored.
package goal

import (
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service.
const Key cordis.Key[*Service] = "goals"

// Changed announces each verb, in the agent's scope.
const Changed cordis.Emit[Notice] = "goal/changed"

// Notice is a verb that took effect.
type Notice struct {
	Agent *agent.Agent
	Verb  Verb
	Ref   Ref
	Goal  *View // nil after a clear
}

// The codes of goals.
const (
	AgentNotLive       fault.Code = "GOAL_AGENT_NOT_LIVE"
	NotFound           fault.Code = "GOAL_NOT_FOUND"
	StaleRevision      fault.Code = "GOAL_STALE_REVISION"
	AlreadyExists      fault.Code = "GOAL_ALREADY_EXISTS"
	InvalidObjective   fault.Code = "GOAL_INVALID_OBJECTIVE"
	InvalidMaxRounds   fault.Code = "GOAL_INVALID_MAX_ROUNDS"
	InvalidEdit        fault.Code = "GOAL_INVALID_EDIT"
	InvalidBlockReason fault.Code = "GOAL_INVALID_BLOCK_REASON"
	InvalidTransition  fault.Code = "GOAL_INVALID_TRANSITION"
	InvalidBudget      fault.Code = "GOAL_INVALID_BUDGET"
	CheckFailed        fault.Code = "GOAL_CHECK_FAILED"
)

// The phases of a goal.
const (
	Active   = "active"
	Paused   = "paused"
	Blocked  = "blocked"
	Complete = "complete"
)

// Verb is a way to change a goal.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Edit   Verb = "edit"
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Finish Verb = "complete"
	Block  Verb = "block"
	Clear  Verb = "clear"
)

// Ref names a goal at one revision.
type Ref struct {
	ID       string `json:"id"`
	Revision int    `json:"revision"`
}

// View is a goal as it is now.
type View struct {
	wire.Goal
	wire.GoalAccount
	RoundsStarted int   `json:"roundsStarted"`
	CreatedAt     int64 `json:"createdAt"` // Unix milliseconds
	UpdatedAt     int64 `json:"updatedAt"`
	Armed         bool  `json:"armed"`
}

// Ref returns what a verb needs in order to change this revision.
func (v *View) Ref() Ref { return Ref{v.ID, v.Revision} }

// Change is a verb with its input. The service checks no authority: its callers do.
type Change struct {
	Verb          Verb
	Ref           Ref           // for all but Create, the revision that the caller saw
	Objective     *string       // Create, Edit
	MaxGoalRounds *int          // Create, Edit
	Blocker       *wire.Blocker // Block
	ByModel       bool          // it comes from the agent's own turn, which a pause then lets finish
	// These are for Create and Edit, and only on a person's own word. Zero removes
	// one. An edit of nothing else keeps the revision.
	TokenBudget *int
	Verify      *string
}
