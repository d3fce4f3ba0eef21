package responses

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is the data of one server-sent event.
type event struct {
	Type         string     `json:"type"`
	Index        int        `json:"output_index"`
	SummaryIndex int        `json:"summary_index"`
	Delta        string     `json:"delta"`
	Item         outputItem `json:"item"`
	Response     response   `json:"response"`
}

type response struct {
	Output     []outputItem   `json:"output"`
	Usage      *usage         `json:"usage"`
	Error      map[string]any `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type outputItem struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Phase     string `json:"phase"`
	Summary   []part `json:"summary"`
	Encrypted string `json:"encrypted_content"`
	Content   []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	} `json:"content"`
}

type usage struct {
	Input        int `json:"input_tokens"`
	Output       int `json:"output_tokens"`
	InputDetails struct {
		Read    int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
}

type decoder struct {
	reply   *transport.Reply
	blocks  map[int]*openBlock // The key is the index in the output.
	called  bool
	refusal string
}

type openBlock struct {
	*transport.Block
	grown, done  bool
	summaryIndex int
}

// Decode implements [transport.Codec].
func (Codec) Decode(reply *transport.Reply) error {
	d := &decoder{reply: reply, blocks: map[int]*openBlock{}}
	return turns.Events(reply, d.handle)
}

func (d *decoder) handle(e *event, data []byte) (last bool, err error) {
	switch e.Type {
	case "response.output_item.added":
		d.open(e.Index, e.Item)
	case "response.output_text.delta", "response.function_call_arguments.delta",
		"response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.grow(e)
	case "response.output_item.done":
		d.complete(e.Index, e.Item)
	case "response.completed", "response.incomplete":
		return true, d.finish(e)
	case "response.failed":
		return true, streamError(jsonx.Must(e.Response.Error))
	case "error":
		return true, streamError(data)
	}
	return false, nil
}

// streamError tells an outage from what is wrong with the request, which a stream has no status for.
func streamError(data []byte) error {
	type coded struct {
		Code string `json:"code"`
	}
	e, _ := jsonx.Decode[struct { // Without a code, the server is at fault.
		coded
		Error coded `json:"error"`
	}](data)
	failure := llm.FailureOf(transport.StreamError(data))
	switch code := cmp.Or(e.Error.Code, e.Code); {
	case code == "rate_limit_exceeded":
		failure.Code = llm.RateLimit
	case failure.Code == llm.Server && regexp.MustCompile(`invalid|image|policy|mismatch`).MatchString(code):
		failure.Code = llm.InvalidRequest
	}
	return failure
}

// open returns the block of an item, or nil for a type of item that dsh did not ask for.
func (d *decoder) open(index int, item outputItem) *openBlock {
	if b := d.blocks[index]; b != nil {
		return b
	}
	b := new(openBlock)
	switch item.Type {
	case "message":
		b.Block = d.reply.Open(llm.Text)
	case "reasoning":
		b.Block = d.reply.Open(llm.Reasoning)
	case "function_call":
		b.Block, d.called = d.reply.Open(llm.ToolCall), true
		d.reply.Name(b.Block, item.CallID, item.Name)
	default:
		return nil
	}
	d.blocks[index] = b
	return b
}

func (d *decoder) grow(e *event) {
	b := d.blocks[e.Index]
	if b == nil || e.Delta == "" {
		return
	}
	if b.grown && e.SummaryIndex != b.summaryIndex {
		d.reply.Grow(b.Block, "\n\n")
	}
	b.grown, b.summaryIndex = true, e.SummaryIndex
	d.reply.Grow(b.Block, e.Delta)
}

// complete takes in a finished item. Only this has the whole of the encrypted reasoning.
func (d *decoder) complete(index int, item outputItem) {
	b := d.open(index, item)
	if b == nil || b.done {
		return
	}
	b.done = true
	if text := item.text(); !b.grown && text != "" {
		d.reply.Grow(b.Block, text)
	}
	for _, content := range item.Content {
		d.refusal = cmp.Or(d.refusal, content.Refusal)
	}
	if item.Encrypted != "" {
		reasoning := kept{ID: item.ID, Summary: item.Summary, Encrypted: item.Encrypted}
		d.reply.SetOpaque(b.Block, format, jsonx.Must(reasoning))
	} else if item.Phase != "" {
		d.reply.SetOpaque(b.Block, format, jsonx.Must(kept{Phase: item.Phase}))
	}
}

// text returns what the deltas of an item add up to.
func (item outputItem) text() string {
	var summary, content []string
	for _, p := range item.Summary {
		summary = append(summary, p.Text)
	}
	for _, p := range item.Content {
		content = append(content, p.Text)
	}
	return item.Arguments + strings.Join(summary, "\n\n") + strings.Join(content, "")
}

func (d *decoder) finish(e *event) error {
	for index, item := range e.Response.Output {
		d.complete(index, item)
	}
	if e.Response.Usage != nil {
		d.reply.Usage = e.Response.Usage.counts()
	}
	switch reason := e.Response.Incomplete.Reason; {
	case d.refusal != "":
		return turns.Refused.Errorf("the model refused: %s", d.refusal)
	case reason == "max_output_tokens":
		d.reply.FinishReason = "length"
	case e.Type == "response.incomplete":
		d.reply.FinishReason = cmp.Or(reason, "incomplete")
	case d.called:
		d.reply.FinishReason = "tool_calls"
	default:
		d.reply.FinishReason = "stop"
	}
	return nil
}

// counts has no negative count, which would give tokens back to a budget.
func (u *usage) counts() *llm.Usage {
	read, written := max(u.InputDetails.Read, 0), max(u.InputDetails.Written, 0)
	return &llm.Usage{
		InputTokens:      max(u.Input-read-written, 0),
		OutputTokens:     max(u.Output, 0),
		CacheReadTokens:  read,
		CacheWriteTokens: written,
		ReasoningTokens:  max(u.OutputDetails.Reasoning, 0),
	}
}
