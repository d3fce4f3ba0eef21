package bridge_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func TestHTTPReachesOnlyGrantedHosts(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a host with no grant was reached") }))
	defer other.Close()
	granted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/big":
			_, _ = w.Write(make([]byte, 8<<20+1))
		case "/hang":
			<-r.Context().Done()
		default:
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("X-Answer", "yes")
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, r.Method, " ", r.Header.Get("X-Question"), " ", string(body))
		}
	}))
	defer granted.Close()
	p := bootProbe(t, `- {id: probe, grants: ["http:`+granted.Listener.Addr().String()+`"]}`)

	reply := p.ok("http.fetch", wire.HTTPRequest{URL: granted.URL + "/redirect?to=/echo", Method: "POST", Headers: map[string]string{"x-question": "why"}, Body: []byte("body")})
	response, err := jsonx.Decode[wire.HTTPResponse]([]byte(reply))
	require.NoError(t, err)
	assert.Equal(t, []any{418, "yes", "POST why body"}, []any{response.Status, response.Headers["x-answer"], string(response.Body)})

	needed := "http:" + other.Listener.Addr().String()
	for url, why := range map[string]string{
		other.URL: needed, granted.URL + "/redirect?to=" + other.URL: needed, granted.URL + "@" + other.Listener.Addr().String(): needed,
		granted.URL + "/loop": "10 redirects", granted.URL + "/big": "8 MiB", "file://" + p.Cwd: "not an http or https URL",
	} {
		p.refused("http.fetch", wire.HTTPRequest{URL: url}, why)
	}
	p.refused("http.fetch", wire.HTTPRequest{URL: granted.URL + "/hang", TimeoutMs: 20}, "Timeout")
	p.refused("http.fetch", wire.HTTPRequest{URL: granted.URL, Headers: map[string]string{"X": "a\r\nY: b"}}, "invalid header")
}
