package examples_test

import (
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// collector takes OTLP/JSON, and is busy at first.
type collector struct {
	t        *testing.T
	mu       sync.Mutex
	requests int
	spans    []*otlp.Span
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests++; c.requests == 1 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	assert.Equal(c.t, "POST /v1/traces application/json k", r.Method+" "+r.URL.Path+" "+r.Header.Get("Content-Type")+" "+r.Header.Get("X-Key"))
	body, _ := io.ReadAll(r.Body)
	assert.NotContains(c.t, string(body), "confidential")
	// OTLP differs from protobuf's JSON in that ids are hexadecimal. TracesData has the request's one field.
	body = regexp.MustCompile(`Id":"[0-9a-f]+`).ReplaceAllFunc(body, func(field []byte) []byte {
		id, _ := hex.DecodeString(string(field[5:]))
		return base64.StdEncoding.AppendEncode([]byte(`Id":"`), id)
	})
	var traces otlp.TracesData
	if assert.NoError(c.t, protojson.Unmarshal(body, &traces)) {
		c.spans = append(c.spans, traces.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()...)
	}
	_, _ = io.WriteString(w, "{}")
}

func (c *collector) received() []*otlp.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans
}

func TestOtelExportsATurnThatSpansASwap(t *testing.T) {
	t.Parallel()
	c, release := &collector{t: t}, make(chan struct{})
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	s := installServed(t, "otel", `{endpoint: "`+server.URL+`", headers: {x-key: k}}`, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Use("read", `{"file_path": "confidential.txt"}`)
		}
		select {
		case <-release:
		case <-r.Context.Done():
		}
		return modeltest.Reply{Text: "confidential", PromptTokens: 123}
	})
	p := s.Start("-p", "a confidential task")
	dshtest.Eventually(t, func() bool { return len(s.Model.Requests()) == 2 }, "the second step")
	s.swap(p)
	close(release)
	require.Zero(t, p.Exit())

	spans := c.received()
	require.Len(t, spans, 4)
	turn := spans[3]
	var names []string
	for _, span := range spans[:3] {
		names = append(names, span.GetName()+" "+span.GetStatus().GetCode().String())
		assert.Equal(t, turn.GetTraceId(), span.GetTraceId())
		assert.Equal(t, turn.GetSpanId(), span.GetParentSpanId())
		assert.IsNonDecreasing(t, []uint64{
			1.7e18, turn.GetStartTimeUnixNano(), span.GetStartTimeUnixNano(), span.GetEndTimeUnixNano(), turn.GetEndTimeUnixNano(),
		})
	}
	const chat = "chat deepseek-flash STATUS_CODE_UNSET"
	assert.Equal(t, []string{chat, "execute_tool read STATUS_CODE_ERROR", chat}, names)
	assert.Equal(t, []int{16, 8, 0}, []int{len(turn.GetTraceId()), len(turn.GetSpanId()), len(turn.GetParentSpanId())})
	assert.Nil(t, turn.GetStatus())
	tokens := map[string]int64{}
	for _, attribute := range spans[2].GetAttributes() {
		tokens[attribute.GetKey()] = attribute.GetValue().GetIntValue()
	}
	assert.EqualValues(t, 123, tokens["gen_ai.usage.input_tokens"])

	s.succeed("plugin", "remove", "otel")
	s.succeed("-p", "another")
	assert.Len(t, c.received(), 4)
}
