package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// event is the data of one server-sent event.
type event struct {
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage"`
	Error   any      `json:"error"`
	Groq    *struct {
		Usage *usage `json:"usage"`
		Error string `json:"error"`
	} `json:"x_groq"`
	Message any `json:"message"` // Some servers send an error's fields with nothing around them.
}

type choice struct {
	Delta        increment       `json:"delta"`
	FinishReason string          `json:"finish_reason"`
	Usage        *usage          `json:"usage"` // Moonshot puts it here.
	Error        json.RawMessage `json:"error"`
}

type increment struct {
	ReasoningContent string                       `json:"reasoning_content"`
	Reasoning        string                       `json:"reasoning"` // Ollama and vLLM use this name.
	Content          any                          `json:"content"`   // It is a string or a list of parts.
	Refusal          string                       `json:"refusal"`
	ToolCalls        []callDelta                  `json:"tool_calls"`
	Details          []map[string]json.RawMessage `json:"reasoning_details"`
	Extra            json.RawMessage              `json:"extra_content"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra json.RawMessage `json:"extra_content"`
}

// arguments is a fragment of JSON in a string. Some servers send the object itself.
type arguments string

// UnmarshalJSON implements [json.Unmarshaler].
func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*a = arguments(data)
		return nil
	}
	return fastjson.Unmarshal(data, (*string)(a))
}

// maxDetailBytes bounds the events whose reasoning details are held until the reply ends.
const maxDetailBytes = 256 << 20

type decoder struct {
	codec           Codec
	reply           *transport.Reply
	reasoning, text *transport.Block
	calls           map[int]*transport.Block // The key is the server's index.
	callsByID       map[string]*transport.Block
	event           event // Its memory serves every event.
	envelope        envelope

	echo        echo // It goes with the reasoning.
	details     details
	detailBytes int
}

// Decode implements [transport.Codec].
func (c Codec) Decode(reply *transport.Reply) error {
	d := &decoder{codec: c, reply: reply, calls: map[int]*transport.Block{}, callsByID: map[string]*transport.Block{}}
	err := reply.Events(d.handle)
	// Not every server sends [DONE] after the finish reason.
	isWhole := errors.Is(err, llm.StreamClosed) && reply.FinishReason != ""
	if err != nil && !isWhole {
		return err
	}
	d.echo.Details = d.details.whole()
	if !d.echo.isEmpty() {
		reply.SetOpaque(reply.Continue(d.reasoning, llm.Reasoning), echoFormat, jsonx.Must(d.echo))
	}
	return nil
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
	if token, ok := d.envelope.open(data); ok {
		d.reply.Grow(d.envelope.block, string(token))
		return false, nil
	}
	e := &d.event
	if !e.parse(data) {
		return false, malformed(data)
	}
	if e.Error != nil || e.Message != nil && len(e.Choices) == 0 {
		return false, transport.StreamError(data)
	}
	if e.Groq != nil && e.Groq.Error != "" {
		return false, transport.StreamError(jsonx.Must(e.Groq))
	} else if e.Groq != nil {
		d.count(e.Groq.Usage)
	}
	for i := range e.Choices {
		c := &e.Choices[i]
		if !isContent(c.Delta.Content) {
			return false, malformed(data)
		}
		if !isNull(c.Error) {
			return false, transport.StreamError(c.Error)
		}
		if len(c.Delta.Details) > 0 {
			d.detailBytes += len(data)
		}
		d.add(&c.Delta)
		d.count(c.Usage)
		d.reply.FinishReason = cmp.Or(finishReason(c.FinishReason), d.reply.FinishReason)
	}
	d.count(e.Usage)
	if d.detailBytes > maxDetailBytes {
		return false, llm.MalformedResponse.Errorf("the model's reasoning is over the limit of %d MiB",
			maxDetailBytes>>20)
	}
	d.envelope.block = nil
	if block, token := d.soleToken(); token != "" {
		d.envelope.learn(data, block, token)
	}
	return false, nil
}

// soleToken returns what the last event added to a block, if repeating the rest of it would change nothing.
func (d *decoder) soleToken() (_ *transport.Block, token string) {
	if len(d.event.Choices) != 1 {
		return nil, ""
	}
	delta := &d.event.Choices[0].Delta
	text, isText := delta.Content.(string)
	thought, calls := delta.ReasoningContent+delta.Reasoning, delta.ToolCalls
	switch {
	case delta.Content != nil && !isText || delta.Refusal != "" || len(delta.Details) > 0:
	case thought == "" && len(calls) == 0:
		return d.text, text
	case text == "" && len(calls) == 0 && (delta.ReasoningContent == "" || delta.Reasoning == ""):
		return d.reasoning, thought
	case text == "" && thought == "" && len(calls) == 1 && calls[0].Function.Name == "":
		return d.calls[calls[0].Index], string(calls[0].Function.Arguments)
	}
	return nil, ""
}

func malformed(data []byte) error {
	return llm.MalformedResponse.Errorf("the model sent an event that is not a JSON completion chunk: %s", data)
}

func isContent(content any) bool {
	switch content.(type) {
	case nil, string, []any:
		return true
	}
	return false
}

func (d *decoder) count(u *usage) {
	if u != nil {
		d.reply.Usage = u.counts(d.codec.Habits)
	}
}

// finishReason translates the words that some servers have for the usual reasons.
func finishReason(word string) string {
	switch word {
	case "eos", "end_turn":
		return "stop"
	case "function_call":
		return "tool_calls"
	case "model_length", "model_context_window_exceeded":
		return "length"
	case "network_error":
		return "error"
	}
	return word
}

func (d *decoder) add(more *increment) {
	if more.ReasoningContent == "" && more.Reasoning != "" && d.codec.Replay == AsItCame {
		d.echo.Field = AsReasoning
	}
	d.think(cmp.Or(more.ReasoningContent, more.Reasoning))
	for _, fields := range more.Details {
		d.details.add(fields)
	}
	if !isNull(more.Extra) {
		d.echo.Extra = more.Extra
	}
	d.addContent(more.Content, d.say)
	d.say(more.Refusal)
	for _, call := range more.ToolCalls {
		b := d.call(call)
		d.reply.Grow(b, string(call.Function.Arguments))
		if !isNull(call.Extra) {
			d.reply.SetOpaque(b, echoFormat, jsonx.Must(echo{Extra: call.Extra}))
		}
	}
}

// addContent passes the text of a string or of parts to write. A thinking part is reasoning.
func (d *decoder) addContent(content any, write func(string)) {
	switch content := content.(type) {
	case string:
		write(content)
	case []any:
		for _, part := range content {
			d.addContent(part, write)
		}
	case map[string]any:
		if content["type"] != "thinking" {
			d.addContent(content["text"], write)
			return
		}
		signature, _ := content["signature"].(string)
		d.echo.Field, d.echo.Signature = asThinkingPart, cmp.Or(signature, d.echo.Signature)
		d.addContent(content["thinking"], d.think)
	}
}

func (d *decoder) think(more string) {
	if more != "" {
		d.reasoning = d.reply.Continue(d.reasoning, llm.Reasoning)
		d.reply.Grow(d.reasoning, more)
	}
}

func (d *decoder) say(more string) {
	if more != "" {
		d.text = d.reply.Continue(d.text, llm.Text)
		d.reply.Grow(d.text, more)
	}
}

// call returns the block of the tool call that a delta belongs to.
func (d *decoder) call(more callDelta) *transport.Block {
	b := d.calls[more.Index]
	if d.codec.SharedIndexes && b != nil {
		b = d.continued(b, more)
	}
	if b == nil {
		b = d.reply.Open(llm.ToolCall)
	}
	d.reply.Name(b, more.ID, more.Function.Name)
	d.calls[more.Index], d.callsByID[b.ID()] = b, b
	return b
}

// continued returns the call that a delta adds to when its index may say nothing, or nil if it
// starts one. The last delta with that index went to latest.
func (d *decoder) continued(latest *transport.Block, more callDelta) *transport.Block {
	isNamed := more.Function.Name != ""
	if more.ID != "" && latest.ID() != "" && more.ID != latest.ID() {
		if earlier := d.callsByID[more.ID]; earlier != nil || isNamed {
			return earlier
		}
	}
	// With no id to tell them apart, a name and a new object after whole arguments start a call.
	opensObject := strings.HasPrefix(string(more.Function.Arguments), "{")
	startsAnew := opensObject || more.ID == "" && latest.ID() == "" && more.Function.Arguments == ""
	if isNamed && startsAnew && json.Valid([]byte(latest.Content())) {
		return nil
	}
	return latest
}
