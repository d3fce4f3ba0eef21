package chat

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const echoFormat = "chat-completions"

// asThinkingPart is reasoning that came as a part of the content, as Mistral's does.
const asThinkingPart Replay = "thinking"

// echo is the opaque data of a block: what a server sent with it, and wants back.
type echo struct {
	Field     Replay            `json:"field,omitzero"`     // Reasoning came here, not in reasoning_content.
	Signature string            `json:"signature,omitzero"` // It belongs to a thinking part.
	Details   []json.RawMessage `json:"reasoning_details,omitempty"`
	Extra     json.RawMessage   `json:"extra_content,omitempty"`
}

func (e echo) isEmpty() bool {
	return e.Field == "" && e.Signature == "" && len(e.Details) == 0 && len(e.Extra) == 0
}

func echoOf(block llm.Block) echo {
	if block.Opaque == nil || block.Opaque.Format != echoFormat {
		return echo{}
	}
	e, _ := jsonx.Decode[echo](block.Opaque.Data) // Damaged data is left out, as another provider's is.
	return e
}

func isNull(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// detail is an entry of OpenRouter's reasoning_details. Its text is streamed in fragments,
// but its signature holds only for the whole.
type detail struct {
	fields  map[string]json.RawMessage
	textKey string // It is empty for an entry that comes whole, such as an encrypted one.
	text    strings.Builder
}

type details []*detail

func (all *details) add(fields map[string]json.RawMessage) {
	var textKey string
	switch string(fields["type"]) {
	case `"reasoning.text"`:
		textKey = "text"
	case `"reasoning.summary"`:
		textKey = "summary"
	}
	text, _ := jsonx.Decode[string](fields[textKey]) // The fragment with the signature may have no text.
	if len(*all) == 0 || !(*all)[len(*all)-1].continuesWith(textKey, text, fields["index"]) {
		*all = append(*all, &detail{fields: map[string]json.RawMessage{}, textKey: textKey})
	}
	last := (*all)[len(*all)-1]
	last.text.WriteString(text)
	for key, value := range fields {
		if isBlank(last.fields[key]) {
			last.fields[key] = value
		}
	}
}

func isBlank(raw json.RawMessage) bool { return isNull(raw) || string(raw) == `""` }

func (d *detail) continuesWith(textKey, text string, index json.RawMessage) bool {
	isOpen := text == "" || isBlank(d.fields["signature"])
	return textKey != "" && textKey == d.textKey && isOpen && bytes.Equal(index, d.fields["index"])
}

func (all details) whole() (entries []json.RawMessage) {
	for _, d := range all {
		if d.text.Len() > 0 {
			d.fields[d.textKey] = jsonx.Must(d.text.String())
		}
		entries = append(entries, jsonx.Must(d.fields))
	}
	return entries
}
