// Package mcpserver is dsh mcp, which offers the tools of WASM plugins to any MCP client.
package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
)

const maxMessageBytes = 16 << 20

// Command returns dsh mcp.
func Command(launcher apps.Launcher) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve your WASM plugins' tools to an MCP client, on standard input and output",
		Long: `Serve the tools of your WASM plugins to an MCP client, on standard input and output.
When a plugin is added, rebuilt or removed, the client is told that the tools have changed.

The shell and file tools are never offered. Nor, without --agents, are workflow, ralph
and the tools of any other plugin with the workflowEngine grant: their agents spend your
API key, and run commands and edit files in this directory without the client asking you.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(loginCommand(launcher), logoutCommand(launcher))
	agents := cmd.Flags().Bool("agents", false, "also offer the tools that start agents, such as workflow and ralph")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return launcher.Boot(cmd.Context(), func(c *cordis.Context) error {
			limits := serve.DefaultLimits()
			return serve.Connect(cmd.Context(), c, limits, func(ctx context.Context, link serve.Link) error {
				return run(ctx, link, *agents)
			})
		})
	}
	return cmd
}

type server struct {
	c       *cordis.Context
	life    context.Context
	mcp     *sdk.Server
	agents  bool // offer the tools that can start them
	offered map[string]version

	mu     sync.Mutex
	caller *agent.Agent
}

// version differs after any reload of a tool, even one that keeps its schemas.
type version struct {
	tool   *tools.Tool
	module string
}

func run(ctx context.Context, link serve.Link, agents bool) error {
	c := link.Context
	if _, err := apps.Need(c, tools.Key); err != nil {
		return err
	}
	about := &sdk.Implementation{Name: "dsh", Version: link.Version}
	capabilities := &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}}
	options := &sdk.ServerOptions{Capabilities: capabilities}
	s := &server{c: c, life: ctx, agents: agents, mcp: sdk.NewServer(about, options)}
	changed := wake.New()
	err := errors.Join(
		tools.Changed.On(c, func(struct{}) error { changed.Send(); return nil }),
		loader.Reloaded.On(c, func(loader.Report) error { changed.Send(); return nil }),
	)
	if err != nil {
		return err
	}
	s.refresh()
	ended := make(chan error, 1)
	transport := &sdk.IOTransport{
		Reader:        io.NopCloser(link.In),
		Writer:        unclosable{link.Out},
		MaxLineLength: maxMessageBytes,
	}
	go func() { ended <- s.mcp.Run(ctx, transport) }()
	for {
		select {
		case <-changed:
			s.refresh()
		case err := <-ended:
			if err != nil {
				return fmt.Errorf("cannot go on talking to the MCP client "+
					"(one JSON-RPC message of up to %d MiB on each line): %w", maxMessageBytes>>20, err)
			}
			return nil
		}
	}
}

type unclosable struct{ io.Writer }

func (unclosable) Close() error { return nil }

// refresh brings the offer up to date. The SDK tells the client of each difference.
func (s *server) refresh() {
	modules := map[string]string{}
	for _, row := range loader.Key.Use(s.c).Rows() {
		if row.Kind == "wasm" && (s.agents || !slices.Contains(row.Grants, string(workflow.Key))) {
			modules[row.ID] = row.Hash
		}
	}
	offered := map[string]version{}
	if registry, ok := tools.Key.Get(s.c); ok {
		for _, tool := range registry.List(nil) {
			module, ok := modules[tool.Owner]
			if !ok {
				continue
			}
			offered[tool.Name] = version{tool, module}
			if offered[tool.Name] != s.offered[tool.Name] {
				s.offer(tool)
			}
		}
	}
	for name := range s.offered {
		if _, kept := offered[name]; !kept {
			s.mcp.RemoveTools(name)
		}
	}
	s.offered = offered
}

func (s *server) offer(tool *tools.Tool) {
	spec := &sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Parameters}
	// Clients take no other kind of output schema.
	if output, _ := jsonx.Decode[map[string]any](tool.Output); output["type"] == "object" {
		spec.OutputSchema = tool.Output
	}
	s.mcp.AddTool(spec, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result := s.call(ctx, tool.Name, request.Params.Arguments)
		content := []sdk.Content{&sdk.TextContent{Text: result.Text}}
		answer := &sdk.CallToolResult{Content: content, IsError: result.Err != nil}
		if result.Err == nil && spec.OutputSchema != nil {
			answer.StructuredContent = result.Value
		}
		return answer, nil
	})
}

func (s *server) call(ctx context.Context, name string, arguments json.RawMessage) tools.Result {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	caller, err := s.liveCaller()
	if err != nil {
		return tools.Failure(err)
	}
	if string(arguments) == "null" {
		arguments = nil
	}
	return conversation.CallTool(ctx, s.c, caller, name, string(arguments))
}

// liveCaller returns the one agent that the tools act for, unless a reload has ended it.
func (s *server) liveCaller() (_ *agent.Agent, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caller == nil || conversation.Live(s.c, s.caller.ID()) == nil {
		s.caller, err = conversation.StartCaller(s.c)
	}
	return s.caller, err
}
