package abi_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/abi"
)

func TestFramesTravelAsLines(t *testing.T) {
	call := abi.Frame{Kind: abi.Call, ID: 7, Ref: 2, Name: "sleep", Body: []byte(`{"a": "b c"}`)}
	batch := abi.Frame{Kind: abi.Cancel, ID: 7}.Append(call.Append(nil))
	assert.Equal(t, "call 7 2 sleep {\"a\": \"b c\"}\ncancel 7 0 - \n", string(batch))
	frames, err := abi.Parse(batch)
	require.NoError(t, err)
	assert.Equal(t, []abi.Frame{call, {Kind: abi.Cancel, ID: 7, Name: "-", Body: []byte{}}}, frames)
	_, err = abi.Parse(append(batch, "ok one 0 - {}\n"...))
	assert.ErrorContains(t, err, "frame 3")
}

func FuzzParse(f *testing.F) {
	f.Add("call 1 0 sleep 5\nok 2 0 - {}")
	f.Add("ok -1 0  \r\n\n")
	f.Fuzz(func(t *testing.T, batch string) {
		frames, _ := abi.Parse([]byte(batch))
		for _, frame := range frames {
			again, err := abi.Parse(frame.Append(nil))
			require.NoError(t, err)
			require.Len(t, again, 1)
			frame.Name = again[0].Name // an empty one is written as a dash
			assert.Equal(t, frame, again[0])
		}
	})
}

func TestASchemaHasTheFieldsThatAreEncoded(t *testing.T) {
	type Inner struct{ N int }
	type outer struct {
		Inner   `json:"inner"`
		Address netip.Addr
		Large   int64 `json:",string"`
	}
	assert.JSONEq(t, `{"type":"object","required":["inner","Address","Large"],"properties":{"Address":{"type":"string"},"Large":{"type":"string"},
		"inner":{"type":"object","properties":{"N":{"type":"integer"}},"required":["N"],"additionalProperties":false}}}`, string(abi.ArgumentsOf[outer]()))
}

func TestSchemasComeFromStructs(t *testing.T) {
	type node struct {
		Kind     string          `json:"kind" enum:"a,b" doc:"Which."`
		Size     *int            `json:"size,omitzero" min:"1"`
		Extra    json.RawMessage `json:"extra,omitzero" type:"object"`
		Children []node          `json:"children,omitempty"`
		Skipped  bool            `json:"-"`
	}
	const open = `{"type":"object","properties":{"kind":{"description":"Which.","type":"string","enum":["a","b"]},"size":{"type":"integer","minimum":1},
		"extra":{"type":"object"},"children":{"type":"array","items":{}}},"required":["kind"]`
	assert.JSONEq(t, open+`,"additionalProperties":false}`, string(abi.SchemaOf[node]()))
	assert.JSONEq(t, open+`}`, string(abi.ArgumentsOf[node]()))
}
