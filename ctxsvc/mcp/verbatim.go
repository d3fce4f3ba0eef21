package mcp

import (
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// verbatimKey is where, in a result's _meta, the result is kept as the server wrote it.
const verbatimKey = "dsh/verbatim"

// keepVerbatim rewrites a message so that its result gets through the SDK as a string. The SDK rounds
// long numbers, refuses a whole result for one block that it cannot read, and has no hook for decoding.
func keepVerbatim(data []byte) []byte {
	message, err := jsonx.Decode[map[string]json.RawMessage](data)
	if err != nil {
		return data
	}
	result, _ := jsonx.Decode[map[string]json.RawMessage](message["result"]) // Only an answer has one.
	members := len(result)
	delete(result, "content")
	delete(result, "structuredContent")
	delete(result, "contents")
	if len(result) == members && !jsonx.HasLongNumber(result["tools"]) {
		return data
	}
	result["_meta"] = jsonx.Must(object{verbatimKey: string(message["result"])})
	message["result"] = jsonx.Must(result)
	return jsonx.Must(message)
}

// decodeVerbatim decodes a result from what the server wrote, or else from what the SDK made of that.
func decodeVerbatim[T any](result sdk.Result) (T, error) {
	if written, ok := result.GetMeta()[verbatimKey].(string); ok {
		return jsonx.Decode[T]([]byte(written))
	}
	return jsonx.Decode[T](jsonx.Must(result))
}

// exactTools returns a page's tools with all the digits of the numbers in their schemas.
func exactTools(page *sdk.ListToolsResult) []*sdk.Tool {
	if page.Meta[verbatimKey] == nil {
		return page.Tools
	}
	type schemas struct {
		Name   string          `json:"name"`
		Input  json.RawMessage `json:"inputSchema"`
		Output json.RawMessage `json:"outputSchema"`
	}
	written, _ := decodeVerbatim[struct { // The SDK has read the same list.
		Tools []schemas `json:"tools"`
	}](page)
	byName := map[string]schemas{}
	for _, tool := range written.Tools {
		byName[tool.Name] = tool
	}
	exact := make([]*sdk.Tool, len(page.Tools))
	for i, tool := range page.Tools {
		exact[i] = new(*tool) // The SDK may have the original in its cache.
		exact[i].InputSchema, _ = jsonx.DecodeExact(byName[tool.Name].Input)
		exact[i].OutputSchema, _ = jsonx.DecodeExact(byName[tool.Name].Output)
	}
	return exact
}
