package mcpjson

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTrustCoversWhatAServerRuns(t *testing.T) {
	reading, err := parse(".mcp.json", `{"mcpServers": {
		"a": {"command": "python3", "args": ["-m", "tools.server", "data.db"]},
		"b": {"command": "npm", "args": ["run", "mcp"]}}}`)
	require.NoError(t, err)
	assert.Subset(t, reading.WithImports, []string{"tools/server.py", "tools/server/__main__.py", "package.json"})
	assert.NotContains(t, reading.Programs, "data.db")
}

// FuzzParse checks that every server which is taken from a file is shown to whoever is asked to trust it.
func FuzzParse(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "${PWD}/a.py", "args": ["-m", "b"], "env": {"A": "${B:-c}"}},
		"b": {"type": "http", "url": "https://b.test", "headers": {"A": "b"}}}}`)
	f.Fuzz(func(t *testing.T, content string) {
		reading, err := parse(".mcp.json", content)
		if err != nil {
			require.ErrorContains(t, err, ".mcp.json")
			return
		}
		for name := range reading.Value.(servers) {
			require.Contains(t, strings.Join(reading.Lines, "\n"), name+":")
		}
	})
}

func TestNamesInOtherScriptsStayApart(t *testing.T) {
	assert.Equal(t, "my_db-1", serverName("my.db-1"))
	assert.Regexp(t, `^\w{8}_2$`, serverName("文档 2"))
	assert.NotEqual(t, serverName("文档"), serverName("搜索"))
}
