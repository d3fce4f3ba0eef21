// Package mcp offers the tools of Model Context Protocol servers to agents.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/ctxsvc/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// The codes of a call, beside [tools.TimedOut].
const (
	Unavailable fault.Code = "MCP_UNAVAILABLE" // the server could not be reached, or was lost
	ToolFailed  fault.Code = "MCP_TOOL_ERROR"  // the server answered with an error
)

// The transports.
const (
	Stdio          = "stdio"
	StreamableHTTP = "streamable-http"
)

// Config describes one server. Start from [Defaults].
type Config struct {
	ServerName string `json:"serverName" doc:"Names the server's tools: 1 to 32 letters, digits, _ and -."`
	Transport  string `json:"transport" enum:"stdio,streamable-http"`

	Command string            `json:"command,omitzero" doc:"stdio: the program. No shell is involved."`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero" doc:"stdio: added to an environment from which secrets are removed."`
	Cwd     string            `json:"cwd,omitzero" doc:"stdio: the launch directory by default."`

	URL     string            `json:"url,omitzero" doc:"streamable-http: the endpoint."`
	Headers map[string]string `json:"headers,omitzero"`

	ToolCallTimeoutMs  int64     `json:"toolCallTimeoutMs,omitzero" min:"1"`
	StartupTimeoutMs   int64     `json:"startupTimeoutMs,omitzero" min:"1" doc:"How long loading waits for the tools. A slower server's arrive later."`
	FailOnStartupError bool      `json:"failOnStartupError,omitzero" doc:"Fail, instead of loading with no tools."`
	Reconnect          Reconnect `json:"reconnect,omitzero"`
}

// Reconnect says how a lost server is sought again. The delay doubles.
type Reconnect struct {
	Enabled        bool  `json:"enabled,omitzero"`
	InitialDelayMs int64 `json:"initialDelayMs,omitzero" min:"1"`
	MaxDelayMs     int64 `json:"maxDelayMs,omitzero" min:"1" doc:"Also how long a connection must last to reset the count."`
	MaxAttempts    int   `json:"maxAttempts,omitzero" min:"1"`
}

// Defaults returns a config that lacks only the server's name and whereabouts.
func Defaults() Config {
	return Config{ToolCallTimeoutMs: 60_000, StartupTimeoutMs: 10_000,
		Reconnect: Reconnect{Enabled: true, InitialDelayMs: 500, MaxDelayMs: 30_000, MaxAttempts: 10}}
}

// Validate checks that the config names a server and fits its transport.
func (c Config) Validate() error {
	var violations schema.Violations
	refuse := func(wrong bool, problem string, path ...any) {
		if wrong {
			violations = append(violations, schema.Violation{Path: path, Problem: problem})
		}
	}
	refuse(!regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`).MatchString(c.ServerName), "must be 1 to 32 letters, digits, _ and -", "serverName")
	refuse(c.Reconnect.InitialDelayMs > c.Reconnect.MaxDelayMs, "must not exceed maxDelayMs", "reconnect", "initialDelayMs")
	misplaced := "does not go with transport " + c.Transport
	switch c.Transport {
	case Stdio:
		refuse(c.Command == "", "is required with transport stdio", "command")
		refuse(c.URL != "", misplaced, "url")
		refuse(len(c.Headers) > 0, misplaced, "headers")
	case StreamableHTTP:
		endpoint, err := url.Parse(c.URL)
		refuse(err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https", "must be an http or https address", "url")
		refuse(c.Command != "", misplaced, "command")
		refuse(len(c.Args) > 0, misplaced, "args")
		refuse(len(c.Env) > 0, misplaced, "env")
		refuse(c.Cwd != "", misplaced, "cwd")
		for name, value := range c.Headers {
			refuse(!httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value), "is not a valid HTTP header", "headers", name)
		}
	default:
		refuse(true, "must be stdio or streamable-http", "transport")
	}
	if len(violations) > 0 {
		return violations
	}
	return nil
}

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

func milliseconds(n int64) time.Duration { return time.Duration(min(n, 1<<42)) * time.Millisecond }
