package turns_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/anthropic"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/gemini"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/responses"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/codec/turns"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/dshtest/vendortest"
)

func TestTheCacheNeverChangesABody(t *testing.T) {
	pool := vendortest.Awkward().Messages
	for _, codec := range []transport.Codec{anthropic.Codec{}, responses.Codec{}, gemini.Codec{}} {
		random := rand.New(rand.NewPCG(3, 4))
		cached := vendortest.Awkward()
		cached.Cache, cached.Messages = new(llm.Cache), nil
		for range 300 {
			if random.IntN(8) == 0 {
				kept := random.IntN(len(cached.Messages) + 1)
				cached.Messages = cached.Messages[:kept:kept]
			}
			for range 1 + random.IntN(3) {
				cached.Messages = append(cached.Messages, pool[random.IntN(len(pool))])
			}
			fresh := *cached
			fresh.Cache = nil
			body := bytes.Join(codec.Encode(cached), nil)
			require.True(t, json.Valid(body))
			require.Equal(t, string(bytes.Join(codec.Encode(&fresh), nil)), string(body))
		}
	}
}

func TestCacheMarksAreWhereThisRequestEndsAndTheLastOneDid(t *testing.T) {
	body := string(bytes.Join(anthropic.Codec{}.Encode(vendortest.Awkward()), nil))
	const mark = `,"cache_control":{"type":"ephemeral"}}`
	assert.Equal(t, 4, strings.Count(body, mark))
	assert.Contains(t, body, `"Be brief."`+mark)
	assert.Contains(t, body, `"A reminder."`+mark)
	assert.True(t, strings.HasSuffix(body, mark+"]}]}"))
}

func TestObjectSchema(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"object","properties":{"z":{"anyOf":[]},"a":{}}}`: `{"type":"object","properties":{"z":{"anyOf":[]},"a":{}}}`,
		``: `{"properties":{},"type":"object"}`,
		`{"anyOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}`: `{"description":"The arguments. They must also match ` +
			`{\"anyOf\":[{\"properties\":{\"k\":{\"const\":1}}},{\"properties\":{\"k\":{\"const\":2}}}]}",` +
			`"properties":{"k":{"anyOf":[{"const":1},{"const":2}]}},"type":"object"}`,
	} {
		assert.Equal(t, want, string(turns.ObjectSchema([]byte(given))))
	}
}
