// Package web is the front end that serves a browser app on a local port.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const pluginName = "web-app"

const help = `Usage: dsh web [flags]

Serves the browser app, prints a link that signs one browser in, and opens it.

Flags:
`

// rowGrace is how long the server waits for its row to come back from a reload.
const rowGrace = 3 * time.Second

type config struct {
	IdleMs int `json:"idleMs,omitzero" min:"1" doc:"how long an agent that has no work and that no tab shows stays in memory"`
}

// Plugin provides [launch.AppKey]. The server, its agents and the open questions
// belong to the program and not to the row, so that reloading the row costs none of them.
func Plugin() plugin.Definition {
	s := newServer()
	return plugin.Define(pluginName, config{IdleMs: 600_000}, func(c *cordis.Context, config config) error {
		return errors.Join(s.attach(c, config), apps.Provide(c, s.run))
	}, launch.Key)
}

type flags struct {
	host    string
	port    uint16
	trusted []string
	noOpen  bool
}

func parse(args []string, stdout io.Writer) (f flags, err error) {
	set := pflag.NewFlagSet("dsh web", pflag.ContinueOnError)
	set.StringVar(&f.host, "host", "127.0.0.1", "listen on this one `ADDRESS`")
	set.Uint16Var(&f.port, "port", 3080, "listen on this `PORT`; 0 takes any free one")
	set.StringArrayVar(&f.trusted, "trusted-host", nil,
		"also answer to this `HOST[:PORT]`, such as a proxy's (repeatable)")
	set.BoolVar(&f.noOpen, "no-open", false, "do not open a browser")
	if err = apps.ParseFlags(set, help, args, stdout); err == nil && set.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q (see dsh web --help)", set.Arg(0))
	}
	return f, err
}

func (f flags) listen() (*net.TCPListener, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(f.host, strconv.Itoa(int(f.port))))
	if err != nil {
		return nil, fmt.Errorf("--host: %w", err)
	}
	if address.IP == nil || address.IP.IsUnspecified() {
		return nil, fmt.Errorf("--host %q would offer this machine's shell to every network that it is on: "+
			"give one address, or forward the port with ssh -L", f.host)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port with --port", err)
	}
	return listener, nil
}

func (s *server) run(ctx context.Context, args []string) error {
	f, err := parse(args, s.info().Stdout)
	if err != nil {
		return err
	}
	listener, err := f.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	gate, err := newGate(s.info(), f, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	defer gate.close()
	if !f.noOpen {
		go gate.openBrowser()
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	site := &http.Server{
		Handler:           gate.guard(s.routes(ctx)),
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    256 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	defer site.Close()
	go func() { stop(site.Serve(listener)) }()
	return s.housekeep(ctx)
}

// housekeep closes idle conversations until the server has to stop.
func (s *server) housekeep(ctx context.Context) error {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			if _, signalled := errors.AsType[launch.Signalled](context.Cause(ctx)); signalled {
				return launch.Exit(launch.ServerExitCode(ctx))
			}
			return context.Cause(ctx)
		}
		if gone := s.row.Load().gone.Load(); gone != nil && time.Since(*gone) > rowGrace {
			return errors.New("the server has stopped, because its row (" + pluginName + ") was disabled or removed")
		}
		s.conversations.CloseIdle(time.Duration(s.row.Load().IdleMs)*time.Millisecond, s.watched)
	}
}
