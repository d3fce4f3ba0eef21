package mcp_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// peer returns the program of a package in testdata/peers/package.json.
func peer(t *testing.T, name string) string {
	modules := os.Getenv("DSH_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("DSH_TEST_NODE_MODULES does not name an install of testdata/peers/package.json")
	}
	return filepath.Join(modules, "@modelcontextprotocol", name, "dist", "index.js")
}

func TestServerEverything(t *testing.T) {
	program := peer(t, "server-everything")
	check := func(t *testing.T, r rig) {
		assert.Equal(t, "Echo: 你好", r.Call(nil, "mcp__s__echo", `{"message": "你好"}`).Text)
		assert.Contains(t, r.Call(nil, "mcp__s__get-sum", `{"a": 2, "b": 3}`).Text, "is 5")
		// This server's PNG is damaged only in its metadata, which is left out.
		assert.Contains(t, r.Call(nil, "mcp__s__get-tiny-image", "").Text, "[image 1, 20x20 pixels]")
		assert.Contains(t, r.Call(nil, "mcp__s__get-resource-links", `{"count": 2}`).Text, "[resource link: ")
		assert.ErrorIs(t, r.Call(nil, "mcp__s__get-resource-links", `{"count": 1000}`).Err, tools.InvalidArgs, "its schema has a maximum")
		weather := r.Call(nil, "mcp__s__get-structured-content", `{"location": "Chicago"}`)
		assert.Regexp(t, `"structuredContent":\{.*"temperature":`, string(jsonx.Must(weather.Value)))
		assert.NotContains(t, r.Logs(), "WARN")
	}
	t.Run("stdio", func(t *testing.T) {
		check(t, boot(t, fmt.Sprintf("serverName: s, transport: stdio, command: node, args: [%q], %s", program, patient)))
	})
	t.Run("streamable-http", func(t *testing.T) {
		listener := listen(t)
		address := listener.Addr().(*net.TCPAddr)
		require.NoError(t, listener.Close())
		cmd := exec.Command("node", program, "streamableHttp")
		cmd.Env = []string{fmt.Sprint("PORT=", address.Port)}
		start(t, cmd)
		dshtest.Eventually(t, func() bool {
			conn, err := net.DialTCP("tcp", nil, address)
			return err == nil && conn.Close() == nil
		}, "the server listens")
		check(t, boot(t, overHTTP(fmt.Sprintf("http://%s/mcp", address), patient)))
	})
}

func TestServerFilesystem(t *testing.T) {
	r := boot(t, fmt.Sprintf("serverName: s, transport: stdio, command: node, args: [%q, .], %s", peer(t, "server-filesystem"), patient))
	require.NoError(t, r.Call(nil, "mcp__s__write_file", `{"path": "a.txt", "content": "one\n"}`).Err)
	require.NoError(t, r.Call(nil, "mcp__s__edit_file", `{"path": "a.txt", "edits": [{"oldText": "one", "newText": "two"}]}`).Err)
	assert.Equal(t, "two\n", r.Call(nil, "mcp__s__read_text_file", `{"path": "a.txt"}`).Text)
	assert.FileExists(t, filepath.Join(r.Cwd, "a.txt"))
	assert.ErrorIs(t, r.Call(nil, "mcp__s__read_text_file", `{"path": "missing.txt"}`).Err, mcp.ToolFailed)
}
