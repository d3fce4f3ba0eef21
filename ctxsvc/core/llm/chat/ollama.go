package chat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Ollama has the chat-completions protocol too, but there a request can neither set
// the context length, which may be as low as 4096, nor stop the server from dropping
// the messages that do not fit, which it does without a word. In /api/chat it can.

type ollamaOptions struct {
	Model    string `json:"model"`
	Stream   bool   `json:"stream"`
	Truncate bool   `json:"truncate"` // false: refuse a prompt that does not fit
	Shift    bool   `json:"shift"`    // false: end a reply that fills the context
	Think    any    `json:"think,omitzero"`
	Options  struct {
		ContextWindow int      `json:"num_ctx,omitzero"`
		MaxTokens     int      `json:"num_predict,omitzero"`
		Temperature   *float64 `json:"temperature,omitzero"`
		Stop          []string `json:"stop,omitempty"`
	} `json:"options"`
}

func newOllamaOptions(config llm.Config, dialect Dialect) ollamaOptions {
	o := ollamaOptions{Model: config.Model, Stream: true}
	o.Options.ContextWindow, o.Options.MaxTokens = dialect.ContextWindow, config.MaxTokens
	o.Options.Temperature, o.Options.Stop = config.Temperature, config.Stop
	if dialect.Effort == NoEffort {
		o.Think = false
	} else if dialect.Effort != "" {
		o.Think = dialect.Effort
	}
	return o
}

// fallback returns what may work where d has been refused, and a warning of what
// that costs. The warning is empty if there is nothing else to try.
func (d Dialect) fallback(failure *llm.Failure) (_ Dialect, warning string) {
	if !d.Ollama || failure == nil {
		return d, ""
	}
	closed := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}
	noMemory := strings.Contains(failure.Message, "memory") || strings.Contains(failure.Message, "allocate")
	switch {
	case d.Guessed && (slices.Contains(closed, failure.Status) || failure.Code == llm.MalformedResponse):
		warning = "the server does not serve /api/chat, so it is sent chat completions, in which Ollama silently drops what does " +
			"not fit its context length: make that the provider's defaultContextWindow, and give the provider `protocol: openai`"
		d.Ollama = false
	case d.ContextWindow > 0 && failure.Status == http.StatusInternalServerError && noMemory:
		warning = fmt.Sprintf("Ollama has no memory for a context of %d tokens, so it runs with its own length: "+
			"set the provider's defaultContextWindow to what fits", d.ContextWindow)
		d.ContextWindow = 0
	}
	return d, warning
}

// toolName finds the tool that a result is from, which some models' templates show.
func toolName(earlier []*llm.Message, callID string) string {
	for _, m := range slices.Backward(earlier) {
		for _, block := range m.Content {
			if block.Type == llm.ToolCall && block.ID == callID {
				return block.Name
			}
		}
	}
	return ""
}

type ollamaEvent struct {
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

// readOllama reads a reply that has one JSON object on each line.
func (d *decoder) readOllama() error {
	lines := newLineScanner(d)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		e, err := jsonx.Decode[ollamaEvent](line)
		switch {
		case err != nil && d.ended && line[0] == '{':
			return cutShort(lines, "last line")
		case err != nil:
			return llm.MalformedResponse.Errorf("the model sent a line that is not one of Ollama's: %s", line)
		case e.Error != nil:
			return parseError(line).inStream()
		}
		d.addOllama(&e)
		if err := d.checkSize(); err != nil || e.Done {
			return err
		}
	}
	return cutShort(lines, "last line")
}

func (d *decoder) addOllama(e *ollamaEvent) {
	if thinking := e.Message.Thinking; thinking != "" {
		d.reasoning = d.open(d.reasoning, llm.Reasoning)
		d.grow(d.reasoning, []byte(thinking))
	}
	if content := e.Message.Content; content != "" {
		d.text = d.open(d.text, llm.Text)
		d.grow(d.text, []byte(content))
	}
	for _, call := range e.Message.ToolCalls { // each comes whole
		if len(d.blocks) <= maxBlocks {
			b := d.open(nil, llm.ToolCall)
			d.name(b, call.ID, call.Function.Name)
			d.grow(b, call.Function.Arguments)
		}
	}
	if e.Done {
		d.usage = &wireUsage{Prompt: e.InputTokens, Completion: e.OutputTokens}
		d.finishReason = e.DoneReason
		if e.DoneReason == "stop" && slices.ContainsFunc(d.blocks, func(b *block) bool { return b.kind == llm.ToolCall }) {
			d.finishReason = "tool_calls"
		}
	}
}
