// Package mcp offers the tools and resources of Model Context Protocol servers to agents.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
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

// ConfigKey holds the config of the row with a serverName.
func ConfigKey(serverName string) cordis.Key[Config] { return cordis.Key[Config]("mcp:" + serverName) }

type configOnlyKey struct{}

// ConfigOnly marks the context of a launch whose rows provide their [ConfigKey] and connect to nothing.
func ConfigOnly(ctx context.Context) context.Context {
	return context.WithValue(ctx, configOnlyKey{}, true)
}

// Plugin connects to one server.
func Plugin() plugin.Definition {
	return plugin.Define("mcp-client", Defaults(), func(c *cordis.Context, config Config) error {
		if err := ConfigKey(config.ServerName).Provide(c, config); err != nil {
			return fmt.Errorf("serverName %q is in use: give each server its own (%w)", config.ServerName, err)
		}
		if launch.Key.Use(c).Context().Value(configOnlyKey{}) != nil {
			return nil
		}
		return mount(context.Background(), c, config, config.ServerName)
	}, launch.Key, tools.Key, prompt.Key, subprocess.Key)
}

// Mount connects to a server and keeps its tools in c's scope until c is undone.
// It waits for them no longer than ctx and the config allow. After an error
// nothing is left.
func Mount(ctx context.Context, c *cordis.Context, config Config) error {
	return mount(ctx, c, config, "URL") // Without a row, only its address names it to dsh mcp login.
}

func mount(ctx context.Context, c *cordis.Context, config Config, loginName string) error {
	if err := config.Validate(); err != nil {
		return fmt.Errorf("MCP server %q: %w", config.ServerName, err)
	}
	registry, hasTools := tools.Key.Get(c)
	info, hasInfo := launch.Key.Get(c)
	if !hasTools || !hasInfo {
		return errors.New("an MCP server needs the tools and launch services")
	}
	started := make(chan error, 1)
	s := &server{Config: config, registry: registry, info: info, loginName: loginName}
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
