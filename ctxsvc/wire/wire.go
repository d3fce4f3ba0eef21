// Package wire declares what crosses between the agent services and WASM guests.
// It is compiled into every guest, so it holds only descriptors and plain data.
package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// RegisterTool adds a tool. It needs the service tools.
const RegisterTool abi.Hook[Tool, ToolCall, ToolOutput] = "tools.register"

// Tool describes a tool.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Output      json.RawMessage `json:"output,omitzero" doc:"the schema of the value; any JSON if left out"`
	Concurrent  bool            `json:"concurrent,omitzero" doc:"calls may overlap their neighbours"`
	TimeoutMs   int64           `json:"timeoutMs,omitzero"`
}

// ToolCall is one use of a tool.
type ToolCall struct {
	Name   string          `json:"name"`
	Args   json.RawMessage `json:"args"`
	Nested bool            `json:"nested,omitzero" doc:"a program made the call, not the model"`
}

// ToolOutput is the result of a tool call that succeeded.
type ToolOutput struct {
	Value json.RawMessage `json:"value"`
	Text  string          `json:"text,omitzero" doc:"what the model sees; if left out, the value if it is a string, or else its JSON"`
}

// Shown returns what the model sees.
func (o ToolOutput) Shown() string {
	if o.Text == "" && (json.Unmarshal(o.Value, &o.Text) != nil || o.Text == "") {
		return string(o.Value)
	}
	return o.Text
}

// AddSection adds a part of the system prompt. It needs the service systemPrompt.
const AddSection abi.Hook[Section, abi.None, abi.None] = "systemPrompt.section"

// Section is a part of the system prompt. Lower orders come first.
type Section struct {
	Name  string  `json:"name"`
	Order float64 `json:"order"`
	Text  string  `json:"text"`
}

// AppendEvents logs events in the calling agent's session, out of the model's
// sight. It needs the service sessions.
const AppendEvents abi.Method[[]Event, abi.None] = "sessions.append"

// Event is a plugin's own event. The log prefixes its type with the plugin's name.
type Event struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// GetSubagentProvider describes the provider with a name. It needs the service subagents.
const GetSubagentProvider abi.Method[string, SubagentProvider] = "subagents.provider"

// SubagentProvider is what a provider of subagents can do.
type SubagentProvider struct {
	Name                  string `json:"name"`
	InheritsParentContext bool   `json:"inheritsParentContext" doc:"a child sees its parent's finished turns"`
	OutputSchema          bool   `json:"outputSchema"`
	DepthLimit            bool   `json:"depthLimit"`
	ToolFilter            bool   `json:"toolFilter"`
	Persona               bool   `json:"persona"`
}
