package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Listener says how a guest listens to one of the harness's events.
type Listener struct {
	Only      []string `json:"only,omitzero" doc:"required for tool and session events: the tools or event types to hear, or * for all"`
	Prepend   bool     `json:"prepend,omitzero" doc:"run before the listeners registered so far"`
	TimeoutMs int64    `json:"timeoutMs,omitzero" min:"1" doc:"how long an answer may take, not counting events.next; 30 s if left out"`
}

// Next runs the rest of the waterfall whose listener is being served, once, and answers as that listener
// would.
//
// Service: none. Grant: none.
const Next abi.Method[abi.None, json.RawMessage] = "events.next"

// Agent is whom an event concerns. It is empty for a tool call that no agent made.
type Agent struct {
	ID     string `json:"id,omitzero" doc:"also the id of its session"`
	Cwd    string `json:"cwd,omitzero"`
	Parent string `json:"parent,omitzero" doc:"the agent that delegated to it"`
}

// The stages of a tool call, in order.
const (
	// PreExecute is a waterfall that allows a tool call, denies it or asks a person.
	//
	// Service: none. Grant: events:tools.
	PreExecute abi.Hook[Listener, ToolUse, Decision] = "tools/pre-execute"
	// Guard answers with why a tool call must not run, or with "".
	//
	// Service: tools. Grant: events:tools.
	Guard abi.Hook[Listener, ToolUse, string] = "tools.guard"
	// Execute is a waterfall around a tool's body.
	//
	// Service: none. Grant: events:tools.
	Execute abi.Hook[Listener, ToolUse, ToolOutput] = "tools/execute"
	// PostExecute is a waterfall that reviews a tool call's success, failure or denial.
	//
	// Service: none. Grant: events:tools.
	PostExecute abi.Hook[Listener, ToolResult, Review] = "tools/post-execute"
	// ToolFinished is a notice of a tool call's final result.
	//
	// Service: none. Grant: events:tools.
	ToolFinished abi.Hook[Listener, ToolResult, abi.None] = "tools/result"
)

// ToolUse is a call of any tool.
type ToolUse struct {
	Agent  Agent           `json:"agent"`
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Args   json.RawMessage `json:"args" doc:"not yet checked against the tool's schema; a string if the model's text was not JSON"`
	Nested bool            `json:"nested,omitzero"`
}

// Decision is a policy's answer to a call. The zero value allows it.
type Decision struct {
	Deny   bool   `json:"deny,omitzero"`
	Ask    bool   `json:"ask,omitzero"`
	Reason string `json:"reason,omitzero"`
}

// ToolResult is a call with its outcome.
type ToolResult struct {
	Call  ToolUse         `json:"call"`
	Text  string          `json:"text" doc:"what the model sees"`
	Value json.RawMessage `json:"value,omitzero"`
	Error *fault.Error    `json:"error,omitzero"`
}

// Review changes a result. The zero value accepts it.
type Review struct {
	Block string          `json:"block,omitzero" doc:"turns it into an error with this feedback"`
	Text  *string         `json:"text,omitzero" doc:"replaces what the model sees"`
	Value json.RawMessage `json:"value,omitzero" doc:"replaces the value of a success; not along with text"`
	Notes []string        `json:"notes,omitzero" doc:"messages from the plugin, to follow the result"`
}

// The events of agents.
const (
	// SessionStart is a notice that an agent was created or resumed.
	//
	// Service: none. Grant: events:agent.
	SessionStart abi.Hook[Listener, AgentNotice, abi.None] = "agent/session-start"
	// AgentStatus is a notice that an agent began or ceased to work.
	//
	// Service: none. Grant: events:agent.
	AgentStatus abi.Hook[Listener, AgentNotice, abi.None] = "agent/status"
	// AgentFailed is a notice of the error that ended a turn.
	//
	// Service: none. Grant: events:agent.
	AgentFailed abi.Hook[Listener, AgentNotice, abi.None] = "agent/error"
	// AgentDisposed is a notice that an agent is gone.
	//
	// Service: none. Grant: events:agent.
	AgentDisposed abi.Hook[Listener, AgentNotice, abi.None] = "agent/disposed"
	// PreStep is a waterfall that rejects a step or adds to its input.
	//
	// Service: none. Grant: events:agent.
	PreStep abi.Hook[Listener, Step, Entry] = "agent/pre-step"
	// ChooseModel is a waterfall that chooses the model of a request.
	//
	// Service: none. Grant: events:agent.
	ChooseModel abi.Hook[Listener, Step, Model] = "agent/request"
	// RequestFailed is a waterfall that answers true to repeat a failed request.
	//
	// Service: none. Grant: events:agent.
	RequestFailed abi.Hook[Listener, Step, bool] = "agent/request-error"
	// TurnStopping is serial, and the last chance to send a message within the turn. Answering true skips later
	// listeners.
	//
	// Service: none. Grant: events:agent.
	TurnStopping abi.Hook[Listener, Step, bool] = "agent/turn-stopping"
	// TurnEnded is parallel. The agent waits for it before it goes on.
	//
	// Service: none. Grant: events:agent.
	TurnEnded abi.Hook[Listener, Step, abi.None] = "agent/turn-ended"
)

// AgentNotice holds the fields that its event uses.
type AgentNotice struct {
	Agent   Agent        `json:"agent"`
	Resumed bool         `json:"resumed,omitzero"`
	Status  string       `json:"status,omitzero" enum:"idle,running"`
	Error   *fault.Error `json:"error,omitzero"`
}

// Step is a point in a turn.
type Step struct {
	Agent Agent        `json:"agent"`
	Turn  int          `json:"turn"`
	Step  int          `json:"step,omitzero" doc:"left out at the end of a turn"`
	Input []Input      `json:"input,omitzero" doc:"the messages that began the step, or the turn"`
	Error *fault.Error `json:"error,omitzero" doc:"why the request failed"`
}

// Input sums up a [Message] that an agent was given.
type Input struct {
	From   string  `json:"from" doc:"user for a person, or else plugin or a plugin's own kind"`
	Text   string  `json:"text"`
	Images []Image `json:"images,omitzero"`
}

// Entry is the decision about a step.
type Entry struct {
	Reject bool     `json:"reject,omitzero" doc:"ends the turn as blocked"`
	Notes  []string `json:"notes,omitzero" doc:"messages from the plugin, to follow the input"`
}

// Model is what a request goes to, and how it should answer.
type Model struct {
	Provider        string   `json:"provider"`
	Model           string   `json:"model"`
	ReasoningEffort string   `json:"reasoningEffort,omitzero"`
	Temperature     *float64 `json:"temperature,omitzero"`
	MaxTokens       int      `json:"maxTokens,omitzero"`
	Stop            []string `json:"stop,omitempty"`
}

// EventLogged is a notice of each event that a session logs. The type * leaves out assistant/chunk and the
// plugin's own.
//
// Service: none. Grant: events:session.
const EventLogged abi.Hook[Listener, SessionEvent, abi.None] = "session/event"

// SessionEvent is an entry of a session's log.
type SessionEvent struct {
	Session string          `json:"session"`
	Type    string          `json:"type"`
	Seq     int             `json:"seq"`
	Time    int64           `json:"time" doc:"Unix milliseconds"`
	Data    json.RawMessage `json:"data"`
}
