package chat

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/memo"
)

// This file has what Ollama's own protocol shares with chat completions.

// Bodies puts request bodies together. It remembers the encodings of recent system
// prompts and tools, which many agents share. The zero value is ready.
type Bodies struct {
	systems memo.Recent[string, []byte]
	tools   memo.Recent[[]llm.Tool, []byte]
}

// Assemble returns the object options with the members messages and tools added. The
// history is made of what [EncodeMessages] returns.
func (b *Bodies) Assemble(options any, request *llm.Request, history [][]byte) [][]byte {
	head := jsonx.Must(options)
	pieces := [][]byte{append(head[:len(head)-1], `,"messages":[`...)}
	if request.System != "" {
		sameText := func(a, b string) bool { return a == b }
		pieces = append(pieces, b.systems.Get(request.System, sameText, encodeSystem))
	}
	pieces = append(pieces, history...)
	if len(pieces) > 1 {
		pieces[1] = pieces[1][1:] // The first message needs no comma before it.
	}
	if len(request.Tools) == 0 {
		return append(pieces, []byte("]}"))
	}
	sameTools := func(a, b []llm.Tool) bool { return slices.EqualFunc(a, b, llm.Tool.Equal) }
	return append(pieces, []byte(`],"tools":`), b.tools.Get(request.Tools, sameTools, encodeTools), []byte("}"))
}

// EncodeMessages returns one or more messages with a comma before each.
func EncodeMessages[M any](messages ...M) []byte {
	list := jsonx.Must(messages)
	list[0] = ','
	return list[:len(list)-1]
}

func encodeSystem(prompt string) []byte {
	return EncodeMessages(message{Role: "system", Content: prompt})
}

func encodeTools(tools []llm.Tool) []byte {
	type function struct {
		Type     string   `json:"type"`
		Function llm.Tool `json:"function"`
	}
	functions := make([]function, len(tools))
	for i, tool := range tools {
		functions[i] = function{"function", tool}
	}
	return jsonx.Must(functions)
}

// Call is a tool call in an assistant message.
type Call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments any    `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// Calls returns the tool calls of a message, with what arguments makes of the model's text.
func Calls(m *llm.Message, arguments func(written string) any) (calls []Call) {
	for _, block := range m.Content {
		if block.Type == llm.ToolCall {
			call := Call{ID: block.ID, Type: "function"}
			call.Function.Name = block.Name
			call.Function.Arguments = arguments(block.Arguments)
			calls = append(calls, call)
		}
	}
	return calls
}

// ObjectOrEmpty returns a call's arguments if they are a JSON object, and otherwise {}.
func ObjectOrEmpty(written string) string {
	object, err := jsonx.Decode[map[string]json.RawMessage]([]byte(written))
	if err != nil || object == nil {
		return "{}"
	}
	return written
}

// ResultText returns the text of a tool result. Some servers refuse an empty one.
func ResultText(result llm.Block) string {
	return cmp.Or(llm.Join(result.Content, llm.Text), "(no output)")
}
