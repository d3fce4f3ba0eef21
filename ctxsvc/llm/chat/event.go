package chat

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/llm"
)

type event struct {
	Choices []struct {
		Delta struct {
			ReasoningContent fragment    `json:"reasoning_content"`
			Reasoning        fragment    `json:"reasoning"` // Ollama's and vLLM's name for it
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
		return nil // the decoder has checked all but the UTF-8, which is now mended
	}
	return err
}

// template is an event with its one fragment cut out. Nearly every event differs
// from the last in that string alone, and then only the string needs decoding.
type template struct {
	block          *block // nil if there is no template
	before, after  []byte
	unquoteScratch []byte
}

func (t *template) learn(data []byte, f fragment, b *block) {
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
