package mcp_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// answering returns the line of an answer with a result.
func answering(result string) string {
	return `{"jsonrpc": "2.0", "id": $ID, "result": ` + result + `}`
}

func saying(words string) string {
	return answering(`{"content": [{"type": "text", "text": "` + words + `"}]}`)
}

// scriptedAnswer is a server that no library keeps in order. Its tool say answers with the bytes that it is given.
func scriptedAnswer(message []byte) string {
	request, _ := jsonx.Decode[struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			Arguments json.RawMessage `json:"arguments"`
		} `json:"params"`
	}](message)
	args, _ := jsonx.Decode[map[string]string](request.Params.Arguments)
	answer := args["text"]
	switch {
	case request.ID == nil:
	case request.Method == "initialize":
		answer = answering(`{"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s"}}`)
	case request.Method == "tools/list":
		answer = answering(`{"tools": [{"name": "say", "outputSchema": {"type": "object"},` +
			`"inputSchema": {"properties": {"n": {"type": "integer", "enum": [1234567890123456789]}}}}]}`)
	case answer == "":
		answer = answering(`{"structuredContent": ` + string(jsonx.Must(request.Params.Arguments)) + `}`)
	}
	return strings.ReplaceAll(answer, "$ID", string(request.ID))
}

func serveScripted() error {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		fmt.Println(scriptedAnswer(lines.Bytes()))
	}
	return lines.Err()
}

// scriptedSite serves the same over HTTP. An answer that starts with a status is an HTTP error.
type scriptedSite struct {
	config  string
	format  string
	session atomic.Int32 // It counts the handshakes.
	stale   atomic.Int32 // If set, it is the status for all but a handshake.
	events  chan string
}

var siteFormats = []string{"json", "events", "sse"}

func startScripted(t *testing.T, format string) *scriptedSite {
	s := &scriptedSite{format: format, events: make(chan string, 16)}
	site := httptest.NewServer(s)
	t.Cleanup(site.Close)
	s.config = overHTTP(site.URL, eager+", headers: {X-Key: open-sesame}")
	if format == "sse" {
		s.config = strings.Replace(s.config, "streamable-http", "sse", 1)
	}
	return s
}

func (s *scriptedSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		s.stream(w, r)
		return
	}
	message, _ := io.ReadAll(r.Body)
	if strings.Contains(string(message), `"initialize"`) {
		s.stale.Store(0)
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(s.session.Add(1)))
	}
	answer := scriptedAnswer(message)
	if stale := s.stale.Load(); stale != 0 {
		answer = fmt.Sprint(stale, ` {"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "No valid session ID"}}`)
	}
	first, rest, _ := strings.Cut(answer, " ")
	event := ": a comment\r\nevent: message\r\ndata: " + strings.Replace(answer, ",", ",\r\ndata:", 1) + "\r\n\r\n"
	switch status, err := strconv.Atoi(first); {
	case err == nil:
		http.Error(w, rest, status)
	case answer == "":
		w.WriteHeader(http.StatusAccepted)
	case s.format == "sse":
		s.events <- event
	case s.format == "events":
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, event)
	default:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answer)
	}
}

