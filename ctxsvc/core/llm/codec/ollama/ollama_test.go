package ollama

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/chat"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

const ollamaReply = `{"message":{"role":"assistant","content":"","thinking":"hm"},"done":false}
{"message":{"role":"assistant","content":"he"},"done":false}

{"message":{"content":"llo","tool_calls":[{"id":"a","function":{"name":"x","arguments":{"p":1}}},{"function":{"name":"y","arguments":{}}}]},"done":false}
{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":30,"eval_count":9}`

type outcome struct {
	reply llm.Reply
	kind  string
	err   error
}

func decodeOllama(body io.Reader) *outcome {
	o := new(outcome)
	o.kind, o.err = transport.Decode(Codec{}, body, func(chunk llm.Chunk) bool {
		o.reply.Add(chunk)
		return true
	})
	return o
}

func TestOllamasLines(t *testing.T) {
	o := decodeOllama(strings.NewReader(ollamaReply))
	require.NoError(t, o.err)
	assert.Equal(t, llm.ToolCalls, o.kind)
	assert.Equal(t, &llm.Usage{InputTokens: 30, OutputTokens: 9}, o.reply.Usage)
	assert.Equal(t, []llm.Block{{Type: llm.Reasoning, Text: "hm"}, {Type: llm.Text, Text: "hello"},
		{Type: llm.ToolCall, ID: "a", Name: "x", Arguments: `{"p":1}`}, {Type: llm.ToolCall, Name: "y", Arguments: "{}"}}, o.reply.Blocks())

	for stream, code := range map[string]fault.Code{
		ollamaReply[:len(ollamaReply)-5]:                          llm.StreamClosed,
		ollamaReply[:strings.Index(ollamaReply, "\n")+1]:          llm.StreamClosed,
		`{"error":"the runner has stopped"}`:                      llm.Server,
		`{"error":"the input length exceeds the context length"}`: llm.ContextWindowExceeded,
		"data: {}": llm.MalformedResponse,
	} {
		assert.Equal(t, code, fault.CodeOf(decodeOllama(strings.NewReader(stream)).err), stream)
	}
	assert.Equal(t, llm.MaxTokens, decodeOllama(strings.NewReader(`{"done":true,"done_reason":"length"}`)).kind)
}

// FuzzOllama checks that how a stream is cut into reads does not change what it says.
func FuzzOllama(f *testing.F) {
	f.Add(ollamaReply)
	f.Fuzz(func(t *testing.T, stream string) {
		whole, bytewise := decodeOllama(strings.NewReader(stream)), decodeOllama(iotest.OneByteReader(strings.NewReader(stream)))
		require.Equal(t, fault.CodeOf(whole.err), fault.CodeOf(bytewise.err))
		require.Equal(t, whole.reply.Blocks(), bytewise.reply.Blocks())
	})
}

func TestImagesGoWithTheirMessage(t *testing.T) {
	image := llm.Block{Type: llm.Image, Image: &wire.Image{SHA256: "one"}}
	request := &llm.Request{
		Messages: []*llm.Message{llm.NewMessage(llm.User, llm.Source{}, image), llm.NewToolResult("a", "seen", false, image)},
		Images:   func(hash string) ([]byte, error) { return []byte(hash), nil },
	}
	assert.Contains(t, string(bytes.Join(Codec{Bodies: new(chat.Bodies)}.Encode(request), nil)),
		`[{"role":"user","content":"","images":["b25l"]},{"role":"tool","tool_call_id":"a","content":"seen","images":["b25l"]}]`)
}
