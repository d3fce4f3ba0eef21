package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
)

var invalidInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// mcpConfigs translates the editor's servers, whose names may be any text. One that
// cannot be used is logged and left out.
func mcpConfigs(servers []acp.McpServer, cwd string, logger *slog.Logger) (configs []mcp.Config) {
	for _, server := range servers {
		var name string
		var headers []acp.HttpHeader
		config := mcp.Defaults()
		switch {
		case server.Stdio != nil:
			name, config.Transport, config.Cwd, config.Env = server.Stdio.Name, mcp.Stdio, cwd, map[string]string{}
			config.Command, config.Args = server.Stdio.Command, server.Stdio.Args
			for _, variable := range server.Stdio.Env {
				config.Env[variable.Name] = variable.Value
			}
		case server.Http != nil:
			name, headers = server.Http.Name, server.Http.Headers
			config.Transport, config.URL = mcp.StreamableHTTP, server.Http.Url
		case server.Sse != nil:
			name, headers = server.Sse.Name, server.Sse.Headers
			config.Transport, config.URL = mcp.SSE, server.Sse.Url
		}
		config.Headers = map[string]string{}
		for _, header := range headers {
			config.Headers[header.Name] = header.Value
		}
		name = cmp.Or(invalidInName.ReplaceAllString(name, "_"), "server")
		config.ServerName = fmt.Sprintf("%.32s", name)
		isTaken := func(other mcp.Config) bool { return other.ServerName == config.ServerName }
		for n := 2; slices.ContainsFunc(configs, isTaken); n++ {
			config.ServerName = fmt.Sprintf("%.26s-%d", name, n)
		}
		if err := config.Validate(); err != nil {
			logger.Warn(fmt.Sprintf("MCP server %q is left out: %v", config.ServerName, err))
			continue
		}
		configs = append(configs, config)
	}
	return configs
}

// mountAll gives the servers' tools to one agent. A server that does not start is
// logged and tried again, and fails nothing.
func mountAll(ctx context.Context, a *agent.Agent, configs []mcp.Config) error {
	errs := make([]error, len(configs))
	var mounting sync.WaitGroup
	for i, config := range configs {
		mounting.Go(func() { errs[i] = mcp.Mount(ctx, a.Context(), config) })
	}
	mounting.Wait()
	return errors.Join(errs...)
}