func (s *scriptedSite) stream(w http.ResponseWriter, r *http.Request) {
	if s.format != "sse" {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for event := "event: endpoint\ndata: /post\n\n"; ; {
		fmt.Fprint(w, event)
		w.(http.Flusher).Flush()
		select {
		case event = <-s.events:
		case <-r.Context().Done():
			return
		}
	}
}

func onEachTransport(t *testing.T, test func(*testing.T, rig)) {
	t.Run("stdio", func(t *testing.T) { test(t, boot(t, stdio(t, "scripted", patient))) })
	for _, format := range siteFormats {
		t.Run(format, func(t *testing.T) { test(t, boot(t, startScripted(t, format).config)) })
	}
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	onEachTransport(t, func(t *testing.T, r rig) {
		assert.Contains(t, string(r.list()[0].Parameters), "[1234567890123456789]")
		result := r.Call(nil, "mcp__s__say", `{"n": 1234567890123456789}`)
		assert.Equal(t, `{"n":1234567890123456789}`, result.Text)
		assert.Equal(t, `{"content":[],"structuredContent":{"n":1234567890123456789}}`, string(jsonx.Must(result.Value)))

		const nearly = `{"content": [{"type": "text", "text": "9007199254740992"}], "structuredContent": {"n": 9007199254740993}}`
		assert.Equal(t, "9007199254740992\n"+`{"n":9007199254740993}`, r.call("say", answering(nearly)).Text)
		assert.Contains(t, r.call("say", answering(`{"structuredContent": {"n": 1e999}}`)).Text, "1e999")
		assert.Equal(t, `{"n":2}`, r.call("say", answering(`{"structuredContent": {"n": 1, "n": 2}}`)).Text)
	})
}

func TestABadBlockCostsOnlyItself(t *testing.T) {
	dot := base64.StdEncoding.EncodeToString(modeltest.PNG(2, 1))
	blocks := `{"type": "image", "data": "data:image/png;base64,` + dot + `"}, {"type": "image", "data": "?"}, {"type": "video"}, ` +
		`null, {"type": "text", "text": 1}, {"type": "resource", "resource": {"uri": "x:1", "blob": "?"}}, {"type": "text", "text": "kept"}`
	onEachTransport(t, func(t *testing.T, r rig) {
		assert.Equal(t, `[image 1, 2x1 pixels]
[image not shown: its data is not base64]
[content of the kind "video" not shown]
[malformed content not shown]
[malformed content not shown]
[resource not shown: x:1, its data is not base64]
kept`, r.call("say", answering(`{"content": [`+blocks+`]}`)).Text)
	})
}

func TestAGarbledAnswerFailsItsCall(t *testing.T) {
	r := boot(t, stdio(t, "scripted", patient))
	for line, cause := range map[string]string{
		answering(`{"structuredContent": {"n": NaN}}`):                           "invalid character 'N'",
		`{"result":{"a":{"id":99,"result":-Infinity}},"jsonrpc":"2.0","id":$ID}`: "Infinity",
		"Working... " + saying("done"):                                           "Working...",
	} {
		result := r.call("say", line)
		assert.ErrorIs(t, result.Err, mcp.Unavailable)
		assert.Contains(t, result.Text, "its answer is not JSON")
		assert.Contains(t, result.Text, cause)
	}
	assert.Equal(t, "done", r.call("say", "DEBUG sending "+saying("a log")+"\n"+saying("done")).Text)
	assert.NotContains(t, r.Logs(), "WARN")
}

func TestAnHTTPErrorFailsOnlyItsCall(t *testing.T) {
	for _, format := range siteFormats {
		site := startScripted(t, format)
		r := boot(t, site.config)
		for answer, shown := range map[string]string{
			"400 too long":                           "refused the call: it answered 400 Bad Request: too long",
			"403 open-sesame may not":                "refused the call: it answered 403 Forbidden: … may not",
			`403 {"error": {"message": "no scope"}}`: "refused the call: it answered 403 Forbidden: no scope",
			"503 back soon":                          "failed: it answered 503 Service Unavailable: back soon",
		} {
			assert.Contains(t, r.call("say", answer).Text, shown, format)
			assert.Equal(t, "up", r.call("say", saying("up")).Text, format)
		}
		assert.EqualValues(t, 1, site.session.Load(), format)
	}
}

func TestAForgottenSessionIsBegunAgain(t *testing.T) {
	for _, format := range siteFormats {
		site := startScripted(t, format)
		r := boot(t, site.config)
		for _, status := range []int32{400, 404} {
			site.stale.Store(status)
			result := r.call("say", saying("up"))
			require.ErrorIs(t, result.Err, mcp.Unavailable, format)
			assert.Contains(t, result.Text, "No valid session ID")
			dshtest.Eventually(t, func() bool { return r.call("say", saying("up")).Text == "up" }, "a new session")
		}
	}
}
