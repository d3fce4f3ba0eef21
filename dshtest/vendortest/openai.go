package vendortest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// OpenAI is the Responses API, for an account that may store nothing.
func OpenAI() Vendor {
	return Vendor{
		Name: "openai", Model: "gpt-5.5", KeyEnv: "OPENAI_API_KEY", BaseURLEnv: "OPENAI_BASE_URL",
		Stream: streamResponse, check: checkResponses,
	}
}

func streamResponse(reply Reply, n int) string {
	var e events
	e.add("response.created", object{"response": object{"id": "resp", "status": "in_progress"}})
	var output []object
	item := func(start, end object, kind, text string) {
		index := len(output)
		start["id"] = fmt.Sprintf("item_%d_%d", n, index)
		e.add("response.output_item.added", object{"output_index": index, "item": start})
		for _, half := range halves(text) {
			e.add("response."+kind+".delta", object{"output_index": index, "item_id": start["id"], "delta": half,
				"content_index": 0, "summary_index": 0})
		}
		maps.Copy(start, end)
		e.add("response.output_item.done", object{"output_index": index, "item": start})
		output = append(output, start)
	}
	if reply.Reasoning != "" {
		summary := []object{{"type": "summary_text", "text": reply.Reasoning}}
		item(object{"type": "reasoning", "summary": []any{}, "encrypted_content": "unfinished"},
			object{"summary": summary, "encrypted_content": Sign("openai", reply.Reasoning)},
			"reasoning_summary_text", reply.Reasoning)
	}
	if reply.Text != "" {
		content := []object{{"type": "output_text", "text": reply.Text, "annotations": []any{}}}
		item(object{"type": "message", "role": "assistant", "content": []any{}},
			object{"content": content, "phase": "commentary"}, "output_text", reply.Text)
	}
	for i, call := range reply.Calls {
		id := fmt.Sprintf("call_%d_%d", n, i)
		item(object{"type": "function_call", "call_id": id, "name": call.Tool, "arguments": ""},
			object{"arguments": call.Args}, "function_call_arguments", call.Args)
	}
	usage := object{
		"input_tokens": InputTokens + CachedTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": ReasoningTokens},
		"total_tokens": InputTokens + CachedTokens + OutputTokens,
	}
	response := object{"id": "resp", "status": "completed", "output": output, "usage": usage, "error": nil}
	e.add("response.completed", object{"response": response})
	return e.String()
}

type responsesRequest struct {
	Model     string
	Store     *bool
	Include   []string
	Reasoning object
	MaxTokens *int `json:"max_output_tokens"`
	Tools     []struct {
		Parameters object
		Strict     *bool
	}
	Input []struct {
		Type, Role, ID, Name string
		CallID               string `json:"call_id"`
		Encrypted            string `json:"encrypted_content"`
		Summary              []any
	}
}

func checkResponses(r *http.Request, body []byte) error {
	var q responsesRequest
	if err := json.Unmarshal(body, &q); err != nil {
		return err
	}
	switch {
	case r.URL.Path != "/responses" || r.Header.Get("Authorization") != "Bearer "+Key:
		return fmt.Errorf("wrong key, or wrong path %s", r.URL)
	case q.Store == nil || *q.Store:
		return errors.New("store must be false")
	case q.MaxTokens != nil && *q.MaxTokens < 16:
		return errors.New("max_output_tokens is below 16")
	case strings.HasPrefix(q.Model, "gpt-4") && (q.Include != nil || q.Reasoning != nil):
		return errors.New("this model does not reason")
	}
	for _, tool := range q.Tools {
		if tool.Strict == nil || *tool.Strict {
			return errors.New("a strict schema cannot have optional properties")
		}
		if err := checkSchema(tool.Parameters); err != nil {
			return err
		}
	}
	return q.checkInput()
}

func (q responsesRequest) checkInput() error {
	open := map[string]bool{}
	for i, item := range q.Input {
		switch {
		case item.Type == "reasoning" && (!isSignedBy("openai", item.Encrypted) || item.Summary == nil):
			return fmt.Errorf("the reasoning in item %d cannot be read", i)
		case item.Type == "reasoning" && (i+1 == len(q.Input) || q.Input[i+1].Role == "user"):
			return fmt.Errorf("the reasoning in item %d lacks its following item", i)
		case item.Type != "reasoning" && item.ID != "":
			return fmt.Errorf("the item %s is not stored", item.ID)
		case item.Type == "function_call" && (len(item.CallID) > 64 || !isPlain(item.Name)):
			return fmt.Errorf("the call in item %d has a bad id or name", i)
		case item.Type == "function_call":
			open[item.CallID] = true
		case item.Type == "function_call_output" && !open[item.CallID]:
			return fmt.Errorf("no call has the id %s", item.CallID)
		case item.Type == "function_call_output":
			delete(open, item.CallID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %v lack outputs", open)
	}
	return nil
}
