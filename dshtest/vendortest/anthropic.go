package vendortest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Anthropic is the Messages API. A reply that has reasoning has a redacted block of it too.
func Anthropic() Vendor {
	return Vendor{
		Name: "anthropic", Model: "claude-opus-5-5", KeyEnv: "ANTHROPIC_API_KEY", BaseURLEnv: "ANTHROPIC_BASE_URL",
		Stream: streamMessage, check: checkMessages,
	}
}

func streamMessage(reply Reply, n int) string {
	var e events
	usage := object{"input_tokens": InputTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": 1}
	id := fmt.Sprint("msg_", n)
	message := object{"id": id, "type": "message", "role": "assistant", "content": []any{}, "usage": usage}
	e.add("message_start", object{"message": message})
	e.add("ping", object{})
	index := 0
	block := func(start object, kind, field, text string, last ...object) {
		e.add("content_block_start", object{"index": index, "content_block": start})
		for _, half := range halves(text) {
			if kind != "" {
				e.add("content_block_delta", object{"index": index, "delta": object{"type": kind, field: half}})
			}
		}
		for _, delta := range last {
			e.add("content_block_delta", object{"index": index, "delta": delta})
		}
		e.add("content_block_stop", object{"index": index})
		index++
	}
	if reply.Reasoning != "" {
		signature := object{"type": "signature_delta", "signature": Sign("anthropic", reply.Reasoning)}
		block(object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", reply.Reasoning, signature)
		block(object{"type": "redacted_thinking", "data": Sign("anthropic", "redacted")}, "", "", "")
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	reason := "end_turn"
	for i, call := range reply.Calls {
		id := fmt.Sprintf("toolu_%d_%d", n, i)
		start := object{"type": "tool_use", "id": id, "name": call.Tool, "input": object{}}
		if call.Args == "{}" {
			call.Args = "" // This is how a call without arguments comes.
		}
		block(start, "input_json_delta", "partial_json", call.Args)
		reason = "tool_use"
	}
	usage = object{"output_tokens": OutputTokens, "output_tokens_details": object{"thinking_tokens": ReasoningTokens}}
	e.add("message_delta", object{"delta": object{"stop_reason": reason}, "usage": usage})
	e.add("message_stop", object{})
	return e.String()
}

type messagesRequest struct {
	Model     string
	MaxTokens int `json:"max_tokens"`
	Thinking  struct {
		Type    string
		Budget  int    `json:"budget_tokens"`
		Binding object `json:"block_binding"`
	}
	Tools []struct {
		Schema object `json:"input_schema"`
	}
	Messages []struct {
		Role    string
		Content []messageBlock
	}
}

type messageBlock struct {
	Type, Text, ID, Name, Signature, Data string
	Thinking                              *string
	Input                                 object
	ToolUseID                             string `json:"tool_use_id"`
	Content                               []messageBlock
}

func checkMessages(r *http.Request, body []byte) error {
	var q messagesRequest
	if err := json.Unmarshal(body, &q); err != nil {
		return err
	}
	switch {
	case r.URL.Path != "/v1/messages" || r.Header.Get("X-Api-Key") != Key || r.Header.Get("Anthropic-Version") == "":
		return errors.New("wrong path, key or version")
	case q.MaxTokens < 1 || len(q.Messages)%2 == 0:
		return errors.New("max_tokens is required, and so is a last message from the user")
	case bytes.Count(body, []byte(`"cache_control"`)) > 4:
		return errors.New("more than four cache marks")
	case q.Thinking.Binding != nil && !strings.Contains(r.Header.Get("Anthropic-Beta"), "thinking-binding-controls"):
		return errors.New("block_binding needs its beta header")
	}
	for _, tool := range q.Tools {
		if err := checkSchema(tool.Schema); err != nil {
			return err
		}
	}
	if err := q.checkTurns(); err != nil {
		return err
	}
	return q.checkThinking()
}

func (q messagesRequest) checkTurns() error {
	var open []string
	used := map[string]bool{}
	for i, m := range q.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 {
			return fmt.Errorf("message %d is empty or out of turn", i)
		}
		if len(m.Content) < len(open) {
			return fmt.Errorf("the calls %v lack results", open)
		}
		for _, b := range m.Content {
			switch {
			case b.Type == "tool_result" && slices.Contains(open, b.ToolUseID):
				open = slices.DeleteFunc(open, func(id string) bool { return id == b.ToolUseID })
			case b.Type == "tool_result" || m.Role == "user" && len(open) > 0:
				return fmt.Errorf("message %d does not start with the results of the calls before it", i)
			case b.Type == "tool_use" && used[b.ID]:
				return fmt.Errorf("the id %s is not unique", b.ID)
			case b.Type == "tool_use":
				open, used[b.ID] = append(open, b.ID), true
			}
			if err := b.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

func isPlain(name string) bool { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString(name) }

func (b messageBlock) check() error {
	switch {
	case b.Type == "text" && strings.TrimSpace(b.Text) == "":
		return errors.New("a text block is blank")
	case b.Type == "thinking" && (b.Thinking == nil || b.Signature != Sign("anthropic", *b.Thinking)),
		b.Type == "redacted_thinking" && !isSignedBy("anthropic", b.Data):
		return errors.New("invalid signature in a thinking block")
	case b.Type == "tool_use" && (!isPlain(b.ID) || !isPlain(b.Name) || b.Input == nil):
		return fmt.Errorf("the call %q has a bad id, name or input", b.ID)
	case len(b.Content) > 0:
		return b.Content[0].check()
	}
	return nil
}

func (q messagesRequest) checkThinking() error {
	hasBudgets := strings.Contains(q.Model, "-4-5")
	if q.Thinking.Type == "" || q.Thinking.Type == "adaptive" && !hasBudgets {
		return nil
	}
	if q.Thinking.Type != "enabled" || !hasBudgets || q.Thinking.Budget < 1024 || q.Thinking.Budget >= q.MaxTokens {
		return fmt.Errorf("%s does not take this kind of thinking", q.Model)
	}
	start := len(q.Messages) - 1
	for q.Messages[start].Content[0].Type == "tool_result" {
		start -= 2
	}
	if start+1 < len(q.Messages) && q.Messages[start+1].Content[0].Type != "thinking" {
		return errors.New("a final assistant turn must start with a thinking block")
	}
	return nil
}
