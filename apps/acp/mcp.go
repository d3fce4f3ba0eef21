package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
)

var invalidInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// mcpConfigs translates the editor's servers, whose names may be any text.
func mcpConfigs(servers []acp.McpServer, cwd string) (configs []mcp.Config, _ error) {
	for i, server := range servers {
		var name string
		config := mcp.Defaults()
		switch {
		case server.Stdio != nil:
			name, config.Transport, config.Cwd, config.Env = server.Stdio.Name, mcp.Stdio, cwd, map[string]string{}
			config.Command, config.Args = server.Stdio.Command, server.Stdio.Args
			for _, variable := range server.Stdio.Env {
				config.Env[variable.Name] = variable.Value
			}
		case server.Http != nil:
			name = server.Http.Name
			config.Transport, config.URL, config.Headers = mcp.StreamableHTTP, server.Http.Url, map[string]string{}
			for _, header := range server.Http.Headers {
				config.Headers[header.Name] = header.Value
			}
		default:
			return nil, fmt.Errorf("mcpServers[%d] needs the stdio or http transport", i)
		}
		name = cmp.Or(invalidInName.ReplaceAllString(name, "_"), "server")
		config.ServerName = fmt.Sprintf("%.32s", name)
		isTaken := func(other mcp.Config) bool { return other.ServerName == config.ServerName }
		for n := 2; slices.ContainsFunc(configs, isTaken); n++ {
			config.ServerName = fmt.Sprintf("%.26s-%d", name, n)
		}
		configs = append(configs, config)
	}
	return configs, nil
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
