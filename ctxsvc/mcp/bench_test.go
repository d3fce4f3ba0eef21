package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// serveMany offers tools with schemas of a usual size, which answer with their text.
func serveMany(count string) error {
	n, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "fixture"}, nil)
	for i := range n {
		input := fmt.Sprintf(`{"type": "object", "required": ["text"], "properties": {
			"text": {"type": "string", "description": "What tool %d is to answer with"},
			"limit": {"type": "integer", "minimum": 1, "description": "The most results"},
			"order": {"type": "string", "enum": ["newest", "oldest"]},
			"labels": {"type": "array", "items": {"type": "string"}}}}`, i)
		server.AddTool(&sdk.Tool{Name: fmt.Sprint("t", i), Description: strings.Repeat("Echoes a text. ", 10), InputSchema: json.RawMessage(input)},
			func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				args, err := jsonx.Decode[map[string]string](request.Params.Arguments)
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: args["text"]}}}, err
			})
	}
	return server.Run(context.Background(), &sdk.StdioTransport{})
}

func textOfSize(bytes int) string { return strings.Repeat("a line of the text.\n", bytes/20) }

// BenchmarkProgram times whole runs of dsh, which start a stdio server and stop it.
// The processor time includes the server's.
func BenchmarkProgram(b *testing.B) {
	run := func(name string, tools int, input string, args ...string) {
		b.Run(name, func(b *testing.B) {
			w := dshtest.NewWorld(b, nil)
			if tools > 0 {
				dshtest.WriteFile(b, filepath.Join(w.Home, "cordis.patch.yml"),
					"- insert: [{id: s, name: mcp-client, config: {"+stdio(b, fmt.Sprint("tools-", tools), "failOnStartupError: true")+"}}]")
			}
			w.Run("--version")
			var used time.Duration
			for b.Loop() {
				cmd := w.Command(args...)
				cmd.Stdin = strings.NewReader(input)
				require.Zero(b, w.Launch(cmd).Exit())
				used += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(used.Seconds()*1000/float64(b.N), "cpu-ms")
		})
	}
	run("no server", 0, "", "tool", "list")
	run("list 10", 10, "", "tool", "list")
	run("list 1000", 1000, "", "tool", "list")
	for name, bytes := range map[string]int{"call 100 B": 100, "call 1 MB": 1_000_000} {
		run(name, 10, string(jsonx.Must(map[string]string{"text": textOfSize(bytes)})), "tool", "call", "mcp__s__t0", "-")
	}
}

// BenchmarkMount and BenchmarkCall run the client in this process, where it can be profiled.
func BenchmarkMount(b *testing.B) {
	for _, tools := range []int{10, 1000} {
		b.Run(fmt.Sprint(tools, " tools"), func(b *testing.B) {
			r := boot(b, stdio(b, "tools-1", patient))
			config := mcp.Defaults()
			config.ServerName, config.Transport, config.FailOnStartupError = "many", mcp.Stdio, true
			config.Command, config.Args = self(b), []string{serveFlag, fmt.Sprint("tools-", tools)}
			b.ReportAllocs()
			for b.Loop() {
				a := r.Agent()
				require.NoError(b, mcp.Mount(b.Context(), a.Context(), config))
				a.Dispose()
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	for _, bytes := range []int{100, 1_000_000} {
		b.Run(fmt.Sprint(bytes, " B each way"), func(b *testing.B) {
			r := boot(b, stdio(b, "tools-1", patient))
			args := string(jsonx.Must(map[string]string{"text": textOfSize(bytes)}))
			b.ReportAllocs()
			for b.Loop() {
				require.Len(b, r.Call(nil, "mcp__s__t0", args).Text, bytes)
			}
		})
	}
}
