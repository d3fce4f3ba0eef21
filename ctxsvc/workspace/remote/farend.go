package remote

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote/transport"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// shutdownLimit bounds the far end's life after the connection's. Its keeper then kills what is left.
const shutdownLimit = 10 * time.Second

const boot method[[]row, description] = "boot"

// row is a plugin for the far end to run.
type row struct {
	Name   string
	Config []byte
}

// description is what the far end says of its world.
type description struct {
	Platform, UserHome, Home string
	Services                 []string
}

// ServeIfFarEnd does not return in a dsh that another has started, through ssh or the like.
func ServeIfFarEnd(version string, onEveryMachine func() []plugin.Definition) {
	if len(os.Args) < 2 || os.Args[1] != transport.Flag {
		return
	}
	if len(os.Args) == 2 {
		if err := serveStandardStreams(version, onEveryMachine()); err != nil {
			fmt.Fprintln(os.Stderr, "dsh:", err)
			os.Exit(1)
		}
	}
	os.Exit(0)
}

// pipes are the standard streams. Closing them would not wake a reader, so it only says that all is over.
type pipes struct {
	io.Reader
	io.Writer
	close func() error
}

func (p pipes) Close() error { return p.close() }

func serveStandardStreams(version string, plugins []plugin.Definition) error {
	signals, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	root := cordis.New(slog.New(warnings{out: os.Stderr}))
	info, err := describeLaunch(version, root.Logger())
	if err != nil {
		return err
	}
	if err := errors.Join(launch.Key.Provide(root, info), transport.Greet(os.Stdout, version)); err != nil {
		return err
	}
	stdin := bufio.NewReader(os.Stdin)
	var timeoutMs int
	if _, err := fmt.Fscanln(stdin, &timeoutMs); err != nil {
		return err
	}
	// Unlike the standard input itself, this pipe can be closed under its reader.
	input, feed := io.Pipe()
	go func() {
		_, err := io.Copy(feed, stdin)
		feed.CloseWithError(err)
	}()
	link, err := yamux.Server(pipes{input, os.Stdout, input.Close}, multiplexing(time.Duration(timeoutMs)*time.Millisecond))
	if err != nil {
		return err
	}
	go func() {
		select {
		case <-signals.Done():
			go link.Close()
		case <-link.CloseChan():
		}
		time.Sleep(shutdownLimit)
		os.Exit(1)
	}()
	newServer(root, plugins).run(link)
	root.Instance().Dispose()
	return nil
}

func describeLaunch(version string, log *slog.Logger) (*launch.Info, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	home := os.Getenv("DSH_HOME")
	if home == "" {
		home = filepath.Join(os.Getenv("HOME"), ".dsh")
	}
	if !filepath.IsAbs(home) {
		return nil, errors.New("set HOME or DSH_HOME to an absolute path")
	}
	// With these, bash takes itself for the shell of a login, and would read ~/.bashrc before each command.
	environ := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "SSH_CLIENT=") || strings.HasPrefix(variable, "SSH2_CLIENT=")
	})
	return &launch.Info{
		Version: version, Home: home, Cwd: cwd, PluginDirs: []string{filepath.Join(home, "plugins")},
		Env:    launch.ReadEnv(environ, home, home, func(err error) { log.Debug(err.Error()) }),
		Stdout: io.Discard, Stderr: os.Stderr,
	}, nil
}

func newServer(c *cordis.Context, plugins []plugin.Definition) *server {
	s := &server{c: c, methods: map[string]decoder{}}
	s.agents.c, s.agents.run = c, rand.Text()
	boot.serve(s, func(_ *request, rows []row) (description, error) { return s.boot(plugins, rows) })
	serveStandIns(s)
	serveTools(s)
	serveProcedures(s)
	serveShell(s)
	for _, service := range services() {
		service.serve(s)
	}
	return s
}

// boot mounts the rows over what stand-ins and tools need. It reads no config of this machine.
func (s *server) boot(plugins []plugin.Definition, rows []row) (d description, _ error) {
	for _, core := range []plugin.Definition{session.Plugin(), agent.Plugin(), prompt.Plugin(), tools.Plugin()} {
		plugins, rows = append(plugins, core), append(rows, row{Name: core.Name})
	}
	var instances []*cordis.Instance
	err := s.agents.provide()
	for _, r := range rows {
		instance, mountErr := s.mount(plugins, r)
		instances, err = append(instances, instance), errors.Join(err, mountErr)
	}
	if err != nil {
		return d, err
	}
	s.c.Settle()
	for _, instance := range instances {
		if err := instance.Status().Err; err != nil {
			return d, fmt.Errorf("%s: %w", instance.Name(), err)
		}
	}
	w := world.Of(s.c, nil)
	s.world.Store(&w)
	d = description{Platform: w.Platform, UserHome: w.UserHome, Home: w.Home}
	for _, service := range services() {
		if service.has(w) {
			d.Services = append(d.Services, service.name)
		}
	}
	return d, nil
}

func (s *server) mount(plugins []plugin.Definition, r row) (*cordis.Instance, error) {
	at := slices.IndexFunc(plugins, func(d plugin.Definition) bool { return d.Name == r.Name })
	if at < 0 {
		return nil, fmt.Errorf("the dsh there has no plugin %s", r.Name)
	}
	apply, err := plugins[at].Configure(r.Config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	return s.c.Mount(cordis.Plugin{Name: r.Name, Inject: plugins[at].Inject, Apply: apply})
}
