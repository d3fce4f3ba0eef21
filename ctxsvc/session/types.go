package session

import (
	"reflect"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The events of a conversation.
const (
	TurnStart        Type[Turn]         = "turn/start"
	TurnEnd          Type[TurnEnded]    = "turn/end"
	StepStart        Type[Step]         = "step/start"
	StepEnd          Type[Step]         = "step/end"
	UserMessage      Type[*llm.Message] = "user/message"
	AssistantChunk   Type[Chunk]        = "assistant/chunk"
	AssistantMessage Type[Reply]        = "assistant/message"
	ToolCall         Type[Call]         = "tool/call"
	ToolResult       Type[Result]       = "tool/result"
	RequestHeader    Type[HeaderChange] = "request/header"
	RequestContext   Type[Route]        = "request/context"
	EndSeed          Type[struct{}]     = "session/end-seed"
)

// Required reports whether every reader must understand a type of event.
func Required(eventType string) bool {
	switch eventType {
	case "turn/start", "turn/end", "step/start", "step/end", "user/message", "assistant/chunk", "assistant/message",
		"tool/call", "tool/result", "request/header", "request/context", "session/end-seed", "session/title",
		"agent/inbox/spliced", "llm/retry", "llm/retry-started", "approval/asked", "approval/decided", "approval/policy",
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

// Preamble is all of a request but its messages.
type Preamble struct {
	Config   llm.Config      `json:"config"`
	Defaults AdapterDefaults `json:"adapterDefaults,omitzero"`
	System   string          `json:"system,omitzero"`
	Tools    []llm.Tool      `json:"tools,omitempty"`
}

// AdapterDefaults marks the parts of a config that the caller did not choose.
type AdapterDefaults struct {
	ReasoningEffort bool `json:"reasoningEffort,omitzero"`
	MaxTokens       bool `json:"maxTokens,omitzero"`
}

// Chosen returns the config less what the adapter filled in.
func (p *Preamble) Chosen() llm.Config {
	config := p.Config
	if p.Defaults.ReasoningEffort {
		config.ReasoningEffort = ""
	}
	if p.Defaults.MaxTokens {
		config.MaxTokens = 0
	}
	return config
}

// Equal reports whether the two would start a request alike.
func (p *Preamble) Equal(other *Preamble) bool {
	return p.Defaults == other.Defaults && p.System == other.System &&
		slices.EqualFunc(p.Tools, other.Tools, llm.Tool.Equal) && reflect.DeepEqual(p.Config, other.Config)
}

// HeaderChange logs the preamble of the requests that follow it.
type HeaderChange struct {
	Header *Preamble `json:"header"`
	Reason string    `json:"reason"` // initial, resume or change
}

// Route logs which model the following requests go to.
type Route struct {
	Provider      string `json:"provider"`
	Model         string `json:"model"`
	ContextWindow int    `json:"contextWindow,omitzero"`
}
