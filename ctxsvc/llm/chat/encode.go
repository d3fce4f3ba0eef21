package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Dialect is how one server's version of the protocol differs, for one request.
type Dialect struct {
	Thinking string // sent as thinking.type, if set
	Effort   string // sent as reasoning_effort, if set
	Replay   Replay
}

// Replay is how earlier assistant messages are sent back.
type Replay string

// The ways to replay. The last three are for servers that parse the arguments of
// earlier calls and would refuse a whole conversation over one that is broken, so
// there such arguments are sent as {}.
const (
	Verbatim           Replay = "verbatim"
	VerbatimThinking   Replay = "verbatim-thinking" // reasoning_content beside all tool calls, even if empty
	AsReasoningContent Replay = "reasoning_content"
	AsReasoning        Replay = "reasoning"
	WithoutReasoning   Replay = "none"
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
}

type wireCall struct {
	ID       string       `json:"id"`
	Type     string       `json:"type"`
	Function wireFunction `json:"function"`
}

type wireFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type wireTool struct {
	Type     string   `json:"type"`
	Function llm.Tool `json:"function"`
}

// encoder turns requests into bodies, encoding only what it has not seen before.
type encoder struct {
	systems recent[string]
	tools   recent[[]llm.Tool]
}

// pieces returns the body in parts, most of which other requests share.
func (e *encoder) pieces(request *llm.Request, dialect Dialect) [][]byte {
	config := request.Config
	options := wireOptions{Model: config.Model, Stream: true, Effort: dialect.Effort, Temperature: config.Temperature, MaxTokens: config.MaxTokens, Stop: config.Stop}
	options.StreamOptions.IncludeUsage, options.Thinking.Type = true, dialect.Thinking
	head := jsonx.Must(options)

	pieces := make([][]byte, 1, len(request.Messages)+5)
	pieces[0] = append(head[:len(head)-1], `,"messages":[`...)
	if request.System != "" {
		pieces = append(pieces, e.systems.get(request.System, func(a, b string) bool { return a == b }, encodeSystem))
	}
	for _, m := range request.Messages {
		if m.Role == llm.Assistant {
			pieces = append(pieces, m.Encoded(string(dialect.Replay), dialect.Replay.encode))
		} else {
			pieces = append(pieces, m.Encoded("chat", encodeUser))
		}
	}
	if len(pieces) > 1 {
		pieces[1] = pieces[1][1:] // each message starts with a comma
	}
	if len(request.Tools) == 0 {
		return append(pieces, []byte("]}"))
	}
	sameTools := func(a, b []llm.Tool) bool { return slices.EqualFunc(a, b, llm.Tool.Equal) }
	return append(pieces, []byte(`],"tools":`), e.tools.get(request.Tools, sameTools, encodeTools), []byte("}"))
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

// encodeUser puts results first, since nothing may come between them and their calls.
func encodeUser(m *llm.Message) []byte {
	var messages []wireMessage
	for _, block := range m.Content {
		if block.Type == llm.ToolResult {
			content := cmp.Or(llm.Join(block.Content, llm.Text), "(no output)")
			messages = append(messages, wireMessage{Role: "tool", ToolCallID: block.ToolCallID, Content: content})
		}
	}
	if text := m.Text(); text != "" || len(messages) == 0 {
		messages = append(messages, wireMessage{Role: "user", Content: text})
	}
	return encodeMessages(messages...)
}

func (r Replay) encode(m *llm.Message) []byte {
	message := wireMessage{Role: "assistant", Content: m.Text()}
	for _, block := range m.Content {
		if block.Type != llm.ToolCall {
			continue
		}
		if r != Verbatim && r != VerbatimThinking && !isObject(block.Arguments) {
			block.Arguments = "{}"
		}
		message.ToolCalls = append(message.ToolCalls, wireCall{block.ID, "function", wireFunction{block.Name, block.Arguments}})
	}
	switch reasoning := llm.Join(m.Content, llm.Reasoning); {
	case r == WithoutReasoning:
	case r == AsReasoning:
		message.Reasoning = reasoning
	case reasoning != "" || r == VerbatimThinking && len(message.ToolCalls) > 0:
		message.ReasoningContent = &reasoning
	}
	return encodeMessages(message)
}

func isObject(arguments string) bool {
	object, err := jsonx.Decode[map[string]json.RawMessage]([]byte(arguments))
	return err == nil && object != nil
}

// recent remembers the encodings of the last few values. Agents share theirs, and
// comparing strings or bytes that share memory costs nothing.
type recent[T any] struct {
	mu      sync.Mutex
	entries []remembered[T] // the last used is first
}

type remembered[T any] struct {
	value   T
	encoded []byte
}

const recentEntries = 16

func (r *recent[T]) get(value T, equal func(a, b T) bool, encode func(T) []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry := remembered[T]{value: value}
	if i := slices.IndexFunc(r.entries, func(e remembered[T]) bool { return equal(e.value, value) }); i >= 0 {
		entry.encoded = r.entries[i].encoded
		r.entries = slices.Delete(r.entries, i, i+1)
	} else {
		entry.encoded = encode(value)
	}
	r.entries = slices.Insert(r.entries[:min(len(r.entries), recentEntries-1)], 0, entry)
	return entry.encoded
}
