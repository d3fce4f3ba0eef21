package agent

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// The notices of an agent, in its scope. A failing Created listener aborts the
// creation. The others arrive in order with the session's events, and their
// listeners must not wait for the agent.
const (
	Created       cordis.Emit[*Agent]       = "agent/created"
	Disposed      cordis.Emit[*Agent]       = "agent/disposed"
	SessionStart  cordis.Emit[Start]        = "agent/session-start"
	StatusChanged cordis.Emit[StatusChange] = "agent/status"
	Inserted      cordis.Emit[InboxChange]  = "agent/inbox/inserted"
	Claimed       cordis.Emit[InboxChange]  = "agent/inbox/claimed"
	Discarded     cordis.Emit[InboxChange]  = "agent/inbox/discarded"
	Failed        cordis.Emit[Failure]      = "agent/error"

	// OutstandingChanged also follows the end of maintenance, and a cancellation.
	OutstandingChanged cordis.Emit[*Agent] = "agent/owed"
)

// The points at which plugins shape a turn, in the agent's scope.
const (
	// TurnStarting runs before the prompt and the tools of a turn's first step are assembled.
	TurnStarting cordis.Parallel[*Turn] = "agent/turn-starting"
	// PreStep decides whether a step runs, and with what input.
	PreStep cordis.Waterfall[Step, Entry] = "agent/pre-step"
	// Request chooses the config of a model request.
	Request cordis.Waterfall[Step, llm.Config] = "agent/request"
	// RequestFailed returns true to repeat a failed request.
	RequestFailed cordis.Waterfall[RequestFailure, bool] = "agent/request-error"
	// Remind gathers what the model must be told again when its history is rewritten
	// between two attempts at a step. The step has no input.
	Remind cordis.Waterfall[Step, []*llm.Message] = "agent/remind"
	// TurnStopping is the last chance to steer. An answer skips later listeners.
	TurnStopping cordis.Serial[*Turn, struct{}] = "agent/turn-stopping"
	// TurnEnded runs after turn/end is logged and before the agent goes on.
	TurnEnded cordis.Parallel[*Turn] = "agent/turn-ended"
)

// Start is an agent beginning to use its session.
type Start struct {
	Agent   *Agent
	Resumed bool
}

// StatusChange is an agent starting or ceasing to work.
type StatusChange struct {
	Agent  *Agent
	Status Status
}

// InboxChange is a message entering or leaving a queue.
type InboxChange struct {
	Agent   *Agent
	Queue   Queue
	Message *llm.Message
}

// Failure is the error that ended a turn. Cancellation is not one.
type Failure struct {
	Agent *Agent
	Turn  int
	Err   error
}

// Step is a step that is about to run or is running.
type Step struct {
	Agent *Agent
	session.Step
	Input []*llm.Message // what it claimed from the inbox
}

// Entry is the decision about a step.
type Entry struct {
	Reject   bool           // end the turn as blocked
	Messages []*llm.Message // what is logged as the step's input
	// Admit, if set, has the last word. It runs in the critical section that
	// logs the step, and is given the final messages; false rejects the step.
	Admit func(tx *session.Tx, messages []*llm.Message) bool
}

// RequestFailure is a failed attempt at a step's request.
type RequestFailure struct {
	Step
	Route   *llm.Route
	Failure *llm.Failure
}
