package llm

import (
	"encoding/json"
	"strings"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Role is who speaks in a message. A tool result has the role User.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// BlockType says which fields of a [Block] are in use.
type BlockType string

// The types of block.
const (
	Text       BlockType = "text"        // Text
	Reasoning  BlockType = "reasoning"   // Text
	ToolCall   BlockType = "tool-call"   // ID, Name, Arguments
	ToolResult BlockType = "tool-result" // ToolCallID, Content, IsError
)

// Block is one part of a message.
type Block struct {
	Type       BlockType `json:"type"`
	Text       string    `json:"text,omitzero"`
	ID         string    `json:"id,omitzero"`
	Name       string    `json:"name,omitzero"`
	Arguments  string    `json:"arguments,omitzero"` // exactly as the model wrote them
	ToolCallID string    `json:"toolCallId,omitzero"`
	Content    []Block   `json:"content,omitzero"`
	IsError    bool      `json:"isError,omitzero"`
}

// The kinds of source that the core knows. Plugins add their own.
const (
	FromUser   = "user" // a person; only front ends may claim it
	FromPlugin = "plugin"
	FromModel  = "model"
	FromTool   = "tool"
)

// Source says where a message came from.
type Source struct {
	Kind     string `json:"kind"`
	Plugin   string `json:"plugin,omitzero"`
	Form     string `json:"form,omitzero"`
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
	CallID   string `json:"callId,omitzero"`
	// Display says how a message that no person wrote shows to people.
	Display *wire.Display `json:"display,omitzero"`
	// Extra holds the fields of other kinds, which are stored beside those above.
	Extra map[string]json.RawMessage `json:",embed"` //nolint:staticcheck // it does not know this option
}

// Message is one entry of a conversation. It never changes once it is shared.
type Message struct {
	ID      string  `json:"id"`
	Role    Role    `json:"role"`
	Content []Block `json:"content"`
	Source  Source  `json:"source"`
}

// NewMessage returns a message with a fresh id.
func NewMessage(role Role, source Source, content ...Block) *Message {
	return &Message{ID: uuid.NewString(), Role: role, Content: content, Source: source}
}

// NewText returns a user-role message that holds text.
func NewText(source Source, text string) *Message {
	return NewMessage(User, source, Block{Type: Text, Text: text})
}

// NewToolResult returns the message that answers a tool call.
func NewToolResult(callID, text string, isError bool) *Message {
	result := Block{Type: ToolResult, ToolCallID: callID, Content: []Block{{Type: Text, Text: text}}, IsError: isError}
	return NewMessage(User, Source{Kind: FromTool, CallID: callID}, result)
}

// IsToolResult reports whether the message is the answer to a tool call.
func (m *Message) IsToolResult() bool { return len(m.Content) == 1 && m.Content[0].Type == ToolResult }

// Text joins the message's text blocks.
func (m *Message) Text() string { return Join(m.Content, Text) }

// Join concatenates the text of the blocks of one type.
func Join(blocks []Block, kind BlockType) string {
	var parts []string
	for _, block := range blocks {
		if block.Type == kind {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "")
}
