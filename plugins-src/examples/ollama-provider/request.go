package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
)

type message struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	Thinking  string     `json:"thinking,omitzero"`
	Images    [][]byte   `json:"images,omitzero"`
	ToolCalls []toolCall `json:"tool_calls,omitzero"`
	ToolName  string     `json:"tool_name,omitzero"`
}

type toolCall struct {
	Function function `json:"function"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type object = map[string]any

func encode(ctx context.Context, request wire.ModelRequest) []byte {
	config := request.Config
	options := object{"temperature": config.Temperature, "stop": config.Stop}
	if config.MaxTokens > 0 {
		options["num_predict"] = config.MaxTokens
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": tool})
	}
	body := object{"model": config.Model, "messages": history(ctx, request), "tools": tools, "options": options}
	if config.ReasoningEffort != "" {
		body["think"] = config.ReasoningEffort
	}
	return sdk.JSON(body)
}

func history(ctx context.Context, request wire.ModelRequest) []message {
	messages := []message{{Role: "system", Content: request.System}}
	toolNames := map[string]string{} // by the id of the call
	for _, m := range request.Messages {
		next := message{Role: string(m.Role), Content: m.Text()}
		for _, block := range m.Content {
			switch block.Type {
			case wire.ReasoningBlock:
				next.Thinking += block.Text
			case wire.ToolCallBlock:
				toolNames[block.ID] = block.Name
				next.ToolCalls = append(next.ToolCalls, toolCall{function{block.Name, asObject(block.Arguments)}})
			case wire.ToolResultBlock:
				next.Role, next.ToolName = "tool", toolNames[block.ToolCallID]
				next.Content = wire.JoinText(block.Content, wire.TextBlock)
			}
		}
		for _, image := range wire.ImagesIn(m.Content) {
			if data, err := sdk.Call(ctx, wire.ReadImage, image.SHA256); err == nil {
				next.Images = append(next.Images, data)
			} else { // Failing would end the conversation, since every later request has the image too.
				next.Content += "\n[An image belongs here, but it can no longer be read.]"
			}
		}
		messages = append(messages, next)
	}
	return messages
}

// asObject keeps one malformed call from ending the conversation, since Ollama takes only objects.
func asObject(arguments string) json.RawMessage {
	if !strings.HasPrefix(strings.TrimSpace(arguments), "{") || !json.Valid([]byte(arguments)) {
		return json.RawMessage("{}")
	}
	return json.RawMessage(arguments)
}
