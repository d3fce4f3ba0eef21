package mcp

import (
	"encoding/json"
	"maps"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/internal/jsonx"
)

type object = map[string]any

// parameters is the server's schema. Model APIs demand a root with the type object and with
// properties, which some servers leave out.
func parameters(remote *sdk.Tool) json.RawMessage {
	root := object{}
	declared, _ := remote.InputSchema.(object)
	maps.Copy(root, declared)
	root["type"] = "object"
	if root["properties"] == nil {
		root["properties"] = object{}
	}
	return jsonx.Must(root)
}

// outputSchema describes a [value].
func outputSchema(remote *sdk.Tool) json.RawMessage {
	structured := object{}
	if declared, ok := remote.OutputSchema.(object); ok {
		// With an $id, the references inside the server's schema still start from its own root.
		structured["$id"] = "urn:dsh:structured-content"
		maps.Copy(structured, declared)
	}
	item := object{
		"type":       "object",
		"properties": object{"type": object{"type": "string"}, "text": object{"type": "string"}},
		"required":   []string{"type"},
	}
	return jsonx.Must(object{
		"type":       "object",
		"properties": object{"content": object{"type": "array", "items": item}, "structuredContent": structured},
		"required":   []string{"content"}, // Many a tool with an output schema answers in text at times.
	})
}
