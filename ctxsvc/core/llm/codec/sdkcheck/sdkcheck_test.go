// Package sdkcheck compares the codecs with their vendors' SDKs. It is a module of its
// own, so that dsh does not depend on them.
package sdkcheck

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/dshtest/vendortest"
)

func replies() []vendortest.Reply {
	return []vendortest.Reply{
		{Text: "Plain \"text\",\n多语言."},
		{Reasoning: "Think.", Text: "Answer."},
		{Reasoning: "Call both.", Calls: []vendortest.Call{{Tool: "list", Args: `{"all":[1,"é"]}`}, {Tool: "bare", Args: "{}"}}},
	}
}

// decode returns the blocks and usage that a codec reads from a stream.
func decode(t *testing.T, codec transport.Codec, stream string) *llm.Reply {
	reply := new(llm.Reply)
	_, err := transport.Decode(codec, strings.NewReader(stream), func(chunk llm.Chunk) bool {
		reply.Add(chunk)
		return true
	})
	require.NoError(t, err)
	return reply
}

// agree checks blocks against what an SDK read. Each secret must be in the opaque data of its block.
func agree(t *testing.T, want []llm.Block, secrets []string, got []llm.Block) {
	require.Len(t, got, len(want))
	for i := range got {
		if secrets[i] != "" {
			require.NotNil(t, got[i].Opaque)
			assert.Contains(t, string(got[i].Opaque.Data), `"`+secrets[i]+`"`)
		}
		got[i].Opaque = nil
	}
	assert.Equal(t, want, got)
}

// encode returns a request that has every option and every kind of block, the vendor's own among them.
func encode(t *testing.T, codec transport.Codec, vendor vendortest.Vendor) []byte {
	request := vendortest.Awkward()
	request.Config.Stop = []string{"END"}
	for n, reply := range replies() {
		blocks := decode(t, codec, vendor.Stream(reply, n)).Blocks()
		own := llm.NewMessage(llm.Assistant, llm.Source{}, blocks...)
		request.Messages = append(request.Messages, own, llm.NewText(llm.Source{}, "Next."))
	}
	return bytes.Join(codec.Encode(request), nil)
}

// survives checks that a body is the same after a trip through an SDK's type, which keeps only
// what it knows. It also checks that the trip would have shown an unknown field beside nested.
func survives[T any](t *testing.T, body []byte, nested string) {
	trip := func(body []byte) []byte {
		var params T
		require.NoError(t, json.Unmarshal(body, &params))
		again, err := json.Marshal(params)
		require.NoError(t, err)
		return again
	}
	body = bytes.Replace(body, []byte(`"stream":true,`), nil, 1) // The SDKs add it as they send.
	assert.JSONEq(t, string(body), string(trip(body)))

	require.Contains(t, string(body), nested)
	spoiled := bytes.ReplaceAll(body, []byte(nested), []byte(`"stranger":1,`+nested))
	assert.NotContains(t, string(trip(spoiled)), "stranger")
}

// eventsOf returns the events of a stream in an SDK's type.
func eventsOf[E any](t *testing.T, stream string) (events []E) {
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			var event E
			require.NoError(t, json.Unmarshal([]byte(data), &event))
			events = append(events, event)
		}
	}
	return events
}
