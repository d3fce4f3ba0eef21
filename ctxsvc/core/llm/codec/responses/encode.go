package responses

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// These are limits of the API.
const (
	minOutputTokens = 16
	maxCacheKey     = 64
)

type options struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include,omitempty"`
	Reasoning struct {
		Effort  string `json:"effort,omitzero"`
		Summary string `json:"summary,omitzero"`
	} `json:"reasoning,omitzero"`
	MaxTokens    int      `json:"max_output_tokens,omitzero"`
	Temperature  *float64 `json:"temperature,omitzero"`
	CacheKey     string   `json:"prompt_cache_key,omitzero"`
	Instructions string   `json:"instructions,omitzero"`
	Tools        []tool   `json:"tools,omitempty"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict"` // Left out, it would make every optional argument required.
}

// item is an entry of the input. Content and Output are each a string or a list of parts.
type item struct {
	Type      string   `json:"type"`
	Role      llm.Role `json:"role,omitzero"`
	Content   any      `json:"content,omitzero"`
	Phase     string   `json:"phase,omitzero"`
	ID        string   `json:"id,omitzero"`
	Summary   *[]part  `json:"summary,omitzero"` // Reasoning must have it even if it is empty.
	Encrypted string   `json:"encrypted_content,omitzero"`
	CallID    string   `json:"call_id,omitzero"`
	Name      string   `json:"name,omitzero"`
	Arguments string   `json:"arguments,omitzero"`
	Output    any      `json:"output,omitzero"`
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type imagePart struct {
	Type   string `json:"type"`
	URL    string `json:"image_url"`
	Detail string `json:"detail"`
}

// Encode implements transport.Codec. The API has no stop sequences.
func (c Codec) Encode(request *llm.Request) [][]byte {
	o := options{Model: c.Model, Stream: true, Instructions: request.System}
	if len(request.SessionID) <= maxCacheKey {
		o.CacheKey = request.SessionID
	}
	if c.MaxTokens > 0 {
		o.MaxTokens = max(c.MaxTokens, minOutputTokens)
	}
	switch {
	case !c.reasons():
		o.Temperature = request.Config.Temperature
	case c.Effort == "off":
		o.Temperature, o.Reasoning.Effort = request.Config.Temperature, "none"
	default:
		o.Include, o.Reasoning.Effort = []string{"reasoning.encrypted_content"}, c.Effort
		if !c.withoutSummaries {
			o.Reasoning.Summary = "auto"
		}
	}
	for _, t := range request.Tools {
		o.Tools = append(o.Tools, tool{"function", t.Name, t.Description, parameters(t.Parameters), false})
	}
	conversation := turns.Of(request, turns.Replay{Format: format})
	return turns.Body(c, conversation, o, "input", 1, func(n int) []item {
		return encodeTurn(request, conversation.Turn(n))
	})
}

func encodeTurn(request *llm.Request, turn turns.Turn) []item {
	items := make([]item, len(turn.Blocks))
	for i, b := range turn.Blocks {
		k := turns.Opaque[kept](b)
		switch {
		case b.Type == llm.Reasoning:
			items[i] = item{Type: "reasoning", ID: k.ID, Summary: &k.Summary, Encrypted: k.Encrypted}
		case b.Type == llm.ToolCall:
			items[i] = item{Type: "function_call", CallID: b.ID, Name: b.Name, Arguments: b.Arguments}
		case b.Type == llm.ToolResult:
			items[i] = item{Type: "function_call_output", CallID: b.ToolCallID, Output: encodeOutput(request, b)}
		case turn.Role == llm.Assistant:
			items[i] = item{Type: "message", Role: llm.Assistant, Content: b.Text, Phase: k.Phase}
		default: // All the rest of a user's turn is one message.
			content := encodeParts(request, turn.Blocks[i:]...)
			return append(items[:i], item{Type: "message", Role: llm.User, Content: content})
		}
	}
	return items
}

func encodeOutput(request *llm.Request, result llm.Block) any {
	parts := encodeParts(request, result)
	if text, ok := parts[0].(part); ok && len(parts) == 1 {
		return text.Text
	}
	return parts
}

func encodeParts(request *llm.Request, blocks ...llm.Block) (parts []any) {
	for _, b := range blocks {
		text, images := turns.Content(request, b)
		if text != "" {
			parts = append(parts, part{"input_text", text})
		}
		for _, image := range images {
			url := "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
			parts = append(parts, imagePart{"input_image", url, "auto"})
		}
	}
	return parts
}

// parameters returns a tool's schema in a form that the API takes. It refuses an array without items.
func parameters(schema json.RawMessage) json.RawMessage {
	schema = turns.ObjectSchema(schema)
	if !bytes.Contains(schema, []byte(`"array"`)) {
		return schema
	}
	root, _ := jsonx.DecodeExact(schema) // ObjectSchema returns JSON.
	if !addItems(root) {
		return schema
	}
	return jsonx.Must(root)
}

func addItems(node any) (changed bool) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			changed = addItems(child) || changed
		}
	case map[string]any:
		for _, child := range node {
			changed = addItems(child) || changed
		}
		types, _ := node["type"].([]any)
		if (node["type"] == "array" || slices.Contains(types, any("array"))) && node["items"] == nil {
			node["items"], changed = map[string]any{}, true
		}
	}
	return changed
}
