package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is the data of one server-sent event.
type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Block   piece  `json:"content_block"`
	Delta   piece  `json:"delta"`
	Usage   usage  `json:"usage"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Error struct {
		Type string `json:"type"`
	} `json:"error"`
}

// piece is the start of a block, or a change to a block or to the message.
type piece struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Thinking    string          `json:"thinking"`
	Signature   string          `json:"signature"`
	Data        string          `json:"data"`
	ID          string          `json:"id"`
	Name        string          `json:"name"`
	Input       json.RawMessage `json:"input"`
	PartialJSON string          `json:"partial_json"`
	StopReason  string          `json:"stop_reason"`
	StopDetails struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type decoder struct {
	reply  *transport.Reply
	blocks map[int]*openBlock // The key is the server's index.
}

type openBlock struct {
	*transport.Block
	input string // These are the arguments of a call, unless deltas bring others.
}

// Decode implements transport.Codec.
func (Codec) Decode(reply *transport.Reply) error {
	return turns.Events(reply, decoder{reply, map[int]*openBlock{}}.handle)
}

// handle skips the types of event and block that it does not know, as the API asks.
func (d decoder) handle(e *event, data []byte) (last bool, err error) {
	b := d.blocks[e.Index]
	switch {
	case e.Type == "error":
		return false, streamError(e.Error.Type, data)
	case e.Type == "message_start":
		d.count(e.Message.Usage)
	case e.Type == "content_block_start":
		d.start(e.Index, e.Block)
	case e.Type == "content_block_delta" && b != nil:
		d.grow(b, e.Delta)
	case e.Type == "content_block_stop" && b != nil:
		d.grow(b, piece{PartialJSON: b.input})
	case e.Type == "message_delta":
		d.count(e.Usage)
		return false, d.stop(e.Delta)
	}
	return e.Type == "message_stop", nil
}

// streamError goes by the type of an error, since one in a stream has no status.
func streamError(kind string, data []byte) error {
	failure := llm.FailureOf(transport.StreamError(data))
	switch kind {
	case "rate_limit_error":
		failure.Code = llm.RateLimit
	case "billing_error":
		failure.Code = llm.Quota
	case "authentication_error", "permission_error":
		failure.Code = llm.Auth
	}
	return failure
}

func (d decoder) start(index int, p piece) {
	b := new(openBlock)
	switch p.Type {
	case "text":
		b.Block = d.reply.Open(llm.Text)
	case "thinking", "redacted_thinking":
		b.Block = d.reply.Open(llm.Reasoning)
	case "tool_use":
		b.Block, b.input = d.reply.Open(llm.ToolCall), cmp.Or(string(p.Input), "{}")
		d.reply.Name(b.Block, p.ID, p.Name)
	default:
		return
	}
	d.blocks[index] = b
	d.grow(b, p)
}

func (d decoder) grow(b *openBlock, p piece) {
	if p.PartialJSON != "" {
		b.input = ""
	}
	if more := p.Text + p.Thinking + p.PartialJSON; more != "" {
		d.reply.Grow(b.Block, more)
	}
	if p.Signature != "" || p.Data != "" {
		d.reply.SetOpaque(b.Block, format, jsonx.Must(seal{p.Signature, p.Data}))
	}
}

// count takes in running totals, of which an event may leave out any.
func (d decoder) count(u usage) {
	total := cmp.Or(d.reply.Usage, new(llm.Usage))
	total.InputTokens = max(cmp.Or(u.Input, total.InputTokens), 0)
	total.OutputTokens = max(cmp.Or(u.Output, total.OutputTokens), 0)
	total.CacheReadTokens = max(cmp.Or(u.CacheRead, total.CacheReadTokens), 0)
	total.CacheWriteTokens = max(cmp.Or(u.CacheWrite, total.CacheWriteTokens), 0)
	total.ReasoningTokens = max(cmp.Or(u.Details.Thinking, total.ReasoningTokens), 0)
	if *total != (llm.Usage{}) {
		d.reply.Usage = total
	}
}

func (d decoder) stop(p piece) error {
	switch p.StopReason {
	case "":
	case "end_turn", "stop_sequence":
		d.reply.FinishReason = "stop"
	case "tool_use":
		d.reply.FinishReason = "tool_calls"
	case "max_tokens":
		d.reply.FinishReason = "length"
	case "model_context_window_exceeded":
		return llm.ContextWindowExceeded.Errorf("the context window filled up in mid-reply")
	case "refusal":
		return turns.Refused.Errorf("the model refused: %s", cmp.Or(p.StopDetails.Explanation, "it gave no reason"))
	default:
		d.reply.FinishReason = p.StopReason
	}
	return nil
}
