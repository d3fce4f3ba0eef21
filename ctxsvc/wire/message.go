package wire

import (
	"encoding/json"
	"strings"
)

// Message is one entry of a conversation, as it is logged and as a model's provider
// is given it. It never changes once it is shared.
type Message struct {
	ID      string  `json:"id"`
	Role    Role    `json:"role"`
	Content []Block `json:"content"`
	Source  Source  `json:"source"`
}

// Role is who speaks in a message. A tool result has the role of the user.
type Role string

// The roles.
const (
	UserRole      Role = "user"
	AssistantRole Role = "assistant"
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
	Display *Display `json:"display,omitzero"`
	// Extra holds the fields of other kinds, which the host stores beside those above.
	// A guest's encoding/json does not fill it.
	Extra map[string]json.RawMessage `json:",embed"` //nolint:staticcheck // It does not know this option.
}

// BlockType says which fields of a [Block] are in use.
type BlockType string

// The types of block.
const (
	TextBlock       BlockType = "text"        // Text
	ReasoningBlock  BlockType = "reasoning"   // Text
	ImageBlock      BlockType = "image"       // Image
	ToolCallBlock   BlockType = "tool-call"   // ID, Name, Arguments
	ToolResultBlock BlockType = "tool-result" // ToolCallID, Content, IsError
)

// Block is one part of a message. Any block of a model's reply may have Opaque.
type Block struct {
	Type       BlockType `json:"type"`
	Text       string    `json:"text,omitzero"`
	Image      *Image    `json:"image,omitzero"`
	ID         string    `json:"id,omitzero"`
	Name       string    `json:"name,omitzero"`
	Arguments  string    `json:"arguments,omitzero" doc:"exactly as the model wrote them"`
	ToolCallID string    `json:"toolCallId,omitzero"`
	Content    []Block   `json:"content,omitzero"`
	IsError    bool      `json:"isError,omitzero"`
	Opaque     *Opaque   `json:"opaque,omitzero"`
}

// Image names an image by its hash. The session keeps the bytes beside its log.
type Image struct {
	SHA256    string `json:"sha256" doc:"in lower-case hexadecimal"`
	MediaType string `json:"mediaType"`
	Bytes     int    `json:"bytes"`
	Width     int    `json:"width,omitzero"`
	Height    int    `json:"height,omitzero"`
}

// ImageData is an image that no session has stored yet.
type ImageData struct {
	Data   []byte `json:"data" doc:"PNG, JPEG, GIF or WebP"`
	Width  int    `json:"width,omitzero"`
	Height int    `json:"height,omitzero"`
}

// Opaque is what a provider needs to be sent again with a block, such as a signature
// or encrypted reasoning. No other provider is sent it.
type Opaque struct {
	Provider string          `json:"provider" doc:"set by the host"`
	Format   string          `json:"format" doc:"names the shape of data, since a provider's protocol can be changed"`
	Data     json.RawMessage `json:"data"`
}

// IsToolResult reports whether the message is the answer to a tool call.
func (m *Message) IsToolResult() bool {
	return len(m.Content) == 1 && m.Content[0].Type == ToolResultBlock
}

// Text joins the message's text blocks.
func (m *Message) Text() string { return JoinText(m.Content, TextBlock) }

// PromptForm is the form of a plugin's message to a session of its own.
const PromptForm = "prompt"

// IsPrompt reports whether the message is what a session was asked, by a person or by the plugin that owns it.
// Only the first carries a person's authority.
func (m *Message) IsPrompt() bool {
	return m.Source.Kind == "user" || m.Source.Kind == "plugin" && m.Source.Form == PromptForm
}

// JoinText concatenates the text of the blocks of one type.
func JoinText(blocks []Block, kind BlockType) string {
	var parts []string
	for _, block := range blocks {
		if block.Type == kind {
			parts = append(parts, block.Text)
		}
	}
	return strings.Join(parts, "")
}

// ImagesIn lists the images among blocks, including those inside tool results.
func ImagesIn(blocks []Block) (images []Image) {
	for _, block := range blocks {
		if block.Type == ImageBlock && block.Image != nil {
			images = append(images, *block.Image)
		}
		images = append(images, ImagesIn(block.Content)...)
	}
	return images
}
