package mcp

import (
	"context"
	"net/url"
	"regexp"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/mcp/oauth"
	"github.com/dsh-go/dsh/runtime/schema"
)

// The transports.
const (
	Stdio          = "stdio"
	StreamableHTTP = "streamable-http"
	SSE            = "sse" // It is what servers spoke before streamable-http.
)

// Config describes one server. Start from [Defaults].
type Config struct {
	ServerName string `json:"serverName" doc:"names the server's tools: 1 to 32 letters, digits, _ and -, which no other row has"`
	Transport  string `json:"transport" enum:"stdio,streamable-http,sse" doc:"how the server is reached"`

	Command string            `json:"command,omitzero" doc:"stdio: the program, which is run without a shell"`
	Args    []string          `json:"args,omitzero" doc:"stdio: its arguments"`
	Env     map[string]string `json:"env,omitzero" doc:"stdio: added to an environment from which secrets are removed"`
	Cwd     string            `json:"cwd,omitzero" doc:"stdio: its directory; the launch directory by default"`

	URL     string            `json:"url,omitzero" doc:"streamable-http and sse: the endpoint"`
	Headers map[string]string `json:"headers,omitzero" doc:"streamable-http and sse: sent with each request"`
	OAuth   oauth.Config      `json:"oauth,omitzero" doc:"streamable-http and sse: how dsh mcp login signs in"`

	ToolCallTimeoutMs  int64     `json:"toolCallTimeoutMs,omitzero" min:"1" doc:"how long each call may take"`
	StartupTimeoutMs   int64     `json:"startupTimeoutMs,omitzero" min:"1" doc:"how long loading waits for the tools; a slower server's arrive later"`
	FailOnStartupError bool      `json:"failOnStartupError,omitzero" doc:"fail the row if the tools are not there by then, instead of warning"`
	Reconnect          Reconnect `json:"reconnect,omitzero" doc:"how a lost server is sought again"`

	// BeforeConnect, if set, runs before each attempt to start or reach the server. Its error fails that attempt.
	BeforeConnect func(context.Context) error `json:"-"`
}

// Reconnect says how a lost server is sought again.
type Reconnect struct {
	Enabled        bool  `json:"enabled,omitzero" doc:"whether to try at all"`
	InitialDelayMs int64 `json:"initialDelayMs,omitzero" min:"1" doc:"the first delay, which then doubles"`
	MaxDelayMs     int64 `json:"maxDelayMs,omitzero" min:"1" doc:"the longest delay, and how long a connection must last to reset the count"`
	MaxAttempts    int   `json:"maxAttempts,omitzero" min:"1" doc:"how many attempts in a row may fail before the tools are removed"`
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
	validName := regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)
	refuse(!validName.MatchString(c.ServerName), "must be 1 to 32 letters, digits, _ and -", "serverName")
	reversed := c.Reconnect.InitialDelayMs > c.Reconnect.MaxDelayMs
	refuse(reversed, "must not exceed maxDelayMs", "reconnect", "initialDelayMs")
	misplaced := "does not go with transport " + c.Transport
	switch c.Transport {
	case Stdio:
		refuse(c.Command == "", "is required with transport stdio", "command")
		refuse(c.URL != "", misplaced, "url")
		refuse(len(c.Headers) > 0, misplaced, "headers")
	case StreamableHTTP, SSE:
		endpoint, err := url.Parse(c.URL)
		isHTTP := err == nil && endpoint.Host != "" && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
		refuse(!isHTTP, "must be an http or https address", "url")
		refuse(c.Command != "", misplaced, "command")
		refuse(len(c.Args) > 0, misplaced, "args")
		refuse(len(c.Env) > 0, misplaced, "env")
		refuse(c.Cwd != "", misplaced, "cwd")
		for name, value := range c.Headers {
			refuse(!validHeader(name, value), "is not a valid HTTP header", "headers", name)
		}
	default:
		refuse(true, "must be stdio, streamable-http or sse", "transport")
	}
	if len(violations) > 0 {
		return violations
	}
	return nil
}

// validHeader follows RFC 9110: a name is a token, and a value has no control character but the tab.
func validHeader(name, value string) bool {
	token := regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	control := regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
	return token.MatchString(name) && !control.MatchString(value)
}

func milliseconds(n int64) time.Duration { return time.Duration(min(n, 1<<42)) * time.Millisecond }
