package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote/transport"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// retryAfter keeps the many small calls of a step from each waiting for a machine that is down.
// A new turn or tool call tries again at once.
const retryAfter = 30 * time.Second

// machine is another machine, across any number of connections to it.
type machine struct {
	*service
	host  string
	files *files

	known      atomic.Pointer[world.World] // It is set by the first connection.
	latest     atomic.Pointer[connection]
	failure    atomic.Pointer[dialFailure]
	dialling   chan struct{} // It is a lock that a cancelled call stops waiting for.
	roundTrips atomic.Int64
}

type dialFailure struct {
	err error
	at  time.Time
}

// connection is one run of the far end. Handles and what was probed do not outlast it.
type connection struct {
	machine *machine
	session *yamux.Session
	probes  probes
}

func newMachine(s *service, host string) *machine {
	m := &machine{service: s, host: host, dialling: make(chan struct{}, 1)}
	m.files = &files{machine: m}
	return m
}

func (m *machine) world(ctx context.Context) (world.World, error) {
	if m.known.Load() == nil {
		if _, err := m.connect(ctx); err != nil {
			return world.World{}, err
		}
	}
	return *m.known.Load(), nil
}

// current returns nil while there is no connection.
func (m *machine) current() *connection {
	if conn := m.latest.Load(); conn != nil && !conn.session.IsClosed() {
		return conn
	}
	return nil
}

// refresh has the next call find out anew whether the machine is up, and what its files are.
func (m *machine) refresh() {
	m.failure.Store(nil)
	if conn := m.current(); conn != nil {
		conn.probes.expire()
	}
}

func (m *machine) connect(ctx context.Context) (*connection, error) {
	if conn := m.current(); conn != nil {
		return conn, nil
	}
	select {
	case m.dialling <- struct{}{}:
		defer func() { <-m.dialling }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if conn := m.current(); conn != nil {
		return conn, nil
	}
	if failed := m.failure.Load(); failed != nil && time.Since(failed.at) < retryAfter {
		return nil, failed.err
	}
	conn, err := m.dial(ctx)
	if err != nil {
		err = errUnreachable(m.host, err)
		if ctx.Err() == nil {
			m.failure.Store(&dialFailure{err, time.Now()})
		}
		return nil, err
	}
	m.latest.Store(conn)
	return conn, nil
}

func (conn *connection) connect(context.Context) (*connection, error) { return conn, nil }

func (m *machine) dial(ctx context.Context) (*connection, error) {
	if m.life.Err() != nil {
		return nil, errors.New("dsh is stopping")
	}
	timeout := time.Duration(m.TimeoutMs) * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	rows, err := m.rows()
	if err != nil {
		return nil, err
	}
	pipe, err := transport.Open(ctx, m.transportOptions(timeout))
	if err != nil {
		return nil, err
	}
	conn := &connection{machine: m}
	if _, err = fmt.Fprintln(pipe, m.TimeoutMs); err == nil {
		conn.session, err = yamux.Client(hangUp{pipe, m.life}, multiplexing(timeout))
	}
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	described, err := boot.call(ctx, conn, nil, rows)
	if err != nil {
		return nil, errors.Join(err, conn.session.Close())
	}
	m.known.CompareAndSwap(nil, new(m.worldOf(described)))
	return conn, nil
}

// hangUp waits for the far end to stop its processes only when dsh stops. At any other time
// the connection is already lost, and the calls in flight must fail without delay.
type hangUp struct {
	*transport.Pipe
	life context.Context
}

func (h hangUp) Close() error {
	if h.life.Err() == nil {
		h.Kill()
	}
	return h.Pipe.Close()
}

func (m *machine) transportOptions(timeout time.Duration) transport.Options {
	o := transport.Options{Command: m.Hosts[m.host], Version: m.info.Version, Timeout: timeout}
	if o.Command == nil {
		o.Command = transport.SSH(m.SSH, m.host)
	}
	env, all := m.info.Env.ForPrograms(), m.info.Env.All(launch.FromProcess)
	for name, value := range all {
		if slices.Contains(m.PassEnv, name) {
			env[name] = value
		}
	}
	for name, value := range env {
		o.Env = append(o.Env, name+"="+value)
	}
	o.Warn = func(line string) { m.c.Logger().Warn(m.host + ": " + line) }
	o.Copying = func(bytes int64) { m.c.Logger().Info(fmt.Sprintf("copying dsh to %s (%d MB)", m.host, bytes>>20)) }
	return o
}

// multiplexing is the same at both ends, each of which hangs up on a silent other.
func multiplexing(timeout time.Duration) *yamux.Config {
	c := yamux.DefaultConfig()
	c.KeepAliveInterval, c.ConnectionWriteTimeout = timeout/4, timeout
	c.AcceptBacklog, c.MaxStreamWindowSize = 1024, 1<<20
	c.StreamCloseTimeout, c.StreamOpenTimeout = 0, 0 // A half-closed stream is a call that is being cancelled.
	c.LogOutput = io.Discard
	return c
}

// rows returns those of this end that the far end is to run too.
func (m *machine) rows() (rows []row, _ error) {
	tree, ok := loader.Key.Get(m.c)
	if !ok {
		return nil, errors.New("this program has no rows to run there")
	}
	plugins := m.plugins()
	for _, status := range tree.Rows() {
		isNamed := func(d plugin.Definition) bool { return d.Name == status.Name }
		if status.State == loader.Disabled || status.State == cordis.Failed || !slices.ContainsFunc(plugins, isNamed) {
			continue
		}
		config, err := tree.Config(m.c, status)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{status.Name, config})
	}
	return rows, nil
}

// worldOf has a proxy for each service that the far end has.
func (m *machine) worldOf(d description) world.World {
	w := world.World{Host: m.host, Platform: d.Platform, UserHome: d.UserHome, Home: d.Home}
	w.Cwd = cmp.Or(d.UserHome, "/") // ssh starts there, but another transport may start anywhere.
	for _, s := range services() {
		if slices.Contains(d.Services, s.name) {
			s.proxy(m, &w)
		}
	}
	return w
}

func (m *machine) close() {
	m.dialling <- struct{}{}
	defer func() { <-m.dialling }()
	if conn := m.latest.Load(); conn != nil {
		conn.session.Close()
	}
}
