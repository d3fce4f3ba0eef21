package chat

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/memo"
)

type wireOptions struct {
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

type wireMessage struct {
	Role             string     `json:"role"`
	ToolCallID       string     `json:"tool_call_id,omitzero"`
	Content          string     `json:"content"`
	ReasoningContent *string    `json:"reasoning_content,omitzero"`
	Reasoning        string     `json:"reasoning,omitzero"`
	ToolCalls        []wireCall `json:"tool_calls,omitempty"`

	// Only Ollama's own API has these.
	Thinking string `json:"thinking,omitzero"`
	ToolName string `json:"tool_name,omitzero"`
}

type wireCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function wireFunction `json:"function"`
}

type wireFunction struct {
	Name      string `json:"name"`
	Arguments any    `json:"arguments"` // a string of JSON, or for Ollama the object itself
}

type wireTool struct {
	Type     string   `json:"type"`
	Function llm.Tool `json:"function"`
}

// encoder turns requests into bodies, encoding only what it has not seen before.
// Agents share their prompts and tools, and each has a history of its own.
type encoder struct {
	systems memo.Recent[string, []byte]
	tools   memo.Recent[[]llm.Tool, []byte]
}

// pieces returns the body in parts, most of which other requests share.
func (e *encoder) pieces(request *llm.Request, dialect Dialect) [][]byte {
	options := dialect.options(request.Config)
	pieces := [][]byte{append(options[:len(options)-1], `,"messages":[`...)}
	if request.System != "" {
		pieces = append(pieces, e.systems.Get(request.System, func(a, b string) bool { return a == b }, encodeSystem))
	}
	pieces = append(pieces, encodeHistory(request, dialect)...)
	if len(pieces) > 1 {
		pieces[1] = pieces[1][1:] // each message starts with a comma
	}
	if len(request.Tools) == 0 {
		return append(pieces, []byte("]}"))
	}
	sameTools := func(a, b []llm.Tool) bool { return slices.EqualFunc(a, b, llm.Tool.Equal) }
	return append(pieces, []byte(`],"tools":`), e.tools.Get(request.Tools, sameTools, encodeTools), []byte("}"))
}

// history is the encoding of a conversation's last request, which the next one extends.
type history struct {
	dialect  Dialect
	messages []*llm.Message
	pieces   [][]byte // only ever appended to, since a request may still be reading them
}

func encodeHistory(request *llm.Request, dialect Dialect) [][]byte {
	cache := cmp.Or(request.Cache, new(llm.Cache))
	cache.Lock()
	defer cache.Unlock()
	messages := request.Messages
	h, ok := cache.Value.(*history)
	if !ok || h.dialect != dialect || len(h.messages) > len(messages) || !slices.Equal(h.messages, messages[:len(h.messages)]) {
		h = &history{dialect: dialect}
		cache.Value = h
	}
	for i := len(h.messages); i < len(messages); i++ {
		encoded := dialect.encode(messages[i], messages[:i])
		if last := len(h.pieces) - 1; last >= 0 && len(h.pieces[last])+len(encoded) <= maxPieceBytes {
			h.pieces[last] = append(h.pieces[last], encoded...)
		} else {
			h.pieces = append(h.pieces, encoded)
		}
	}
	h.messages = messages
	return slices.Clone(h.pieces)
}

// maxPieceBytes bounds what is copied when a history grows.
const maxPieceBytes = 32 << 10

func (d Dialect) options(config llm.Config) []byte {
	if d.Ollama {
		return jsonx.Must(newOllamaOptions(config, d))
	}
	options := wireOptions{Model: config.Model, Stream: true, Effort: d.Effort, Temperature: config.Temperature, MaxTokens: config.MaxTokens, Stop: config.Stop}
	options.StreamOptions.IncludeUsage = true
	options.Thinking.Type = d.Thinking
	return jsonx.Must(options)
}

// encodeMessages returns the messages with a comma before each.
func encodeMessages(messages ...wireMessage) []byte {
	list := jsonx.Must(messages)
	list[0] = ','
	return list[:len(list)-1]
}

func encodeSystem(prompt string) []byte {
	return encodeMessages(wireMessage{Role: "system", Content: prompt})
}

func encodeTools(tools []llm.Tool) []byte {
	wire := make([]wireTool, len(tools))
	for i, tool := range tools {
		wire[i] = wireTool{"function", tool}
	}
	return jsonx.Must(wire)
}

func (d Dialect) encode(m *llm.Message, earlier []*llm.Message) []byte {
	if m.Role == llm.Assistant {
		return encodeMessages(d.assistant(m))
	}
	// Results come first, since nothing may come between them and their calls.
	var messages []wireMessage
	for _, block := range m.Content {
		if block.Type != llm.ToolResult {
			continue
		}
		result := wireMessage{Role: "tool", ToolCallID: block.ToolCallID, Content: cmp.Or(llm.Join(block.Content, llm.Text), "(no output)")}
		if d.Ollama {
			result.ToolName = toolName(earlier, block.ToolCallID)
		}
		messages = append(messages, result)
	}
	if text := m.Text(); text != "" || len(messages) == 0 {
		messages = append(messages, wireMessage{Role: "user", Content: text})
	}
	return encodeMessages(messages...)
}

func (d Dialect) assistant(m *llm.Message) wireMessage {
	message := wireMessage{Role: "assistant", Content: m.Text()}
	for _, block := range m.Content {
		if block.Type == llm.ToolCall {
			message.ToolCalls = append(message.ToolCalls, wireCall{block.ID, "function", wireFunction{block.Name, d.arguments(block.Arguments)}})
		}
	}
	switch reasoning := llm.Join(m.Content, llm.Reasoning); {
	case d.Replay == WithoutReasoning:
	case d.Ollama:
		message.Thinking = reasoning
	case d.Replay == AsReasoning:
		message.Reasoning = reasoning
	case reasoning != "" || d.Replay == VerbatimThinking && len(message.ToolCalls) > 0:
		message.ReasoningContent = &reasoning
	}
	return message
}

func (d Dialect) arguments(written string) any {
	if d.Replay == Verbatim || d.Replay == VerbatimThinking {
		return written
	}
	if object, err := jsonx.Decode[map[string]json.RawMessage]([]byte(written)); err != nil || object == nil {
		written = "{}"
	}
	if d.Ollama {
		return json.RawMessage(written)
	}
	return written
}
