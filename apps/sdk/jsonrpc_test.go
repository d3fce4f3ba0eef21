package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func exchange(input string) (written string, calls int, err error) {
	var out bytes.Buffer
	err = answerRequests(strings.NewReader(input), &output{to: &out}, func(method string, params json.RawMessage) (object, error) {
		if calls++; params == nil {
			return nil, errors.New(method)
		}
		return object{"params": params}, nil
	})
	return out.String(), calls, err
}

func TestRequestsAsProgramsWriteThem(t *testing.T) {
	for input, id := range map[string]string{
		`{"jsonrpc": "2.0", "id": 1, "method": "m", "params": 0}` + "\r\n":       "1",
		`{"jsonrpc": "2.0", "id": 9007199254740993, "method": "m", "params": 0}`: "9007199254740993",
		`{"jsonrpc": "2.0", "id": "会话", "method": "m", "params": 0}`:             `"会话"`,
	} {
		output, _, err := exchange(input)
		require.NoError(t, err)
		assert.Equal(t, `{"id":`+id+`,"jsonrpc":"2.0","result":{"params":0}}`+"\n", output)
	}
	_, _, err := exchange(strings.Repeat(" ", maxFrameBytes+1))
	assert.ErrorContains(t, err, "more than 16 MiB")
}

func FuzzRequests(f *testing.F) {
	f.Add(`{"jsonrpc": "2.0", "id": 1, "method": "m", "params": {"a": ["\ud800", 1e999]}}` + "\n" + `{"jsonrpc": "2.0", "method": "n"}`)
	f.Add("[1]\r\n\xff\n" + `{"jsonrpc": "2.0", "id": "a\nb", "method": "shutdown"}`)
	f.Fuzz(func(t *testing.T, input string) {
		output, calls, err := exchange(input)
		require.NoError(t, err)
		require.LessOrEqual(t, strings.Count(output, "\n"), calls)
		for line := range strings.Lines(output) {
			var response map[string]json.RawMessage
			require.NoError(t, json.Unmarshal([]byte(line), &response))
			require.Len(t, response, 3, "the version, the id, and a result or an error")
		}
	})
}
