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

	"github.com/dsh-go/dsh/ctxsvc/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const name = "web-app"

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
	s := new(server)
	return plugin.Define(name, config{IdleMs: 600_000}, func(c *cordis.Context, config config) error {
		return errors.Join(s.attach(c, config), launch.AppKey.Provide(c, s.main))
	}, launch.Key)
}

type flags struct {
	host    string
	port    uint16
	trusted []string
	noOpen  bool
}

// parse returns [pflag.ErrHelp] once it has printed the help.
func parse(args []string, stdout io.Writer) (f flags, err error) {
	set := pflag.NewFlagSet("web", pflag.ContinueOnError)
	set.StringVar(&f.host, "host", "127.0.0.1", "listen on this one `ADDRESS`")
	set.Uint16Var(&f.port, "port", 3080, "listen on this `PORT`; 0 takes any free one")
	set.StringArrayVar(&f.trusted, "trusted-host", nil, "also answer to this `HOST[:PORT]`, such as a proxy's (repeatable)")
	set.BoolVar(&f.noOpen, "no-open", false, "do not open a browser")
	set.Usage = func() { fmt.Fprint(stdout, help+set.FlagUsages()) }
	set.SetOutput(io.Discard)
	if err = set.Parse(args); err == nil && set.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", set.Arg(0))
	}
	if err != nil {
		return f, fmt.Errorf("%w (see dsh web --help; dsh's own flags go first)", err)
	}
	return f, nil
}

func (f flags) listen() (*net.TCPListener, error) {
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(f.host, strconv.Itoa(int(f.port))))
	if err != nil {
		return nil, fmt.Errorf("--host: %w", err)
	}
	if address.IP == nil || address.IP.IsUnspecified() {
		return nil, fmt.Errorf("--host %q would offer this machine's shell to every network that it is on: give one address, or forward the port with ssh -L", f.host)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another port with --port", err)
	}
	return listener, nil
}

func (s *server) main(ctx context.Context, args []string) int {
	if err := s.run(ctx, args); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(s.info().Stderr, "dsh:", err)
		return 1
	}
	return launch.ServerExitCode(ctx)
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
	site := &http.Server{Handler: gate.guard(s.routes(ctx)), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 256 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }}
	defer site.Close()
	go func() { stop(site.Serve(listener)) }()
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			if _, signalled := errors.AsType[launch.Signalled](context.Cause(ctx)); signalled {
				return nil
			}
			return context.Cause(ctx)
		}
		if gone := s.row.Load().gone.Load(); gone != nil && time.Since(*gone) > rowGrace {
			return errors.New("the server has stopped, because its row (" + name + ") was disabled or removed")
		}
		s.releaseIdle()
	}
}
