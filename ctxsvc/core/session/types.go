package session

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The events of a conversation.
const (
	// TurnStart begins a turn.
	TurnStart Type[Turn] = "turn/start"
	// TurnEnd ends a turn, and says why.
	TurnEnd Type[TurnEnded] = "turn/end"
	// StepStart begins a step, which is one request and its tool calls.
	StepStart Type[Step] = "step/start"
	// StepEnd ends a step.
	StepEnd Type[Step] = "step/end"
	// UserMessage is a message to the model, from a person or a plugin.
	UserMessage Type[*llm.Message] = "user/message"
	// AssistantChunk is a piece of a reply, as it streams.
	AssistantChunk Type[Chunk] = "assistant/chunk"
	// AssistantMessage is the model's whole reply, with its usage.
	AssistantMessage Type[Reply] = "assistant/message"
	// ToolCall says that a tool call was taken up.
	ToolCall Type[Call] = "tool/call"
	// ToolResult answers a tool call.
	ToolResult Type[Result] = "tool/result"
	// RequestHeader logs a change of the model, the system prompt or the tools.
	RequestHeader Type[HeaderChange] = "request/header"
	// RequestContext logs where requests go.
	RequestContext Type[Route] = "request/context"
	// EndSeed follows the events that a session was opened with.
	EndSeed Type[struct{}] = "session/end-seed"
)

// Required reports whether every reader must understand a type of event.
func Required(eventType string) bool {
	switch eventType {
	case "turn/start", "turn/end", "step/start", "step/end", "user/message", "assistant/chunk", "assistant/message",
		"tool/call", "tool/result", "request/header", "request/context", "session/end-seed", "session/title",
		"session/rewound", "agent/inbox/spliced", "llm/retry", "llm/retry-started",
		"approval/asked", "approval/decided", "approval/policy",
		"compaction/start", "compaction/end", "compaction/summary", "compaction/prune",
		"tool/code-dispatch-start", "tool/code-dispatch", "todo/write", "goal/change", "subagent/descriptor",
		"sandbox/mode", "permission/preset", "plan/mode", "command/run", "command/done":
		return true
	}
	return false
}

func onSurface(eventType string) bool {
	return eventType == string(UserMessage) || eventType == string(AssistantMessage) || eventType == string(ToolResult)
}

// Turn numbers a turn, from 1.
type Turn struct {
	Turn int `json:"turn"`
}

// Step numbers a step, from 1 in each turn.
type Step struct {
	Turn int `json:"turn"`
	Step int `json:"step"`
}

// TurnEnded closes a turn.
type TurnEnded struct {
	Turn   int    `json:"turn"`
	Reason Ending `json:"reason"`
}

// The kinds of [Ending].
const (
	Completed   = "completed"
	MaxTokens   = "max-tokens"
	Blocked     = "blocked"
	Errored     = "error"
	Aborted     = "aborted"
	Interrupted = "interrupted" // written only by crash repair
)

// Ending is why a turn ended.
type Ending struct {
	Kind  string       `json:"kind"`
	Error *llm.Failure `json:"error,omitzero"`
	Cause *Cause       `json:"reason,omitzero"` // set for Aborted
}

// Cause is who cancelled a turn: user, parent, hook (with a reason) or disposed.
type Cause struct {
	Kind   string `json:"kind"`
	Reason string `json:"reason,omitzero"`
}

func (c Cause) Error() string { return "the turn was cancelled (" + c.Kind + ")" }

// Chunk is a piece of a streamed reply. It never reaches the model's history.
type Chunk struct {
	Step
	Chunk llm.Chunk `json:"chunk"`
}

// Reply is the model's message of one step.
type Reply struct {
	Step
	Message     *llm.Message `json:"message"`
	Usage       *llm.Usage   `json:"usage,omitzero"`
	Interrupted bool         `json:"interrupted,omitzero"`
	// Tools says, by name, how the tools that the message calls show to people.
	Tools map[string]wire.ToolDisplay `json:"toolDisplays,omitzero"`
}

// Call records that a tool call was taken up.
type Call struct {
	Step
	CallID    string `json:"callId"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Result answers a tool call.
type Result struct {
	Step
	Message *llm.Message `json:"message"`
	Error   *ResultError `json:"error,omitzero"`
	Meta    any          `json:"meta,omitzero"` // for display only
}

// ResultError names the failure of a tool call.
type ResultError struct {
	Name string     `json:"name,omitzero"`
	Code fault.Code `json:"code"`
}

// TitleOf returns the title that e gives its session, if it gives one.
func TitleOf(e Event) (string, bool) {
	if e.Type != "session/title" {
		return "", false
	}
	data, err := jsonx.Decode[struct {
		Title string `json:"title"`
	}](e.Data)
	return data.Title, err == nil
}
