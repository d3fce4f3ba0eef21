package ollama

import (
	"encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is one line of a reply.
type event struct {
	Message struct {
		Thinking  string `json:"thinking"`
		Content   string `json:"content"`
		ToolCalls []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string          `json:"name"`
				Arguments json.RawMessage `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	} `json:"message"`
	Done         bool   `json:"done"`
	DoneReason   string `json:"done_reason"`
	InputTokens  int    `json:"prompt_eval_count"`
	OutputTokens int    `json:"eval_count"`
	Error        any    `json:"error"`
}

type decoder struct {
	reply           *transport.Reply
	reasoning, text *transport.Block
	hasCalls        bool
}

// Decode implements [transport.Codec].
func (Codec) Decode(reply *transport.Reply) error {
	d := &decoder{reply: reply}
	return reply.Lines(d.handle)
}

func (d *decoder) handle(line []byte) (last bool, err error) {
	e, err := jsonx.Decode[event](line)
	if err != nil {
		return false, llm.MalformedResponse.Errorf("the model sent a line that is not one of Ollama's: %s", line)
	}
	if e.Error != nil {
		return false, transport.StreamError(line)
	}
	if thinking := e.Message.Thinking; thinking != "" {
		d.reasoning = d.reply.Continue(d.reasoning, llm.Reasoning)
		d.reply.Grow(d.reasoning, thinking)
	}
	if content := e.Message.Content; content != "" {
		d.text = d.reply.Continue(d.text, llm.Text)
		d.reply.Grow(d.text, content)
	}
	for _, call := range e.Message.ToolCalls { // Each call comes whole.
		block := d.reply.Open(llm.ToolCall)
		d.reply.Name(block, call.ID, call.Function.Name)
		d.reply.Grow(block, string(call.Function.Arguments))
		d.hasCalls = true
	}
	if e.Done {
		d.reply.Usage = &llm.Usage{InputTokens: max(e.InputTokens, 0), OutputTokens: max(e.OutputTokens, 0)}
		d.reply.FinishReason = e.DoneReason
		if e.DoneReason == "stop" && d.hasCalls {
			d.reply.FinishReason = "tool_calls"
		}
	}
	return e.Done, nil
}
