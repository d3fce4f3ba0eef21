package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// rejectedByTransport is the code with which the SDK fails one request and keeps the connection.
const rejectedByTransport = -32005

// refusal is an HTTP error. Given the response itself, the SDK would drop the connection and show only the status.
type refusal struct {
	status int
	words  string
}

func (r *refusal) Error() string {
	status := strings.TrimSpace(fmt.Sprint("it answered ", r.status, " ", http.StatusText(r.status)))
	if r.words == "" {
		return status
	}
	return status + ": " + r.words
}

func (r *refusal) Unwrap() error { return &jsonrpc.Error{Code: rejectedByTransport} }

// isFinal tells a refusal of the request from a server that is down or busy.
func (r *refusal) isFinal() bool {
	return r.status < http.StatusInternalServerError && r.status != http.StatusTooManyRequests
}

// readRefusal closes the response.
func (s *server) readRefusal(response *http.Response) *refusal {
	defer response.Body.Close()
	giveUp := time.AfterFunc(probeTimeout, func() { _ = response.Body.Close() })
	defer giveUp.Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status is enough to go on.
	answer, _ := jsonx.Decode[struct {
		Error jsonrpc.Error `json:"error"`
	}](body)
	words := cmp.Or(answer.Error.Message, string(body))
	for _, secret := range s.secretsOf(response.Request) {
		words = strings.ReplaceAll(words, secret, "…")
	}
	return &refusal{response.StatusCode, text.Line(words, 500)}
}

// secretsOf returns the parts of a request that may be keys, since error pages often quote them.
func (s *server) secretsOf(request *http.Request) (secrets []string) {
	const minKeyBytes = 8
	address := request.URL
	for _, whole := range []string{address.EscapedPath(), address.Path, address.RawQuery} {
		if len(whole) > 1 {
			secrets = append(secrets, whole)
		}
	}
	sent := slices.AppendSeq([]string{request.Header.Get("Authorization")}, maps.Values(s.Headers))
	parts := slices.Concat(strings.Fields(strings.Join(sent, " ")), strings.Split(address.Path, "/"))
	for _, values := range address.Query() {
		parts = append(parts, values...)
	}
	return append(secrets, slices.DeleteFunc(parts, func(part string) bool { return len(part) < minKeyBytes })...)
}

// endsSession reports whether an error means that the server has forgotten the session. The protocol has
// 404 for that, but many servers answer 400, and either may be about one call. A ping tells which.
func (s *server) endsSession(ctx context.Context, l *link, err error) bool {
	refused, ok := errors.AsType[*refusal](err)
	hasSession := l.ID() != "" || s.Transport == SSE
	if !ok || !refused.isFinal() || !hasSession {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	refused, ok = errors.AsType[*refusal](l.Ping(ctx, nil))
	return ok && refused.isFinal()
}
