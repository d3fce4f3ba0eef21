package acp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestAProjectIsTrustedInTheEditorAndRevokedOutsideIt(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "docs"}, nil)
	look := func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return new(mcp.CallToolResult), nil, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "look"}, look)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	var token atomic.Value
	docs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token.Store(r.Header.Get("X-Token"))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(docs.Close)

	w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") })
	w.Env = append(w.Env, "DOCS_TOKEN=secret")
	put := func(path, content string) { dshtest.WriteFile(t, filepath.Join(w.Cwd, path), content) }
	last := func() *modeltest.Request {
		requests := slices.DeleteFunc(w.Model.Requests(), dshtest.IsTitle)
		return requests[len(requests)-1]
	}
	put(".git/HEAD", "")
	put(".env", "DOCS_SUFFIX=untrusted")
	put(".mcp.json", `{"mcpServers": {"docs": {"type": "http", "url": "`+docs.URL+
		`", "headers": {"X-Token": "${DOCS_TOKEN}${DOCS_SUFFIX:-!}"}}, "local": {"command": "sh", "args": ["a.sh", "${UNSET}"]}}}`)
	put("a.sh", "true")
	put(".dsh/settings.yaml", "agent-default-model: {model: deepseek-v4-pro}\nsandbox: {network: false}\n")

	assert.Contains(t, w.Headless("go").Errors(), "not trusted, and so skipped: .dsh/settings.yaml, .mcp.json")
	assert.Nil(t, token.Load())
	assert.NotEqual(t, "deepseek-v4-pro", last().Model)

	e := open(t, w)
	id := e.begin("go")
	request := e.Until("method", "session/request_permission")
	assert.Contains(t, request.Text("params.toolCall.content.0.content.text"), "X-Token: ${DOCS_TOKEN}")
	e.choose(request, "allow-once")
	require.Equal(t, "end_turn", e.outcome(id))
	assert.Equal(t, "secret!", token.Load())
	assert.Contains(t, last().ToolNames(), "mcp__docs__look")
	assert.Equal(t, "deepseek-v4-pro", last().Model)
	assert.True(t, last().Mentions("network off"))

	put("a.sh", "false")
	assert.Contains(t, w.Run("trust").Output(), ".mcp.json (not trusted)")
	assert.Contains(t, w.Run("trust", "grant").Output(), ".mcp.json (trusted)")
	assert.Contains(t, w.Headless("go").Errors(), "set UNSET in your shell")
	assert.Contains(t, last().ToolNames(), "mcp__docs__look")

	assert.Contains(t, w.Run("trust", "revoke").Output(), "no longer trusted")
	id = e.begin("again")
	e.choose(e.Until("method", "session/request_permission"), "reject-once")
	require.Equal(t, "end_turn", e.outcome(id))
	assert.NotContains(t, last().ToolNames(), "mcp__docs__look")
}

func TestAServerWhoseScriptHasChangedIsNotStarted(t *testing.T) {
	w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("done") })
	put := func(path, content string) { dshtest.WriteFile(t, filepath.Join(w.Cwd, path), content) }
	put(".git/HEAD", "")
	put(".mcp.json", `{"mcpServers": {"local": {"command": "sh", "args": ["a.sh"]}}}`)
	put("a.sh", "touch trusted")
	assert.Contains(t, w.Run("trust", "grant").Output(), ".mcp.json (trusted)")
	w.Headless("go")
	assert.FileExists(t, filepath.Join(w.Cwd, "trusted"))

	put("a.sh", "touch untrusted")
	assert.Contains(t, w.Headless("go").Errors(), "a.sh has changed since it was trusted")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "untrusted"))
}
