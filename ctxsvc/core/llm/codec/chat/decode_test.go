package chat

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/runtime/fault"
)

const done = "data: [DONE]\n\n"

func delta(json string) string {
	return `data: {"id":"x","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":` + json + `,"finish_reason":null}]}` + "\n\n"
}

func say(text string) string { return delta(`{"content":"` + text + `"}`) }

func finish(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}` + "\n\n"
}

type outcome struct {
	chunks []llm.Chunk
	reply  llm.Reply
	kind   string
	err    error
}

func decodeWith(codec transport.Codec, body io.Reader) *outcome {
	o := new(outcome)
	o.kind, o.err = transport.Decode(codec, body, func(chunk llm.Chunk) bool {
		o.chunks = append(o.chunks, chunk)
		o.reply.Add(chunk)
		return true
	})
	return o
}

func decodeAll(body io.Reader) *outcome { return decodeWith(Codec{}, body) }

func TestBlocksEndTogetherThenUsage(t *testing.T) {
	o := decodeAll(strings.NewReader(delta(`{"role":"assistant","content":null,"reasoning_content":""}`) +
		delta(`{"reasoning_content":"thin"}`) + delta(`{"reasoning_content":"k"}`) + say("he") + say("l") + say("lo") +
		delta(`{"tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":""}}]}`) +
		delta(`{"tool_calls":[{"index":1,"id":"b","function":{"name":"list"}}]}`) +
		delta(`{"tool_calls":[{"index":0,"id":"","function":{"name":null,"arguments":"{\"p\""}}]}`) +
		delta(`{"tool_calls":[{"index":0,"id":null,"function":{"name":"","arguments":":1}"}}]}`) + finish("tool_calls") +
		`data: {"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":9,"prompt_cache_hit_tokens":20,"completion_tokens_details":{"reasoning_tokens":4}}}` + "\n\n" + done))
	require.NoError(t, o.err)
	assert.Equal(t, llm.ToolCalls, o.kind)
	assert.Equal(t, []llm.Chunk{
		{Type: llm.BlockStart, BlockType: llm.Reasoning},
		{Type: llm.ReasoningDelta, Text: "think"},
		{Type: llm.BlockStart, Index: 1, BlockType: llm.Text},
		{Type: llm.TextDelta, Index: 1, Text: "hello"},
		{Type: llm.BlockStart, Index: 2, BlockType: llm.ToolCall},
		{Type: llm.ToolCallDelta, Index: 2, ID: "a", Name: "read"},
		{Type: llm.BlockStart, Index: 3, BlockType: llm.ToolCall},
		{Type: llm.ToolCallDelta, Index: 3, ID: "b", Name: "list"},
		{Type: llm.ToolCallDelta, Index: 2, ID: "a", Name: "read", ArgumentsDelta: `{"p":1}`},
		{Type: llm.BlockEnd, Block: &llm.Block{Type: llm.Reasoning, Text: "think"}},
		{Type: llm.BlockEnd, Index: 1, Block: &llm.Block{Type: llm.Text, Text: "hello"}},
		{Type: llm.BlockEnd, Index: 2, Block: &llm.Block{Type: llm.ToolCall, ID: "a", Name: "read", Arguments: `{"p":1}`}},
		{Type: llm.BlockEnd, Index: 3, Block: &llm.Block{Type: llm.ToolCall, ID: "b", Name: "list"}},
		{Type: llm.UsageReport, Usage: &llm.Usage{InputTokens: 10, OutputTokens: 9, CacheReadTokens: 20, ReasoningTokens: 4}},
	}, o.chunks)
}

func TestFramingDoesNotChangeTheText(t *testing.T) {
	clean := say("你") + say(`好\n`) + say(`\ud83c\udf0d`) + done
	for name, stream := range map[string]string{
		"clean":      clean,
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":         strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":        "\uFEFF" + clean,
		"comments":   strings.ReplaceAll(clean, "data: ", ": keep-alive\n\n:\n\n\ndata:\n\nevent: message\nid: 1\ndata:"),
		"many lines": strings.ReplaceAll(clean, `"choices"`, "\r\ndata: \"choices\""),
		"bare end":   strings.TrimSpace(clean),
	} {
		for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			o := decodeAll(body)
			require.NoError(t, o.err, name)
			assert.Equal(t, []llm.Block{{Type: llm.Text, Text: "你好\n🌍"}}, o.reply.Blocks(), name)
		}
	}
}

func TestBytesThatAreNotUTF8AreMended(t *testing.T) {
	o := decodeAll(strings.NewReader(say("a\xffb") + say(`\ud83c!`) + done))
	assert.Equal(t, []llm.Block{{Type: llm.Text, Text: "a\uFFFDb\uFFFD!"}}, o.reply.Blocks())
}

func TestUsageIsNeverNegative(t *testing.T) {
	o := decodeAll(strings.NewReader(say("a") + `data: {"usage":{"prompt_tokens":-1,"completion_tokens":-2,"prompt_cache_hit_tokens":-3}}` + "\n\n" + done))
	assert.Equal(t, &llm.Usage{}, o.reply.Usage)
}

func TestReasoningHasTwoNames(t *testing.T) {
	o := decodeAll(strings.NewReader(delta(`{"content":"","reasoning":"a"}`) + delta(`{"reasoning":"b","reasoning_content":"b"}`) + done))
	assert.Equal(t, []llm.Block{{Type: llm.Reasoning, Text: "ab"}}, o.reply.Blocks())
}

func TestCallsThatShareAnIndex(t *testing.T) {
	stream := delta(`{"tool_calls":[{"id":"a","function":{"name":"x","arguments":"{}"}}]}`) +
		delta(`{"tool_calls":[{"id":"b","function":{"name":"y","arguments":"{}"}}]}`) + done
	o := decodeWith(Codec{SharedIndexes: true}, strings.NewReader(stream))
	require.NoError(t, o.err)
	assert.Equal(t, []llm.Block{{Type: llm.ToolCall, ID: "a", Name: "x", Arguments: "{}"}, {Type: llm.ToolCall, ID: "b", Name: "y", Arguments: "{}"}}, o.reply.Blocks())
}

func TestFailedStreams(t *testing.T) {
	var manyCalls strings.Builder
	for i := range 4097 {
		fmt.Fprintf(&manyCalls, `{"index":%d},`, i)
	}
	for name, test := range map[string]struct {
		stream string
		code   fault.Code
	}{
		"no terminator":    {say("a"), llm.StreamClosed},
		"cut event":        {say("a") + `data: {"choi`, llm.StreamClosed},
		"not JSON":         {"data: nonsense\n\n" + done, llm.MalformedResponse},
		"too deep":         {`data: {"a":` + strings.Repeat("[", 15<<20) + "\n\n" + done, llm.MalformedResponse},
		"wrong type":       {delta(`{"content":5}`) + done, llm.MalformedResponse},
		"broken lookalike": {say("a") + say(`b"c`) + done, llm.MalformedResponse},
		"only a thought":   {say("<think>hm</think> ") + finish("stop") + done, llm.EmptyResponse},
		"nothing":          {say("") + finish("stop") + done, llm.EmptyResponse},
		"filtered":         {say("a") + finish("content_filter") + done, "CONTENT_FILTER"},
		"error event":      {say("a") + `data: {"error":{"message":"boom"}}` + "\n\n" + done, llm.Server},
		"error text":       {`data: {"error":"boom"}` + "\n\n" + done, llm.Server},
		"vLLM refusal":     {`data: {"error":{"message":"no","type":"BadRequestError","code":400}}` + "\n\n" + done, llm.InvalidRequest},
		"llama.cpp full":   {`error: {"code":500,"message":"Context size has been exceeded."}` + "\n\n", llm.ContextWindowExceeded},
		"too many calls":   {delta(`{"tool_calls":[`+manyCalls.String()+`{}]}`) + done, llm.MalformedResponse},
	} {
		o := decodeAll(strings.NewReader(test.stream))
		assert.Equal(t, test.code, fault.CodeOf(o.err), name)
	}
	assert.Equal(t, llm.MaxTokens, decodeAll(strings.NewReader(say("a")+finish("length")+done)).kind)
}

