package vendortest

import (
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

// Awkward returns a request in the middle of a tool loop that a lenient server began. It has images,
// blank messages, unsigned reasoning, broken calls and ids, and schemas that are not plain objects.
func Awkward() *llm.Request {
	text := func(text string) llm.Block { return llm.Block{Type: llm.Text, Text: text} }
	call := func(id, name, arguments string) llm.Block {
		return llm.Block{Type: llm.ToolCall, ID: id, Name: name, Arguments: arguments}
	}
	user := func(blocks ...llm.Block) *llm.Message { return llm.NewMessage(llm.User, llm.Source{}, blocks...) }
	reply := func(blocks ...llm.Block) *llm.Message { return llm.NewMessage(llm.Assistant, llm.Source{}, blocks...) }
	image := llm.Block{Type: llm.Image, Image: &wire.Image{MediaType: "image/png"}}
	thought := llm.Block{Type: llm.Reasoning, Text: "unsigned"}
	long := strings.Repeat("x", 80)
	return &llm.Request{
		System:    "Be brief.",
		SessionID: "session",
		Images:    func(string) ([]byte, error) { return []byte("pixels"), nil },
		Tools: []llm.Tool{
			{Name: "bare", Parameters: json.RawMessage(`{}`)},
			{Name: "list", Parameters: json.RawMessage(`{"type":"object","properties":{"all":{"type":"array"}}}`)},
			{Name: "either", Description: "One of two.", Parameters: json.RawMessage(
				`{"oneOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"number"}}}]}`)},
		},
		Messages: []*llm.Message{
			user(text(" ")),
			reply(text("Yes?")),
			user(text("Look."), image),
			reply(thought),
			user(text("Go on.")),
			reply(thought, text("\n\n"), call("call_0", "bare", "{cut"), call("functions.list:1", "no such.tool", "")),
			llm.NewToolResult("call_0", "", false),
			llm.NewToolResult("functions.list:1", "unknown tool", true),
			user(text("A reminder.")),
			reply(call("call_0", "list", `{"all":[1]}`), call(long, "bare", "{}")),
			llm.NewToolResult("call_0", "a picture", false, image),
			llm.NewToolResult(long, "\n", false),
		},
	}
}
