package mcp

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/stretchr/testify/require"
)

func FuzzCodecAgreesWithTheSDK(f *testing.F) {
	f.Add(`{"jsonrpc": "2.0", "id": 1, "result": {"a": [1, "\n"]}}`)
	f.Add(`{"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "no"}}`)
	f.Add(`{"jsonrpc": "2.0", "id": "a", "method": "m}", "params": {"a": null}}`)
	f.Add(`{"jsonrpc": "2.0", "id": 2, "result": null}`)
	f.Fuzz(func(t *testing.T, line string) {
		ours, ourErr := decodeMessage([]byte(line))
		theirs, err := jsonrpc.DecodeMessage([]byte(line))
		if err != nil {
			return // it also refuses deep nesting, as it will when it reads the result
		}
		require.NoError(t, ourErr)
		want, err := jsonrpc.EncodeMessage(theirs)
		if err != nil {
			return
		}
		encoded, err := encodeMessage(ours)
		require.NoError(t, err)
		var got bytes.Buffer
		require.NoError(t, json.Compact(&got, encoded))
		require.Equal(t, string(want), got.String())
	})
}
