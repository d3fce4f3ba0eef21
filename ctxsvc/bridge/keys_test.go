package bridge_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestAKeyGoesOnlyToItsHostAndNeverToTheGuest(t *testing.T) {
	const secret = "sk-of-the-test"
	heard := make(chan string, 10)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key")
		heard <- key
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
			return
		}
		w.Header().Set("X-Heard", key)
		for _, letter := range key + " sk-" {
			fmt.Fprintf(w, "%c", letter)
			w.(http.Flusher).Flush()
		}
	})
	own, other := httptest.NewServer(serve), httptest.NewServer(serve)
	defer own.Close()
	defer other.Close()
	row := fmt.Sprintf(`- {id: probe, grants: ["http:%[1]s", "http:%[2]s", "key:ACME@%[1]s", "key:UNSET@%[1]s"]}`, own.Listener.Addr(), other.Listener.Addr())
	p := bootProbes(t, dshtest.Options{Patch: row, Env: []string{"ACME=" + secret}})

	acme := wire.HTTPKey{Name: "ACME"}
	response, err := jsonx.Decode[wire.HTTPResponse]([]byte(p.ok("http.fetch", wire.HTTPRequest{URL: own.URL, Key: acme})))
	require.NoError(t, err)
	assert.Equal(t, "Bearer "+secret, <-heard)
	assert.Equal(t, "Bearer [redacted]", response.Headers["x-heard"])
	assert.Equal(t, "Bearer [redacted] sk-", string(response.Body))

	p.ok("http.fetch", wire.HTTPRequest{URL: own.URL + "?to=/%3Fto=" + other.URL, Key: wire.HTTPKey{Name: "ACME", Header: "x-api-key"}})
	assert.Equal(t, []string{secret, secret, ""}, []string{<-heard, <-heard, <-heard})

	for _, method := range []string{"http.fetch", "http.stream"} {
		p.refused(method, wire.HTTPRequest{URL: other.URL, Key: acme}, "key:ACME@"+other.Listener.Addr().String())
		p.refused(method, wire.HTTPRequest{URL: own.URL, Key: wire.HTTPKey{Name: "DEEPSEEK_API_KEY"}}, "needs a grant")
		p.refused(method, wire.HTTPRequest{URL: own.URL, Key: wire.HTTPKey{Name: "ACME", Header: "origin"}}, "must be one of")
		p.refused(method, wire.HTTPRequest{URL: own.URL, Key: wire.HTTPKey{Name: "UNSET"}}, "export UNSET=")
		p.refused(method, wire.HTTPRequest{URL: p.Model.URL}, "needs a grant")
	}
	assert.Empty(t, heard)
}

func TestAStreamFromASilentServerTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	p := bootProbe(t, `- {id: probe, grants: ["http:`+server.Listener.Addr().String()+`"]}`)
	for _, path := range []string{"/headers", "/body"} {
		p.refused("http.stream", wire.HTTPRequest{URL: server.URL + path, TimeoutMs: 50}, "sent nothing for 50ms")
	}
}

func TestTheGrantsOfProvidersAreCheckedAndExplained(t *testing.T) {
	for grant, meaning := range map[string]string{"models:echo": "echo/…", "key:ACME@example.com:8443": "your key ACME to example.com:8443"} {
		described, err := bridge.DescribeGrant(grant)
		assert.NoError(t, err)
		assert.Contains(t, described.Text, meaning)
	}
	for _, grant := range []string{"models:*", "models:a/b", "key:ACME", "key:@example.com", "key:ACME@*.example.com"} {
		_, err := bridge.DescribeGrant(grant)
		assert.Error(t, err, grant)
	}
}
