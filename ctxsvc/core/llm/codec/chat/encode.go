package chat

import (
	"encoding/base64"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

type options struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Thinking struct {
		Type string `json:"type"`
	} `json:"thinking,omitzero"`
	Effort      string   `json:"reasoning_effort,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"`
	MaxTokens   int      `json:"max_tokens,omitzero"`
	Stop        []string `json:"stop,omitempty"`
}

type message struct {
	Role             string  `json:"role"`
	ToolCallID       string  `json:"tool_call_id,omitzero"`
	Content          any     `json:"content"` // It is a string, or a list of parts if there are images.
	ReasoningContent *string `json:"reasoning_content,omitzero"`
	Reasoning        string  `json:"reasoning,omitzero"`
	ToolCalls        []Call  `json:"tool_calls,omitempty"`
}

type part struct {
	Type     string   `json:"type"`
	Text     string   `json:"text,omitzero"`
	ImageURL imageURL `json:"image_url,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

// Encode implements [transport.Codec].
func (c Codec) Encode(request *llm.Request) [][]byte {
	o := options{
		Model:       request.Config.Model,
		Stream:      true,
		Effort:      c.Effort,
		Temperature: request.Config.Temperature,
		MaxTokens:   request.Config.MaxTokens,
		Stop:        request.Config.Stop,
	}
	o.StreamOptions.IncludeUsage = true
	o.Thinking.Type = c.Thinking
	history := transport.EncodeHistory(c, request, func(i int) []byte {
		if m := request.Messages[i]; m.Role == llm.Assistant {
			return EncodeMessages(c.assistant(m))
		}
		return EncodeMessages(user(request, i)...)
	})
	return c.Bodies.Assemble(o, request, history)
}

// user converts the request's ith message. Results come first, since nothing may come
// between them and their calls.
func user(request *llm.Request, i int) (messages []message) {
	var own []llm.Block
	for _, block := range request.Messages[i].Content {
		if block.Type == llm.ToolResult {
			messages = append(messages, message{Role: "tool", ToolCallID: block.ToolCallID, Content: ResultText(block)})
		} else {
			own = append(own, block)
		}
	}
	if len(messages) > 0 {
		own = append(imagesOfResults(request.Messages[:i+1]), own...)
	}
	if content := contentOf(request, own); content != "" || len(messages) == 0 {
		messages = append(messages, message{Role: "user", Content: content})
	}
	return messages
}

// imagesOfResults returns the images of the last step's results, once every call has its
// result. A tool message can hold only text, so they follow in a message from the user.
func imagesOfResults(history []*llm.Message) (blocks []llm.Block) {
	reply := len(history) - 1
	for reply > 0 && history[reply].Role != llm.Assistant {
		reply--
	}
	unanswered := 0
	for _, m := range history[reply:] {
		for _, block := range m.Content {
			if block.Type == llm.ToolCall {
				unanswered++
			} else if block.Type == llm.ToolResult {
				unanswered--
				blocks = append(blocks, labelledImages(block)...)
			}
		}
	}
	if unanswered > 0 {
		return nil
	}
	return blocks
}

func labelledImages(result llm.Block) (blocks []llm.Block) {
	for _, image := range wire.ImagesIn(result.Content) {
		label := llm.Block{Type: llm.Text, Text: "An image from the result of tool call " + result.ToolCallID + ":"}
		blocks = append(blocks, label, llm.Block{Type: llm.Image, Image: &image})
	}
	return blocks
}

// contentOf uses parts only for images, because not every server takes parts.
func contentOf(request *llm.Request, blocks []llm.Block) any {
	if !slices.ContainsFunc(blocks, func(block llm.Block) bool { return block.Image != nil }) {
		return llm.Join(blocks, llm.Text)
	}
	var parts []part
	for i, block := range blocks {
		images, note := transport.LoadImages(request, blocks[i:i+1])
		if text := block.Text + note; text != "" {
			parts = append(parts, part{Type: "text", Text: text})
		}
		for _, image := range images {
			url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
			parts = append(parts, part{Type: "image_url", ImageURL: imageURL{url}})
		}
	}
	return parts
}

func (c Codec) assistant(m *llm.Message) message {
	encoded := message{Role: "assistant", Content: m.Text(), ToolCalls: Calls(m, c.arguments)}
	switch reasoning := llm.Join(m.Content, llm.Reasoning); {
	case c.Replay == WithoutReasoning:
	case c.Replay == AsReasoning:
		encoded.Reasoning = reasoning
	case reasoning != "" || c.Replay == VerbatimThinking && len(encoded.ToolCalls) > 0:
		encoded.ReasoningContent = &reasoning
	}
	return encoded
}

func (c Codec) arguments(written string) any {
	if c.Replay == Verbatim || c.Replay == VerbatimThinking {
		return written
	}
	return ObjectOrEmpty(written)
}