type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestEndlessStreamsAreRefused(t *testing.T) {
	long := strings.Repeat("a", 8<<10)
	for _, repeated := range []string{long, "data: " + long + "\n", say(long)} {
		err := decodeAll(&endless{text: repeated}).err
		assert.ErrorIs(t, err, llm.MalformedResponse)
		assert.ErrorContains(t, err, "over the limit")
	}
}

// FuzzStream checks that how a stream is cut into reads does not change what it means.
func FuzzStream(f *testing.F) {
	f.Add(say("a") + say("b") + say("") + say(`c","reasoning":"d`) + say("\xff") + finish("length") + done)
	f.Add(": hi\r\n\r\n" + delta(`{"reasoning":"a","content":"b"}`) + delta(`{"reasoning":"c","content":"b"}`))
	f.Add(strings.Repeat(delta(`{"tool_calls":[{"index":1,"id":"a","function":{"name":"n","arguments":"{"}}]}`), 2) + done)
	f.Fuzz(func(t *testing.T, stream string) {
		fast := decodeAll(strings.NewReader(stream))
		slow := decodeAll(iotest.OneByteReader(strings.NewReader(stream)))
		require.Equal(t, fault.CodeOf(slow.err), fault.CodeOf(fast.err))
		require.Equal(t, slow.kind, fast.kind)
		require.Equal(t, slow.reply.Blocks(), fast.reply.Blocks())
		require.Equal(t, slow.reply.Usage, fast.reply.Usage)
	})
}

func BenchmarkDecode50000Events(b *testing.B) {
	stream := strings.Repeat(say("one ")+say("other"), 25_000) + done
	b.SetBytes(int64(len(stream)))
	for b.Loop() {
		require.NoError(b, decodeAll(strings.NewReader(stream)).err)
	}
}
