package mcp

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	// handshakeVersion is the newest protocol that begins with initialize. It is tried
	// first, because older servers exit or fall silent at any other opening.
	handshakeVersion = "2025-11-25"
	// minPatience leaves time for a command that first downloads its server.
	minPatience = time.Minute
	maxTools    = 2000
)

// server keeps one MCP server connected and its tools registered.
type server struct {
	Config
	c         *cordis.Context
	registry  *tools.Service
	info      *launch.Info
	loginName string // It is what dsh mcp login takes for this server.

	link    atomic.Pointer[link] // the latest; never nil once there are tools
	offered []*cordis.Effect
}

// link is one connection.
type link struct {
	*sdk.ClientSession
	life    context.Context // its cause says why the connection ended
	end     context.CancelCauseFunc
	changed wake.Signal // It is sent when the server's tools or resources change.
}

// keepConnected sends the outcome of its first attempt to started.
func (s *server) keepConnected(ctx context.Context, started chan<- error) {
	attempts, delay := 0, milliseconds(s.Reconnect.InitialDelayMs)
	for {
		token := s.storedToken()
		l, err := s.connect(ctx)
		if started != nil {
			started <- err
			started = nil
		}
		if err == nil {
			began := time.Now()
			if err = s.follow(l); ctx.Err() == nil {
				s.warn("was lost", err)
			}
			if time.Since(began) > milliseconds(s.Reconnect.MaxDelayMs) {
				attempts, delay = 0, milliseconds(s.Reconnect.InitialDelayMs)
			}
		}
		if ctx.Err() != nil || !s.Reconnect.Enabled {
			return
		}
		if errors.Is(err, errUnauthorized) { // Trying again is no use until the user has signed in.
			s.awaitSignIn(ctx, token)
		}
		attempts++
		if attempts > s.Reconnect.MaxAttempts {
			s.withdraw()
			what := fmt.Sprintf("is given up after %d attempts to reconnect, and has no tools", s.Reconnect.MaxAttempts)
			s.warn(what, err)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			delay = min(2*delay, milliseconds(s.Reconnect.MaxDelayMs))
		}
	}
}

// connect returns a connection whose tools are registered.
func (s *server) connect(ctx context.Context) (*link, error) {
	l, err := s.open(ctx, handshakeVersion)
	if isAnswer(err) { // it may know only newer protocols
		l, _ = s.open(ctx, "") // if not, the first refusal says more
	}
	if l == nil {
		return nil, err
	}
	if err := s.refresh(l); err != nil {
		l.close(err)
		return nil, context.Cause(l.life)
	}
	return l, nil
}

func (s *server) patience() time.Duration { return max(minPatience, milliseconds(s.StartupTimeoutMs)) }

func (s *server) open(ctx context.Context, version string) (_ *link, err error) {
	if s.BeforeConnect != nil {
		if err := s.BeforeConnect(ctx); err != nil {
			return nil, err
		}
	}
	l := &link{changed: wake.New()}
	l.life, l.end = context.WithCancelCause(ctx)
	defer time.AfterFunc(s.patience(), func() { l.end(fmt.Errorf("no answer within %s", s.patience())) }).Stop()
	client := sdk.NewClient(&sdk.Implementation{Name: "dsh", Version: s.info.Version}, &sdk.ClientOptions{
		Capabilities:               &sdk.ClientCapabilities{},
		ResourceListChangedHandler: func(context.Context, *sdk.ResourceListChangedRequest) { l.changed.Send() },
		ToolListChangedHandler:     func(context.Context, *sdk.ToolListChangedRequest) { l.changed.Send() },
	})
	transport := s.overHTTP(l)
	if s.Transport == Stdio {
		transport = &program{server: s, link: l}
	}
	options := &sdk.ClientSessionOptions{ProtocolVersion: version}
	if l.ClientSession, err = client.Connect(l.life, transport, options); err != nil {
		if l.life.Err() != nil {
			err = context.Cause(l.life)
		}
		l.end(err)
		return nil, err
	}
	go func() { l.end(errors.Join(l.Wait(), sdk.ErrConnectionClosed)) }()
	return l, nil
}

// lose ends the connection, and returns why.
func (l *link) lose(why error) error {
	l.end(why)
	return why
}

func (l *link) close(why error) {
	l.end(why) // first, because Close waits for the calls in flight
	_ = l.Close()
}

// follow keeps up with the server's tools, and returns why the connection ended.
func (s *server) follow(l *link) error {
	defer l.close(nil)
	for {
		select {
		case <-l.life.Done():
			return context.Cause(l.life)
		case <-l.changed:
			if err := s.refresh(l); err != nil && l.life.Err() == nil {
				s.warn("changed its tools, and the new ones cannot be used", err)
			}
		}
	}
}

// refresh replaces the tools. A list that cannot be had leaves the old ones, and
// one that cannot be registered leaves none.
func (s *server) refresh(l *link) error {
	listed, err := s.list(l)
	if err != nil {
		return fmt.Errorf("cannot list its tools: %w", err)
	}
	for _, tool := range s.resourceTools(l) {
		if !slices.ContainsFunc(listed, func(own tools.Tool) bool { return own.Name == tool.Name }) {
			listed = append(listed, tool)
		}
	}
	s.link.Store(l)
	register := func(c *cordis.Context) error {
		if err := s.registry.Register(c, listed...); err != nil {
			return err
		}
		return s.instruct(c, l, listed)
	}
	offered, err := s.c.Replace(s.offered, "tools", register)
	s.withdraw()
	if err == nil {
		s.offered = append(s.offered, offered)
	}
	return err
}

func (s *server) withdraw() {
	for _, effect := range s.offered {
		effect.Dispose()
	}
	s.offered = nil
}

func (s *server) list(l *link) (listed []tools.Tool, err error) {
	if offers := l.InitializeResult().Capabilities; offers == nil || offers.Tools == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(l.life, s.patience())
	defer cancel()
	names := map[string]bool{}
	for cursor, pages := "", 1; ; pages++ {
		page, err := l.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		if pages > maxTools || len(listed)+len(page.Tools) > maxTools {
			return nil, fmt.Errorf("the list has more than %d tools or pages", maxTools)
		}
		for _, tool := range exactTools(page) {
			if names[tool.Name] {
				return nil, fmt.Errorf("the name %q appears twice", tool.Name)
			}
			names[tool.Name] = true
			listed = append(listed, s.bridge(tool))
		}
		if cursor = page.NextCursor; cursor == "" {
			return listed, nil
		}
	}
}

// explain words an error. Of an HTTP server's address, any other part of which may
// be a key, it shows only the host.
func (s *server) explain(err error) string {
	message := err.Error()
	if refused, ok := errors.AsType[*refusal](err); ok {
		message = refused.Error() // The SDK adds nothing that helps.
	}
	if s.Transport != Stdio {
		request := regexp.MustCompile(`(Get|Post|Delete) "(?:[^"\\]|\\.)*"`)
		message = request.ReplaceAllLiteralString(message, s.endpoint().Host)
	}
	return text.Line(message, 2000)
}

func (s *server) warn(what string, err error) {
	s.c.Logger().Warn(fmt.Sprintf("MCP server %q %s: %s", s.ServerName, what, s.explain(err)))
}

// isAnswer tells a server's own refusal from a failure to reach it, which the SDK
// reports in the same form.
func isAnswer(err error) bool {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.isFinal()
	}
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && answer.Code != rejectedByTransport
}
