package chat

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is the data of one server-sent event of the chat-completions protocol.
type event struct {
	Choices []struct {
		Delta struct {
			ReasoningContent fragment    `json:"reasoning_content"`
			Reasoning        fragment    `json:"reasoning"` // Ollama and vLLM use this name.
			Content          fragment    `json:"content"`
			ToolCalls        []callDelta `json:"tool_calls"`
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *wireUsage      `json:"usage"`
	Error json.RawMessage `json:"error"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string   `json:"name"`
		Arguments fragment `json:"arguments"`
	} `json:"function"`
}

type decoder struct {
	reply           *transport.Reply
	sharedIndexes   bool
	reasoning, text *transport.Block
	calls           map[int]*transport.Block // The key is the server's index.
	template        template
}

// Decode implements [transport.Codec].
func (c Codec) Decode(reply *transport.Reply) error {
	return reply.Events(c.newDecoder(reply).handle)
}

func (c Codec) newDecoder(reply *transport.Reply) *decoder {
	return &decoder{reply: reply, sharedIndexes: c.SharedIndexes, calls: map[int]*transport.Block{}}
}

// handle takes in one event, by the shortcut of the template if it fits.
func (d *decoder) handle(data []byte) (last bool, err error) {
	if more := d.template.match(data); len(more) > 0 {
		d.reply.Grow(d.template.block, more)
		return false, nil
	}
	return false, d.decode(data)
}

func (d *decoder) decode(data []byte) error {
	var e event
	if err := jsonx.Unmarshal(data, &e); err != nil {
		return llm.MalformedResponse.Errorf("the model sent an event that is not a JSON completion chunk: %s", data)
	}
	if len(e.Error) > 0 && string(e.Error) != "null" {
		return transport.StreamError(data)
	}
	if e.Usage != nil {
		d.reply.Usage = e.Usage.usage()
	}
	d.template.block = nil
	deltas := 0
	add := func(b *transport.Block, f fragment) {
		d.reply.Grow(b, f.text)
		deltas++
		if deltas == 1 && len(f.text) > 0 { // Only an event with one fragment makes a template.
			d.template.learn(data, f, b)
		} else {
			d.template.block = nil
		}
	}
	for _, choice := range e.Choices {
		reasoning := choice.Delta.ReasoningContent
		if len(reasoning.text) == 0 {
			reasoning = choice.Delta.Reasoning
		}
		if len(reasoning.text) > 0 {
			d.reasoning = d.reply.Continue(d.reasoning, llm.Reasoning)
			add(d.reasoning, reasoning)
		}
		if len(choice.Delta.Content.text) > 0 {
			d.text = d.reply.Continue(d.text, llm.Text)
			add(d.text, choice.Delta.Content)
		}
		for _, call := range choice.Delta.ToolCalls {
			add(d.call(call), call.Function.Arguments)
		}
		d.reply.FinishReason = cmp.Or(choice.FinishReason, d.reply.FinishReason)
	}
	return nil
}

// call returns the block of the tool call that a delta belongs to.
func (d *decoder) call(delta callDelta) *transport.Block {
	b := d.calls[delta.Index]
	isNamed := delta.ID != "" && delta.Function.Name != ""
	if b == nil || d.sharedIndexes && isNamed && b.ID() != "" && b.ID() != delta.ID {
		b = d.reply.Open(llm.ToolCall)
		d.calls[delta.Index] = b
	}
	d.reply.Name(b, delta.ID, delta.Function.Name)
	return b
}

type wireUsage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	CacheHit      int `json:"prompt_cache_hit_tokens"`
	PromptDetails struct {
		Cached *int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// usage has no negative count, which would give tokens back to a budget.
func (u *wireUsage) usage() *llm.Usage {
	cached := max(*cmp.Or(u.PromptDetails.Cached, &u.CacheHit), 0)
	return &llm.Usage{
		InputTokens:     max(u.Prompt, cached) - cached,
		OutputTokens:    max(u.Completion, 0),
		CacheReadTokens: cached,
		ReasoningTokens: max(u.CompletionDetails.Reasoning, 0),
	}
}

// fragment is a piece of a block, and where its JSON string is in the event.
type fragment struct {
	text       []byte
	start, end int
}

// UnmarshalJSONFrom reads a string or null.
func (f *fragment) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil || value.Kind() == 'n' {
		return err
	}
	f.end = int(decoder.InputOffset())
	f.start = f.end - len(value)
	if f.text, err = jsontext.AppendUnquote(nil, value); value.Kind() == '"' {
		return nil // The decoder has checked all but the UTF-8, which is now mended.
	}
	return err
}

// template is an event with its one fragment cut out. Nearly every event differs
// from the last in that string alone, and then only the string needs decoding. That
// halves the CPU time of a run whose long reply comes at once, as through a buffering proxy.
type template struct {
	block          *transport.Block // It is nil if there is no template.
	before, after  []byte
	unquoteScratch []byte
}

func (t *template) learn(data []byte, f fragment, b *transport.Block) {
	t.block, t.before, t.after = b, append(t.before[:0], data[:f.start]...), append(t.after[:0], data[f.end:]...)
}

// match returns the fragment of an event that fits, or nothing.
func (t *template) match(data []byte) []byte {
	rest, starts := bytes.CutPrefix(data, t.before)
	quoted, ends := bytes.CutSuffix(rest, t.after)
	if t.block == nil || !starts || !ends {
		return nil
	}
	text, err := jsontext.AppendUnquote(t.unquoteScratch[:0], quoted)
	t.unquoteScratch = text
	if err != nil {
		return nil
	}
	return text
}
