package mcpserver_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

const greeter = "apps/cli/mcpserver/testdata/greeter"

// world has the greeter installed, and its next version beside the workspace.
func world(t testing.TB) (w *dshtest.World, installed, rebuilt string) {
	w = dshtest.NewWorld(t, nil)
	installed, rebuilt = filepath.Join(w.Home, "plugins", "greeter.wasm"), filepath.Join(w.Cwd, "next")
	dshtest.WriteFile(t, installed, dshtest.Guest(t, greeter))
	dshtest.WriteFile(t, rebuilt, dshtest.Guest(t, greeter, "word=Welcome"))
	return w, installed, rebuilt
}

func TestServesPluginsAcrossReloads(t *testing.T) {
	w, installed, rebuilt := world(t)
	w.Env = append(w.Env, "DSH_TOOLS_MODE=code") // which is about models, not clients
	cmd := w.Command("mcp")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	var written bytes.Buffer
	stdout, pipe := io.Pipe()
	cmd.Stdout = io.MultiWriter(&written, pipe)
	process := w.Launch(cmd)

	var announced atomic.Int32
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { announced.Add(1) },
	}).Connect(t.Context(), &sdk.IOTransport{Reader: io.NopCloser(stdout), Writer: stdin}, nil)
	require.NoError(t, err)
	names := func() (names []string) {
		for tool, err := range client.Tools(t.Context(), nil) {
			require.NoError(t, err)
			names = append(names, tool.Name)
		}
		return names
	}
	greet := func(args any) *sdk.CallToolResult {
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "greet", Arguments: args})
		require.NoError(t, err)
		return result
	}
	change := func(err error) {
		require.NoError(t, err)
		dshtest.Eventually(t, func() bool { return announced.Swap(0) > 0 }, "the change is announced")
	}
	ada := map[string]any{"name": "Ada"}

	assert.Equal(t, []string{"greet"}, names())
	_, err = client.CallTool(t.Context(), &sdk.CallToolParams{Name: "bash", Arguments: map[string]any{"command": "true"}})
	assert.ErrorContains(t, err, "unknown tool")
	assert.Equal(t, map[string]any{"text": "Hello, Ada"}, greet(ada).StructuredContent)
	assert.True(t, greet(nil).IsError)

	change(os.Rename(rebuilt, installed))
	assert.Equal(t, map[string]any{"text": "Welcome, Ada"}, greet(ada).StructuredContent)
	change(os.Remove(installed))
	assert.NotContains(t, names(), "greet")

	require.NoError(t, stdin.Close())
	assert.Equal(t, 0, process.Exit())
	require.NoError(t, pipe.Close())
	for line := range strings.Lines(written.String()) {
		_, err := jsonrpc.DecodeMessage([]byte(line))
		assert.NoError(t, err, line)
	}
}

func TestToolsThatStartAgentsAreOfferedOnRequest(t *testing.T) {
	transport := &sdk.CommandTransport{Command: dshtest.NewWorld(t, nil).Command("mcp", "--agents")}
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	defer client.Close()
	list, err := client.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, list.Tools, 2)
	assert.Equal(t, []string{"ralph", "workflow"}, []string{list.Tools[0].Name, list.Tools[1].Name})
}

func TestPassesOverAByteOrderMarkAndStopsOnASignal(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	cmd := w.Command("mcp")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	process := w.Launch(cmd)
	fmt.Fprintln(stdin, "\uFEFF"+`{"jsonrpc": "2.0", "id": 1, "method": "ping"}`)
	dshtest.Eventually(t, func() bool { return process.Output() != "" }, "it answers")
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	assert.Equal(t, 0, process.Exit())
}

func TestOfficialTypeScriptClient(t *testing.T) {
	modules := os.Getenv("DSH_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("DSH_TEST_NODE_MODULES does not name an install of ctxsvc/mcp/testdata/peers/package.json")
	}
	w, installed, rebuilt := world(t)
	cmd := exec.Command("node", "testdata/client.cjs", dshtest.Binary(t), rebuilt, installed)
	cmd.Env = append(cmd.Env, w.Env...)
	cmd.Env = append(cmd.Env, "NODE_PATH="+modules)
	client := w.Launch(cmd)
	require.Equal(t, 0, client.Exit())
	assert.JSONEq(t, `{"listed": true, "before": {"text": "Hello, Ada"}, "after": {"text": "Welcome, Ada"}, "refused": true, "errors": []}`, client.Output())
}

func TestLoginConnectsNoRow(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer site.Close()
	w := dshtest.NewWorld(t, nil)
	const row = "- insert: [{id: m, name: mcp-client, config: {serverName: s, transport: streamable-http, url: %q, failOnStartupError: %v}}]"
	for _, strict := range []bool{false, true} {
		dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), fmt.Sprintf(row, site.URL, strict))
		login := w.Start("mcp", "login", "s")
		assert.NotZero(t, login.Exit())
		assert.Contains(t, login.Errors(), "cannot sign in")
		assert.NotContains(t, login.Errors(), "dsh mcp login")
	}
}
