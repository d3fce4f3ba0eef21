package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
)

const serveFlag = "-serve-mcp"

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	if len(os.Args) == 3 && os.Args[1] == serveFlag {
		fmt.Fprintln(os.Stderr, serve(os.Args[2]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// serve makes this process an MCP server with a quirk.
func serve(quirk string) error {
	options := &sdk.ServerOptions{PageSize: 2}
	switch quirk {
	case "mute":
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	case "scripted":
		return serveScripted()
	case "late":
		if _, err := os.ReadFile("gate"); err != nil {
			return err
		}
	case "once":
		if err := os.Mkdir("started", 0o700); err != nil {
			return err
		}
	case "modern":
		options.SupportedProtocolVersions = sdk.SupportedProtocolVersions()[:1]
	}
	if count, ok := strings.CutPrefix(quirk, "tools-"); ok {
		return serveMany(count)
	}
	server := newServer(options)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*sdk.ListToolsResult); ok {
				if _, err := os.Stat("duplicate"); err == nil {
					list.Tools = append(list.Tools, list.Tools...)
				}
			}
			if quirk == "endless" && method == "tools/list" {
				return &sdk.ListToolsResult{NextCursor: "more"}, nil
			}
			return result, err
		}
	})
	if format, ok := strings.CutPrefix(quirk, "http-"); ok {
		listener, err := net.FileListener(os.NewFile(3, "listener"))
		if err != nil {
			return err
		}
		return http.Serve(listener, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
			&sdk.StreamableHTTPOptions{JSONResponse: format == "json"}))
	}
	fmt.Print("Starting up...\r\n\n{\"level\": \"info\"}\n\uFEFF")
	return server.Run(context.Background(), &sdk.StdioTransport{})
}

func newServer(options *sdk.ServerOptions) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "fixture"}, options)
	type arguments struct {
		Text string `json:"text,omitempty"`
	}
	add := func(name string, run func(context.Context, *sdk.CallToolRequest, string) string) {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(ctx context.Context, request *sdk.CallToolRequest, args arguments) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, request, args.Text)}}}, nil, nil
		})
	}
	simple := func(name string, run func(string) string) {
		add(name, func(_ context.Context, _ *sdk.CallToolRequest, text string) string { return run(text) })
	}
	echo := func(text string) string { return text }
	simple("echo", echo)
	simple("dotted.name", echo)
	simple("env", os.Getenv)
	simple("pid", func(string) string { return fmt.Sprint(os.Getpid()) })
	simple("huge", func(string) string { return strings.Repeat("x", 17<<20) })
	simple("die", func(string) string { fmt.Fprintln(os.Stderr, "last words"); os.Exit(3); return "" })
	simple("freeze", func(string) string { return fmt.Sprint(syscall.Kill(os.Getpid(), syscall.SIGSTOP)) })
	simple("grow", func(name string) string { server.RemoveTools("env"); simple(name, echo); return "grown" })
	add("hang", func(ctx context.Context, _ *sdk.CallToolRequest, _ string) string { <-ctx.Done(); return "" })
	add("header", func(_ context.Context, request *sdk.CallToolRequest, name string) string {
		return request.Extra.Header.Get(name)
	})

	type count struct {
		N any `json:"n"`
	}
	sdk.AddTool(server, &sdk.Tool{Name: "bounded", InputSchema: json.RawMessage(`{"$schema": "https://json-schema.org/draft/2020-12/schema",
		"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer", "minimum": 1}}}`)},
		func(_ context.Context, _ *sdk.CallToolRequest, args count) (*sdk.CallToolResult, any, error) {
			return nil, args, nil
		})
	// These answer with their arguments.
	for name, output := range map[string]string{"typed": `"type": "string"`, "loosely-typed": `"$ref": "other.json", "pattern": "(?=x)"`} {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type": "object"}`),
			OutputSchema: json.RawMessage(`{"type": "object", "properties": {"s": {` + output + `}}}`)},
			func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				result := new(sdk.CallToolResult)
				return result, json.Unmarshal(request.Params.Arguments, result)
			})
	}
	return server
}
