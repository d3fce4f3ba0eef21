package ollama

import (
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

type options struct {
	Model    string `json:"model"`
	Stream   bool   `json:"stream"`
	Truncate bool   `json:"truncate"` // False refuses a prompt that does not fit.
	Shift    bool   `json:"shift"`    // False ends a reply that fills the context.
	Think    any    `json:"think,omitzero"`
	Options  struct {
		ContextWindow int      `json:"num_ctx,omitzero"`
		MaxTokens     int      `json:"num_predict,omitzero"`
		Temperature   *float64 `json:"temperature,omitzero"`
		Stop          []string `json:"stop,omitempty"`
	} `json:"options"`
}

type message struct {
	Role       string      `json:"role"`
	ToolCallID string      `json:"tool_call_id,omitzero"`
	Content    string      `json:"content"`
	Images     [][]byte    `json:"images,omitempty"`
	ToolCalls  []chat.Call `json:"tool_calls,omitempty"`
	Thinking   string      `json:"thinking,omitzero"`
	ToolName   string      `json:"tool_name,omitzero"`
}

// Encode implements [transport.Codec].
func (c Codec) Encode(request *llm.Request) [][]byte {
	o := options{Model: request.Config.Model, Stream: true}
	o.Options.ContextWindow = c.ContextWindow
	o.Options.MaxTokens = request.Config.MaxTokens
	o.Options.Temperature = request.Config.Temperature
	o.Options.Stop = request.Config.Stop
	if c.Effort == chat.NoEffort {
		o.Think = false
	} else if c.Effort != "" {
		o.Think = c.Effort
	}
	history := transport.EncodeHistory(c, request, func(i int) []byte {
		if m := request.Messages[i]; m.Role == llm.Assistant {
			return chat.EncodeMessages(c.assistant(m))
		}
		return chat.EncodeMessages(user(request, i)...)
	})
	return c.Bodies.Assemble(o, request, history)
}

func (c Codec) assistant(m *llm.Message) message {
	asObject := func(written string) any { return json.RawMessage(chat.ObjectOrEmpty(written)) }
	encoded := message{Role: "assistant", Content: m.Text(), ToolCalls: chat.Calls(m, asObject)}
	if !c.OmitReasoning {
		encoded.Thinking = llm.Join(m.Content, llm.Reasoning)
	}
	return encoded
}

// user converts the request's ith message, with its results first.
func user(request *llm.Request, i int) (messages []message) {
	var own []llm.Block
	for _, block := range request.Messages[i].Content {
		if block.Type != llm.ToolResult {
			own = append(own, block)
			continue
		}
		result := message{Role: "tool", ToolCallID: block.ToolCallID, Content: chat.ResultText(block)}
		result.ToolName = toolName(request.Messages[:i], block.ToolCallID)
		result.addImages(request, block.Content)
		messages = append(messages, result)
	}
	said := message{Role: "user", Content: llm.Join(own, llm.Text)}
	said.addImages(request, own)
	if said.Content != "" || len(said.Images) > 0 || len(messages) == 0 {
		messages = append(messages, said)
	}
	return messages
}

func (m *message) addImages(request *llm.Request, blocks []llm.Block) {
	images, note := transport.LoadImages(request, blocks)
	m.Content += note
	for _, image := range images {
		m.Images = append(m.Images, image.Data)
	}
}

// toolName finds the tool that a result is from, which some models' templates show.
func toolName(earlier []*llm.Message, callID string) string {
	for _, m := range slices.Backward(earlier) {
		for _, block := range m.Content {
			if block.Type == llm.ToolCall && block.ID == callID {
				return block.Name
			}
		}
	}
	return ""
}
