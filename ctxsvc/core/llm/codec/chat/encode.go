package chat

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

type options struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	Thinking struct {
		Type string `json:"type"`
	} `json:"thinking,omitzero"`
	EnableThinking *bool `json:"enable_thinking,omitzero"`
	CacheControl   struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
	Effort              string   `json:"reasoning_effort,omitzero"`
	Temperature         *float64 `json:"temperature,omitzero"`
	MaxTokens           int      `json:"max_tokens,omitzero"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitzero"`
	Stop                []string `json:"stop,omitempty"`
}

type message struct {
	Role             string            `json:"role"`
	ToolCallID       string            `json:"tool_call_id,omitzero"`
	Content          any               `json:"content"` // It is a string, or a list of parts if there are images.
	ReasoningContent *string           `json:"reasoning_content,omitzero"`
	Reasoning        string            `json:"reasoning,omitzero"`
	ToolCalls        []Call            `json:"tool_calls,omitempty"`
	Details          []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra            json.RawMessage   `json:"extra_content,omitempty"`
}

type part struct {
	Type      string   `json:"type"`
	Text      string   `json:"text,omitzero"`
	ImageURL  imageURL `json:"image_url,omitzero"`
	Thinking  []part   `json:"thinking,omitempty"`
	Signature string   `json:"signature,omitzero"`
}

type imageURL struct {
	URL string `json:"url"`
}

// Encode implements [transport.Codec].
func (c Codec) Encode(request *llm.Request) [][]byte {
	c.provider, c.model = request.Config.Provider, request.Config.Model
	// The messages between two replies are encoded together, since they may be merged.
	history := transport.EncodeHistory(c, request, func(i int) []byte {
		if m := request.Messages[i]; m.Role == llm.Assistant {
			return EncodeMessages(append(c.inputBefore(request, i), c.assistant(m))...)
		}
		return nil
	})
	history = slices.DeleteFunc(history, func(piece []byte) bool { return len(piece) == 0 })
	if input := c.inputBefore(request, len(request.Messages)); len(input) > 0 {
		history = append(history, EncodeMessages(input...))
	}
	return c.Bodies.Assemble(c.options(request), request, history)
}

func (c Codec) options(request *llm.Request) options {
	config := request.Config
	o := options{Model: config.Model, Stream: true, Effort: c.Effort, Temperature: config.Temperature, Stop: config.Stop}
	o.StreamOptions.IncludeUsage = !c.NoStreamOptions
	o.Thinking.Type = c.Thinking
	if c.MaxTokensField == "max_completion_tokens" {
		o.MaxCompletionTokens = config.MaxTokens
	} else {
		o.MaxTokens = config.MaxTokens
	}
	switch {
	case c.ThinkingSwitch == "thinking" && c.Effort == NoEffort:
		o.Thinking.Type, o.Effort = "disabled", ""
	case c.ThinkingSwitch == "enable_thinking" && c.Effort != "":
		o.EnableThinking, o.Effort = new(c.Effort != NoEffort), ""
	}
	if c.CacheControlFor != "" && strings.HasPrefix(config.Model, c.CacheControlFor) {
		o.CacheControl.Type = "ephemeral"
	}
	return o
}

// inputBefore converts the messages from the last reply before end up to end.
func (c Codec) inputBefore(request *llm.Request, end int) (messages []message) {
	start := end
	for start > 0 && request.Messages[start-1].Role != llm.Assistant {
		start--
	}
	for i := start; i < end; i++ {
		for _, m := range user(request, i) {
			messages = c.follow(messages, m)
		}
	}
	return messages
}

// follow adds a message in a way that the server's order of roles allows.
func (c Codec) follow(messages []message, next message) []message {
	if next.Role == "tool" {
		next.ToolCallID = c.callID(next.ToolCallID)
		return append(messages, next)
	}
	switch last := len(messages) - 1; {
	case last < 0:
	case messages[last].Role == "user": // Many chat templates refuse two in a row.
		messages[last].Content = merge(messages[last].Content, next.Content)
		return messages
	case messages[last].Role == "tool" && c.NoUserAfterTool:
		// Inside the result, the user's words would pass for a tool's.
		messages = append(messages, message{Role: "assistant", Content: "I have the results."})
	}
	return append(messages, next)
}

func merge(first, second any) any {
	firstText, firstIsText := first.(string)
	secondText, secondIsText := second.(string)
	if firstIsText && secondIsText {
		return firstText + "\n\n" + secondText
	}
	return append(partsOf(first), partsOf(second)...)
}

// partsOf returns a message's content as parts.
func partsOf(content any) []part {
	if text, ok := content.(string); ok && text != "" {
		return []part{{Type: "text", Text: text}}
	}
	parts, _ := content.([]part)
	return parts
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
			switch block.Type {
			case llm.ToolCall:
				unanswered++
			case llm.ToolResult:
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
