package chat

import (
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

func TestACacheNeverChangesTheBody(t *testing.T) {
	bodies := new(Bodies)
	body := func(messages []*llm.Message, codec Codec, cache *llm.Cache) string {
		return string(bytes.Join(codec.Encode(&llm.Request{Messages: messages, Cache: cache}), nil))
	}
	var all []*llm.Message
	for i := range 12 {
		all = append(all, llm.NewMessage(llm.Assistant, llm.Source{}, llm.Block{Type: llm.Reasoning, Text: strings.Repeat("r", 1000*i)}))
	}
	cache := new(llm.Cache)
	for _, codec := range []Codec{{Bodies: bodies, Replay: Verbatim}, {Bodies: bodies, Replay: WithoutReasoning}} {
		for _, messages := range [][]*llm.Message{all[:3], all[:4], all, all[:5], all[1:8], nil, all[:3]} {
			assert.Equal(t, body(messages, codec, nil), body(messages, codec, cache))
		}
	}
}

func BenchmarkBodyOf1000Messages(b *testing.B) {
	request := new(llm.Request)
	request.System, request.Tools = strings.Repeat("s", 20_000), []llm.Tool{{Name: "t", Parameters: []byte("{}")}}
	for range 1000 {
		request.Messages = append(request.Messages, llm.NewText(llm.Source{}, strings.Repeat("m", 4000)))
	}
	bodies := new(Bodies)
	request.Cache = new(llm.Cache)
	Codec{Bodies: bodies, Replay: Verbatim}.Encode(request)
	for b.Loop() {
		Codec{Bodies: bodies, Replay: Verbatim}.Encode(request)
	}
}

func TestImagesOfResultsFollowTheLastResult(t *testing.T) {
	image := func(hash string) llm.Block {
		return llm.Block{Type: llm.Image, Image: &wire.Image{SHA256: hash, MediaType: "image/png"}}
	}
	call := func(id string) llm.Block { return llm.Block{Type: llm.ToolCall, ID: id, Name: "look", Arguments: "{}"} }
	request := &llm.Request{Messages: []*llm.Message{
		llm.NewMessage(llm.User, llm.Source{}, image("one"), llm.Block{Type: llm.Text, Text: "compare"}, image("lost")),
		llm.NewMessage(llm.Assistant, llm.Source{}, call("a"), call("b")),
		llm.NewToolResult("a", "first", false, image("two")),
		llm.NewToolResult("b", "second", false),
	}}
	request.Images = func(hash string) ([]byte, error) {
		if hash == "lost" {
			return nil, fs.ErrNotExist
		}
		return []byte(hash), nil
	}
	assert.JSONEq(t, `{"model":"","stream":true,"stream_options":{"include_usage":true},"messages":[
		{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,b25l"}},{"type":"text","text":"compare"},
			{"type":"text","text":"\n[An image belongs here, but it can no longer be read.]"}]},
		{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"look","arguments":"{}"}},
			{"id":"b","type":"function","function":{"name":"look","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"first"},{"role":"tool","tool_call_id":"b","content":"second"},
		{"role":"user","content":[{"type":"text","text":"An image from the result of tool call a:"},
			{"type":"image_url","image_url":{"url":"data:image/png;base64,dHdv"}}]}]}`,
		string(bytes.Join(Codec{Bodies: new(Bodies)}.Encode(request), nil)))
}
