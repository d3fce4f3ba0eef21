package turns_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/anthropic"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/gemini"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/responses"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/runtime/fault"
)

// FuzzStreams checks that no stream crashes a codec, and that how it is cut into reads does not change what it means.
func FuzzStreams(f *testing.F) {
	events := func(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }
	f.Add(events(`{"type":"message_start","message":{"usage":{"input_tokens":3}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"n"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{}"}}`,
		`{"type":"content_block_stop","index":1}`, `{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`,
		`{"type":"message_stop"}`))
	f.Add(events(`{"type":"response.output_item.added","output_index":0,"item":{"type":"message"}}`,
		`{"type":"response.output_text.delta","output_index":0,"delta":"a"}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","call_id":"a","name":"n"}}`,
		`{"type":"response.completed","response":{"usage":{"input_tokens":3}}}`))
	f.Add(events(`{"candidates":[{"content":{"parts":[{"text":"a","thought":true},` +
		`{"functionCall":{"id":"a","name":"n","args":{}},"thoughtSignature":"s"}]},"finishReason":"STOP"}]}`))
	f.Fuzz(func(t *testing.T, stream string) {
		for _, codec := range []transport.Codec{anthropic.Codec{}, gemini.Codec{}, responses.Codec{}} {
			decode := func(body io.Reader) (texts []string, _ fault.Code) {
				var reply llm.Reply
				_, err := transport.Decode(codec, body, func(chunk llm.Chunk) bool { reply.Add(chunk); return true })
				for _, block := range reply.Blocks() {
					texts = append(texts, block.Text+block.Name+block.Arguments)
				}
				return texts, fault.CodeOf(err)
			}
			whole, wholeCode := decode(strings.NewReader(stream))
			bytewise, bytewiseCode := decode(iotest.OneByteReader(strings.NewReader(stream)))
			require.Equal(t, wholeCode, bytewiseCode)
			require.Equal(t, whole, bytewise)
		}
	})
}
