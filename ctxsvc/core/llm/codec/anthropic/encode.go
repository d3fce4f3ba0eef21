package anthropic

import (
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
)

// markedTurns is how many turns at the end may have cache marks. This request's last turn writes
// the cache. The one before's reads it, since the server looks back only 20 blocks from a mark.
const markedTurns = 3

type options struct {
	Model     string   `json:"model"`
	MaxTokens int      `json:"max_tokens"`
	Stream    bool     `json:"stream"`
	Thinking  thinking `json:"thinking,omitzero"`
	Output    struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"`
	Stop        []string `json:"stop_sequences,omitempty"`
	Tools       []tool   `json:"tools,omitempty"`
	System      []block  `json:"system,omitempty"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Schema      json.RawMessage `json:"input_schema"`
	Cache       cacheMark       `json:"cache_control,omitzero"`
}

type cacheMark struct {
	Type string `json:"type"`
}

type message struct {
	Role    llm.Role `json:"role"`
	Content []block  `json:"content"`
}

type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitzero"`
	Source    imageSource     `json:"source,omitzero"`
	Thinking  *string         `json:"thinking,omitzero"` // It is required even if it is empty.
	Signature string          `json:"signature,omitzero"`
	Data      string          `json:"data,omitzero"`
	ID        string          `json:"id,omitzero"`
	Name      string          `json:"name,omitzero"`
	Input     json.RawMessage `json:"input,omitzero"`
	ToolUseID string          `json:"tool_use_id,omitzero"`
	Content   []block         `json:"content,omitzero"`
	IsError   bool            `json:"is_error,omitzero"`
	Cache     cacheMark       `json:"cache_control,omitzero"`
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Encode implements transport.Codec.
func (c Codec) Encode(request *llm.Request) [][]byte {
	conversation := turns.Of(request, turns.Replay{Format: format, AnyModel: true})
	mark := cacheMark{"ephemeral"}
	o := options{Model: c.Model, MaxTokens: c.MaxTokens, Stream: true, Stop: request.Config.Stop}
	o.Thinking, o.Output.Effort = c.thinking(conversation)
	if o.Thinking.Type == "" {
		o.Temperature = request.Config.Temperature // A model that thinks refuses it.
	}
	for _, t := range request.Tools {
		schema := turns.ObjectSchema(t.Parameters)
		o.Tools = append(o.Tools, tool{Name: t.Name, Description: t.Description, Schema: schema})
	}
	if len(o.Tools) > 0 {
		o.Tools[len(o.Tools)-1].Cache = mark
	}
	if request.System != "" {
		o.System = []block{{Type: "text", Text: request.System, Cache: mark}}
	}
	return turns.Body(c, conversation, o, "messages", markedTurns, func(n int) []message {
		m := encodeTurn(request, conversation.Turn(n))
		after := conversation.Len() - 1 - n
		// Writing the cache costs extra, and no request will extend that of a title or a summary.
		isFinal := after == 0 && request.Purpose != ""
		if m.Role == llm.User && after < markedTurns && !isFinal {
			m.Content[len(m.Content)-1].Cache = mark
		}
		return []message{m}
	})
}

func encodeTurn(request *llm.Request, turn turns.Turn) message {
	m := message{Role: turn.Role}
	for _, b := range turn.Blocks {
		switch b.Type {
		case llm.Reasoning:
			m.Content = append(m.Content, encodeThinking(b))
		case llm.ToolCall:
			m.Content = append(m.Content, block{Type: "tool_use", ID: b.ID, Name: b.Name, Input: []byte(b.Arguments)})
		case llm.ToolResult:
			m.Content = append(m.Content, encodeResult(request, b))
		default:
			m.Content = append(m.Content, encodeContent(request, b)...)
		}
	}
	return m
}

func encodeResult(request *llm.Request, b llm.Block) block {
	content := encodeContent(request, b)
	// The API takes only text in a result that is marked as an error.
	isError := b.IsError && len(content) == 1
	return block{Type: "tool_result", ToolUseID: b.ToolCallID, Content: content, IsError: isError}
}

func encodeThinking(b llm.Block) block {
	kept := turns.Opaque[seal](b)
	if kept.Redacted != "" {
		return block{Type: "redacted_thinking", Data: kept.Redacted}
	}
	return block{Type: "thinking", Thinking: &b.Text, Signature: kept.Signature}
}

func encodeContent(request *llm.Request, b llm.Block) (content []block) {
	text, images := turns.Content(request, b)
	if text != "" {
		content = append(content, block{Type: "text", Text: text})
	}
	for _, image := range images {
		content = append(content, block{Type: "image", Source: imageSource{"base64", image.MediaType, image.Data}})
	}
	return content
}
