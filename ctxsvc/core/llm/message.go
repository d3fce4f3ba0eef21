package llm

import (
	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// The host and its guests share one message model, which package wire documents.
type (
	// Message is one entry of a conversation.
	Message = wire.Message
	// Role is who speaks in a message.
	Role = wire.Role
	// Source says where a message came from.
	Source = wire.Source
	// Block is one part of a message.
	Block = wire.Block
	// BlockType says which fields of a [Block] are in use.
	BlockType = wire.BlockType
)

// The roles.
const (
	User      = wire.UserRole
	Assistant = wire.AssistantRole
)

// The types of block.
const (
	Text       = wire.TextBlock
	Reasoning  = wire.ReasoningBlock
	Image      = wire.ImageBlock
	ToolCall   = wire.ToolCallBlock
	ToolResult = wire.ToolResultBlock
)

// The kinds of source that the core knows. Plugins add their own.
const (
	FromUser   = "user" // Only a front end may claim that a person wrote a message.
	FromPlugin = "plugin"
	FromModel  = "model"
	FromTool   = "tool"
)

// NewMessage returns a message with a fresh id.
func NewMessage(role Role, source Source, content ...Block) *Message {
	return &Message{ID: uuid.NewString(), Role: role, Content: content, Source: source}
}

// NewText returns a user-role message that holds text.
func NewText(source Source, text string) *Message {
	return NewMessage(User, source, Block{Type: Text, Text: text})
}

// NewToolResult returns the message that answers a tool call with text and any images.
func NewToolResult(callID, text string, isError bool, images ...Block) *Message {
	content := append([]Block{{Type: Text, Text: text}}, images...)
	result := Block{Type: ToolResult, ToolCallID: callID, Content: content, IsError: isError}
	return NewMessage(User, Source{Kind: FromTool, CallID: callID}, result)
}

// Join concatenates the text of the blocks of one type.
func Join(blocks []Block, kind BlockType) string { return wire.JoinText(blocks, kind) }
