package chat

import (
	"cmp"
	"encoding/json"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
)

// event is the data of one server-sent event.
type event struct {
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage"`
	Error   any      `json:"error"`
}

type choice struct {
	Delta struct {
		ReasoningContent string      `json:"reasoning_content"`
		Reasoning        string      `json:"reasoning"` // Ollama and vLLM use this name.
		Content          string      `json:"content"`
		ToolCalls        []callDelta `json:"tool_calls"`
	} `json:"delta"`
	FinishReason string `json:"finish_reason"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type decoder struct {
	reply           *transport.Reply
	sharedIndexes   bool
	reasoning, text *transport.Block
	calls           map[int]*transport.Block // The key is the server's index.
	event           event                    // Its memory serves every event.
}

// Decode implements [transport.Codec].
func (c Codec) Decode(reply *transport.Reply) error {
	d := &decoder{reply: reply, sharedIndexes: c.SharedIndexes, calls: map[int]*transport.Block{}}
	return reply.Events(d.handle)
}

// maxUncheckedBytes is too few to nest deeply enough to overflow the stack.
const maxUncheckedBytes = 64 << 10

// parse reports whether data is an event. There is one for each token, so it uses a faster JSON
// library than the rest of the host. That one has no limit on nesting, which the standard one has.
func (e *event) parse(data []byte) bool {
	if len(data) > maxUncheckedBytes && !json.Valid(data) {
		return false
	}
	clear(e.Choices)
	*e = event{Choices: e.Choices[:0]}
	rest, err := fastjson.Parse(data, e, fastjson.DontMatchCaseInsensitiveStructFields)
	return err == nil && len(rest) == 0
}

func (d *decoder) handle(data []byte) (last bool, err error) {
	e := &d.event
	if !e.parse(data) {
		return false, llm.MalformedResponse.Errorf("the model sent an event that is not a JSON completion chunk: %s",
			data)
	}
	if e.Error != nil {
		return false, transport.StreamError(data)
	}
	if e.Usage != nil {
		d.reply.Usage = e.Usage.counts()
	}
	for i := range e.Choices {
		d.add(&e.Choices[i])
	}
	return false, nil
}

func (d *decoder) add(c *choice) {
	if reasoning := cmp.Or(c.Delta.ReasoningContent, c.Delta.Reasoning); reasoning != "" {
		d.reasoning = d.reply.Continue(d.reasoning, llm.Reasoning)
		d.reply.Grow(d.reasoning, reasoning)
	}
	if c.Delta.Content != "" {
		d.text = d.reply.Continue(d.text, llm.Text)
		d.reply.Grow(d.text, c.Delta.Content)
	}
	for _, call := range c.Delta.ToolCalls {
		d.reply.Grow(d.call(call), call.Function.Arguments)
	}
	d.reply.FinishReason = cmp.Or(c.FinishReason, d.reply.FinishReason)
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

type usage struct {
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

// counts has no negative count, which would give tokens back to a budget.
func (u *usage) counts() *llm.Usage {
	cached := max(*cmp.Or(u.PromptDetails.Cached, &u.CacheHit), 0)
	return &llm.Usage{
		InputTokens:     max(u.Prompt, cached) - cached,
		OutputTokens:    max(u.Completion, 0),
		CacheReadTokens: cached,
		ReasoningTokens: max(u.CompletionDetails.Reasoning, 0),
	}
}
