package mcp_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/mcp/oauth"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestTextAndStructuredContent(t *testing.T) {
	r := boot(t, stdio(t, "plain", patient))
	for answer, shown := range map[string]string{
		`{"content": [{"type": "text", "text": "only text"}]}`:                                         "only text",
		`{"content": [{"type": "text", "text": "1 row"}], "structuredContent": {"s": "x"}}`:            "1 row\n{\"s\":\"x\"}",
		`{"content": [{"type": "text", "text": "{ \"s\": \"x\" }"}], "structuredContent": {"s": "x"}}`: `{ "s": "x" }`,
		`{"content": [{"type": "text", "text": "x"}], "structuredContent": {"result": "x"}}`:           "x",
	} {
		assert.Equal(t, shown, r.Call(nil, "mcp__s__typed", answer).Text)
	}
}

func TestInstructionsResourcesAndImagesOverSSE(t *testing.T) {
	dot := modeltest.PNG(2, 1)
	server := newServer(&sdk.ServerOptions{Instructions: "Ask {{nicely}}."})
	read := func(_ context.Context, r *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{
			{URI: r.Params.URI, Text: "words"}, {URI: "x:dot", MIMEType: "image/png", Blob: dot}}}, nil
	}
	server.AddResource(&sdk.Resource{URI: "x:a", Name: "A"}, read)
	server.AddResourceTemplate(&sdk.ResourceTemplate{URITemplate: "y:{id}", Name: "Y"}, read)
	site := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(site.Close)
	r, err := tryBoot(t, fmt.Sprintf("serverName: s, transport: sse, url: %q, %s", site.URL, patient), dshtest.Options{
		Model: modeltest.Steps(modeltest.Use("mcp__s__read_resource", `{"uri": "x:a"}`), modeltest.Say("done"))})
	require.NoError(t, err)

	assert.Equal(t, "hello", r.call("echo", "hello").Text)
	assert.JSONEq(t, `{"resources": [{"uri": "x:a", "name": "A"}], "templates": [{"uri": "y:{id}", "name": "Y"}]}`,
		r.Call(nil, "mcp__s__list_resources", "").Text)
	assert.ErrorIs(t, r.Call(nil, "mcp__s__read_resource", `{"uri": "z:none"}`).Err, mcp.ToolFailed)
	r.Ask(r.Agent(), "go")
	request := r.Model.Requests()[1]
	assert.Contains(t, request.Texts("system")[0], "Ask {{nicely}}.")
	assert.Equal(t, "[resource x:a]\nwords\n[resource x:dot]\n[image 1, 2x1 pixels]", request.LastResult())
	assert.Contains(t, string(request.Body), base64.StdEncoding.EncodeToString(dot))
}

// guarded is an MCP server with its own authorisation server, whose refresh tokens work once.
type guarded struct {
	*httptest.Server
	mu                         sync.Mutex
	challenge, access, refresh string
	issued                     int
}

func startGuarded(t *testing.T) *guarded {
	g, routes, server := new(guarded), http.NewServeMux(), newServer(nil)
	g.Server = httptest.NewServer(routes)
	t.Cleanup(g.Close)
	answer := func(pattern string, status int, body string) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprintf(w, body, g.URL)
		})
	}
	answer("/resource", 200, `{"resource": "%[1]s/mcp", "authorization_servers": ["%[1]s"]}`)
	answer("/.well-known/oauth-authorization-server", 200, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/authorize",
		"token_endpoint": "%[1]s/token", "registration_endpoint": "%[1]s/register", "code_challenge_methods_supported": ["S256"]}`)
	answer("/register", 201, `{"client_id": "client", "client_uri": "%s", "token_endpoint_auth_method": "none"}`)
	routes.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.challenge = r.FormValue("code_challenge")
		back := url.Values{"code": {"code"}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
	})
	routes.HandleFunc("/token", g.issue)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	routes.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		allowed := r.Header.Get("Authorization") == "Bearer "+g.access
		g.mu.Unlock()
		if allowed {
			handler.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+g.URL+`/resource"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	return g
}

func (g *guarded) issue(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	proof := sha256.Sum256([]byte(r.FormValue("code_verifier")))
	renews := g.refresh != "" && r.FormValue("refresh_token") == g.refresh && r.FormValue("resource") == g.URL+"/mcp"
	if !renews && base64.RawURLEncoding.EncodeToString(proof[:]) != g.challenge {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant", "error_description": "it was revoked"}`)
		return
	}
	g.issued++
	g.access, g.refresh = fmt.Sprint("access-", g.issued), fmt.Sprint("refresh-", g.issued)
	fmt.Fprintf(w, `{"access_token": %q, "refresh_token": %q, "token_type": "Bearer", "expires_in": 3600}`, g.access, g.refresh)
}

func (g *guarded) revoke(tokens ...*string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, token := range tokens {
		*token = "revoked"
	}
}

func TestOAuth(t *testing.T) {
	g := startGuarded(t)
	r := boot(t, overHTTP(g.URL+"/mcp", eager))
	assert.Contains(t, r.Logs(), "dsh mcp login s")
	assert.Empty(t, r.list())

	account := oauth.AccountAt(r.Home, g.URL+"/mcp")
	require.NoError(t, account.SignIn(t.Context(), oauth.Config{}, func(address string) {
		response, err := http.Get(address)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
	}))
	r.await("echo")
	stored, _ := filepath.Glob(filepath.Join(r.Home, "secrets", "mcp", "*.json"))
	assert.Len(t, stored, 1)

	for _, renewed := range []string{"Bearer access-2", "Bearer access-3"} {
		g.revoke(&g.access)
		assert.Equal(t, renewed, r.call("header", "Authorization").Text)
	}
	g.revoke(&g.access, &g.refresh)
	assert.Regexp(t, "invalid_grant.*it was revoked.*dsh mcp login s", r.call("echo", "x").Text)
}
