// Package mcp offers the tools of Model Context Protocol servers to agents.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// The codes of a call, beside [tools.TimedOut].
const (
	Unavailable fault.Code = "MCP_UNAVAILABLE" // the server could not be reached, or was lost
	ToolFailed  fault.Code = "MCP_TOOL_ERROR"  // the server answered with an error
)

// Plugin connects to one server.
func Plugin() plugin.Definition {
	return plugin.Define("mcp-client", Defaults(), func(c *cordis.Context, config Config) error {
		if err := cordis.Key[struct{}]("mcp:"+config.ServerName).Provide(c, struct{}{}); err != nil {
			return fmt.Errorf("serverName %q is in use: give each server its own (%w)", config.ServerName, err)
		}
		return Mount(context.Background(), c, config)
	}, launch.Key, tools.Key, subprocess.Key)
}

// Mount connects to a server and keeps its tools in c's scope until c is undone.
// It waits for them no longer than ctx and the config allow. After an error
// nothing is left.
func Mount(ctx context.Context, c *cordis.Context, config Config) error {
	if err := config.Validate(); err != nil {
		return fmt.Errorf("MCP server %q: %w", config.ServerName, err)
	}
	registry, hasTools := tools.Key.Get(c)
	info, hasInfo := launch.Key.Get(c)
	if !hasTools || !hasInfo {
		return errors.New("an MCP server needs the tools and launch services")
	}
	started := make(chan error, 1)
	s := &server{Config: config, registry: registry, info: info}
	mounted, err := c.Effect("MCP server "+config.ServerName, func(c *cordis.Context) error {
		s.c = c
		return c.Go("connection", func(ctx context.Context) { s.keepConnected(ctx, started) })
	})
	if err != nil {
		return err
	}
	select {
	case err = <-started:
	case <-time.After(milliseconds(config.StartupTimeoutMs)):
		err = fmt.Errorf("no answer within %d ms (startupTimeoutMs)", config.StartupTimeoutMs)
	case <-ctx.Done():
		mounted.Dispose()
		return context.Cause(ctx)
	}
	if err != nil && config.FailOnStartupError {
		mounted.Dispose()
		return Unavailable.Errorf("MCP server %q did not start: %s", config.ServerName, s.explain(err))
	} else if err != nil {
		s.warn("did not start, so it has no tools for now", err)
	}
	return nil
}
