package gemini

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is the data of one server-sent event.
type event struct {
	Candidates []struct {
		Content      content `json:"content"`
		FinishReason string  `json:"finishReason"`
	} `json:"candidates"`
	Feedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage usage `json:"usageMetadata"`
	Error any   `json:"error"`
}

type usage struct {
	Prompt   int `json:"promptTokenCount"`
	Cached   int `json:"cachedContentTokenCount"`
	Answer   int `json:"candidatesTokenCount"`
	Thoughts int `json:"thoughtsTokenCount"`
}

type decoder struct {
	reply  *transport.Reply
	called bool

	// The next part of the same kind adds to this block of text or reasoning.
	open   *transport.Block
	kind   llm.BlockType
	signed bool
}

// Decode implements [transport.Codec]. The stream has no end mark, so it is read until it closes.
func (Codec) Decode(reply *transport.Reply) error {
	d := &decoder{reply: reply}
	return turns.Events(reply, d.handle)
}

func (d *decoder) handle(e *event, data []byte) (last bool, err error) {
	if e.Error != nil {
		return true, transport.StreamError(data)
	}
	if e.Feedback.BlockReason != "" {
		return true, turns.Refused.Errorf("Gemini blocked the request: %s", e.Feedback.BlockReason)
	}
	if e.Usage != (usage{}) {
		d.reply.Usage = e.Usage.counts()
	}
	if len(e.Candidates) == 0 {
		return false, nil
	}
	candidate := e.Candidates[0]
	for _, p := range candidate.Content.Parts {
		if p.Call != nil {
			d.addCall(p)
		} else if p.Text != nil {
			d.addText(p)
		}
	}
	return false, d.stop(candidate.FinishReason)
}

func (d *decoder) addCall(p part) {
	b := d.reply.Open(llm.ToolCall)
	d.reply.Name(b, p.Call.ID, p.Call.Name)
	d.reply.Grow(b, cmp.Or(string(p.Call.Args), "{}"))
	d.sign(b, p.Signature)
	d.open, d.called = nil, true
}

// addText joins the pieces of a text. Its signature often comes last, in a piece that is empty.
func (d *decoder) addText(p part) {
	kind := llm.Text
	if p.Thought {
		kind = llm.Reasoning
	}
	if d.open == nil || d.kind != kind || d.signed && p.Signature != "" {
		if *p.Text == "" {
			return
		}
		d.open, d.kind, d.signed = d.reply.Open(kind), kind, false
	}
	if *p.Text != "" {
		d.reply.Grow(d.open, *p.Text)
	}
	d.sign(d.open, p.Signature)
}

func (d *decoder) sign(b *transport.Block, signature string) {
	if signature != "" {
		d.reply.SetOpaque(b, format, jsonx.Must(signature))
		d.signed = true
	}
}

func (d *decoder) stop(reason string) error {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP":
		d.reply.FinishReason = "stop"
		if d.called {
			d.reply.FinishReason = "tool_calls"
		}
	case "MAX_TOKENS":
		d.reply.FinishReason = "length"
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL":
		// The server keeps what the model wrote to itself. Another try mostly works.
		return llm.EmptyResponse.Errorf("the model wrote a reply that Gemini could not read: %s", reason)
	default:
		d.reply.FinishReason = reason
	}
	return nil
}

// counts has no negative count, which would give tokens back to a budget.
func (u usage) counts() *llm.Usage {
	cached, thoughts := max(u.Cached, 0), max(u.Thoughts, 0)
	return &llm.Usage{
		InputTokens:     max(u.Prompt-cached, 0),
		OutputTokens:    max(u.Answer, 0) + thoughts,
		CacheReadTokens: cached,
		ReasoningTokens: thoughts,
	}
}
