// Package acp is the front end for editors, over the Agent Client Protocol.
package acp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/serve"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

const help = `Usage: dsh --profile acp

Serves the Agent Client Protocol on standard input and output. Give this command
to your editor as a custom agent.
`

type config struct {
	Provider string `json:"provider,omitzero" doc:"with model, what sessions use instead of the default model"`
	Model    string `json:"model,omitzero" doc:"that provider's model"`
	serve.Limits
}

func (c config) Validate() error {
	if (c.Provider == "") != (c.Model == "") {
		return schema.Violations{{Problem: "needs both provider and model, or neither"}}
	}
	return nil
}

// Plugin provides [launch.AppKey].
func Plugin() plugin.Definition {
	return plugin.Define("acp", config{Limits: serve.DefaultLimits()}, func(c *cordis.Context, config config) error {
		return serve.Provide(c, help, config.Limits, func(ctx context.Context, link serve.Link) error {
			s := &server{Link: link, config: config, conversations: conversation.New(link.Context)}
			return s.run(ctx)
		})
	}, launch.Key)
}

// server is one connection. Its exported methods are those of the protocol.
type server struct {
	serve.Link
	config        config
	conversations *conversation.Controller
	conn          *acp.AgentSideConnection
	threads       sync.Map // acp.SessionId to *thread

	reattaching sync.Mutex // Without it, two threads could share one agent.
}

func (s *server) run(ctx context.Context) error {
	if err := conversation.HandleAsks(s.Context, s.approve, s.review); err != nil {
		return err
	}
	in := &input{Reader: newSieve(s.In, s.Context.Logger()), ready: make(chan struct{})}
	s.conn = acp.NewAgentSideConnection(s, s.Out, in)
	s.conn.SetLogger(slog.New(slog.DiscardHandler)) // It would log whole messages, secrets and all.
	close(in.ready)
	select {
	case <-ctx.Done():
		return nil
	case <-s.conn.Done():
	}
	switch {
	case in.err == nil:
		return errors.New("the client sent a line of more than 10 MiB, " +
			"or notifications faster than they can be handled")
	case errors.Is(in.err, io.EOF):
		return nil
	}
	return in.err
}

// answerTime is how long the last requests get after the input has ended.
const answerTime = 200 * time.Millisecond

// input holds the connection back at both ends: it starts reading as soon as it is
// made, and abandons the requests that it has just read when the input ends.
type input struct {
	io.Reader
	ready    chan struct{}
	lastRead time.Time
	err      error
}

func (in *input) Read(p []byte) (int, error) {
	<-in.ready
	n, err := in.Reader.Read(p)
	if err != nil {
		time.Sleep(time.Until(in.lastRead.Add(answerTime)))
	}
	in.lastRead, in.err = time.Now(), err
	return n, err
}
