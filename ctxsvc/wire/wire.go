// Package wire declares what crosses between the agent services and WASM guests.
// It is compiled into every guest, so it holds only descriptors and plain data.
//
// A descriptor is the one declaration of a hook or a method. The last line of its comment names the service
// that a plugin must inject and the grant that it must have. The host enforces that line, and the reference
// page and the other languages' types are made from it, once `go generate ./ctxsvc/bridge` has been run.
// A grant with a part in capitals, such as http:HOST, depends on the request, so its handler checks it.
package wire

import (
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/internal/longjson"
	"github.com/dsh-go/dsh/runtime/abi"
)

// WantGrant says that the plugin would like a grant, for whoever installs it to accept or refuse. It gives
// nothing by itself, and is never called.
//
// Service: none. Grant: none.
const WantGrant abi.Hook[string, abi.None, abi.None] = "grants.want"

// RegisterTool adds a tool.
//
// Service: tools. Grant: none.
const RegisterTool abi.Hook[Tool, ToolCall, ToolOutput] = "tools.register"

// Tool describes a tool.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Output      json.RawMessage `json:"output,omitzero" doc:"the schema of the value; any JSON if left out"`
	Concurrent  bool            `json:"concurrent,omitzero" doc:"calls may overlap their neighbours"`
	TimeoutMs   int64           `json:"timeoutMs,omitzero"`
	Display     ToolDisplay     `json:"display,omitzero" doc:"how calls show to people"`
}

// ToolCall is one use of a tool. The SDK relies on Args coming last, and after no object.
type ToolCall struct {
	Name    string          `json:"name"`
	Nested  bool            `json:"nested,omitzero" doc:"a program made the call, not the model"`
	Session string          `json:"session,omitzero" doc:"the id of the calling agent, if there is one"`
	Args    json.RawMessage `json:"args"`
}

// ToolOutput is the result of a tool call that succeeded.
type ToolOutput struct {
	Value json.RawMessage `json:"value"`
	Text  string          `json:"text,omitzero" doc:"what the model sees; if left out, the value if it is a string, or else its JSON"`
	Card  []PanelBlock    `json:"card,omitzero" doc:"how the result of the plugin's own tool shows to people; it is logged with the call"`
}

// Shown returns what the model sees.
func (o ToolOutput) Shown() string {
	if o.Text != "" {
		return o.Text
	}
	var text string
	if longjson.Decode(o.Value, &text) != nil || text == "" {
		return strings.ToValidUTF8(string(o.Value), "\uFFFD")
	}
	return text
}

// CallTool runs a tool for the calling agent, through every guard and policy.
//
// Service: tools. Grant: tool:NAME.
const CallTool abi.Method[ToolRequest, ToolOutput] = "tools.call"

// ToolRequest is a tool to run.
type ToolRequest struct {
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitzero"`
}

// RegisterCommand adds a slash command, which answers with text for the person who typed it.
//
// Service: commands. Grant: none.
const RegisterCommand abi.Hook[Command, CommandCall, string] = "commands.register"

// Command describes a slash command.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Usage       string `json:"usage,omitzero" doc:"what may follow the name"`
}

// CommandCall is one use of a command.
type CommandCall struct {
	Input   string `json:"input" doc:"the rest of the line"`
	Session string `json:"session"`
}

// AddSection adds a part of the system prompt. It is never called.
//
// Service: systemPrompt. Grant: none.
const AddSection abi.Hook[Section, abi.None, abi.None] = "systemPrompt.section"

// Section is a part of the system prompt. Lower orders come first.
type Section struct {
	Name  string  `json:"name"`
	Order float64 `json:"order"`
	Text  string  `json:"text"`
}

// AddContext adds a fact that may change. Before each step the plugin is given the session's id and answers
// with the text.
//
// Service: systemPrompt. Grant: none.
const AddContext abi.Hook[Context, string, string] = "systemPrompt.context"

// Context is a part of the runtime context. Lower orders come first.
type Context struct {
	Name      string  `json:"name"`
	Order     float64 `json:"order,omitzero"`
	TimeoutMs int64   `json:"timeoutMs,omitzero" min:"1" doc:"how long an answer may take, within the 30 s that all of a plugin's parts share"`
}

// SendMessage queues a message from the plugin for the calling agent.
//
// Service: none. Grant: messages.
const SendMessage abi.Method[Note, abi.None] = "agents.send"

// Note is a message from a plugin.
type Note struct {
	Text    string `json:"text"`
	Subject string `json:"subject,omitzero" doc:"one line that tells people of the message"`
	Wake    string `json:"wake,omitzero" enum:"step,turn" doc:"wake the agent for a step, or for a turn of its own; if left out, the message waits for the next step"`
}

// AppendEvents logs events in the calling agent's session, out of the model's sight.
//
// Service: sessions. Grant: sessions.
const AppendEvents abi.Method[[]Event, abi.None] = "sessions.append"

// Event is a plugin's own event. The log prefixes its type with the plugin's name.
type Event struct {
	Type string          `json:"type"`
	Data json.RawMessage `json:"data"`
}

// ReadEvents reads one page of the plugin's own events of one type from the calling agent's session. An empty
// page is the end.
//
// Service: sessions. Grant: sessions.
const ReadEvents abi.Method[EventQuery, []SessionEvent] = "sessions.read"

// EventQuery asks for a page of events. An empty page is the end.
type EventQuery struct {
	Type string `json:"type" doc:"as it was given to sessions.append"`
	From int    `json:"from,omitzero" doc:"the lowest seq"`
}

// GetSubagentProvider describes the provider of subagents that has a name.
//
// Service: subagents. Grant: subagents.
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
