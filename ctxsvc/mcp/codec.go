package mcp

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// The SDK's codec passes over a message several times. These leave it the envelope and
// the rare cases, and spare it the params and results, which may be megabytes long.

func encodeMessage(message jsonrpc.Message) ([]byte, error) {
	request, ok := message.(*jsonrpc.Request)
	if !ok || len(request.Params) == 0 {
		return jsonrpc.EncodeMessage(message)
	}
	envelope, err := jsonrpc.EncodeMessage(&jsonrpc.Request{ID: request.ID, Method: request.Method})
	if err != nil {
		return nil, err
	}
	return slices.Concat(bytes.TrimSuffix(envelope, []byte("}")), []byte(`,"params":`), request.Params, []byte("}")), nil
}

// decodeMessage keeps no reference to line.
func decodeMessage(line []byte) (jsonrpc.Message, error) {
	var success struct {
		Version string          `json:"jsonrpc"`
		ID      *float64        `json:"id"`
		Result  json.RawMessage `json:"result"`
	}
	if jsonx.Strict(line, &success) != nil || success.Version != "2.0" || success.ID == nil {
		return jsonrpc.DecodeMessage(bytes.Clone(line))
	}
	id, err := jsonrpc.MakeID(*success.ID)
	return &jsonrpc.Response{ID: id, Result: success.Result}, err
}
