package lsp

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// restAfterFailure is how long edits leave alone a server that does not start or keeps crashing.
const restAfterFailure = time.Minute

// serverKey is what agents must have in common to share a server.
type serverKey struct {
	processes subprocess.Service
	root, id  string
	mode      sandbox.Mode
	online    bool
}

// server is one language server for one workspace. It outlives the crashes of its program.
type server struct {
	serverConfig
	world  world.World
	policy sandbox.Policy
	life   context.Context
	stop   context.CancelFunc
	// isSlow says that an edit gave up on it, and that it has not been quick since.
	isSlow atomic.Bool

	// The service's lock guards these.
	users     map[*agent.Agent]bool
	lastCheck chan struct{}

	turn     chan struct{} // Whoever has put a value in turn may use what follows.
	client   *client
	failedAt time.Time
}

// serving returns the servers for a file's extension, the preferred one first.
func (s *service) serving(path string) []serverConfig {
	return slices.DeleteFunc(slices.Clone(s.catalog()), func(c serverConfig) bool { return c.language(path) == "" })
}

// serverFor returns the server for a file, which need not be running. Unless it is asked for,
// there is none past the limit.
func (s *service) serverFor(a *agent.Agent, w world.World, policy sandbox.Policy, path string, asked bool) (*server, error) {
	serving := s.serving(path)
	if len(serving) == 0 {
		return nil, Unavailable.Errorf("no language server is configured for %s: use grep and read", filepath.Base(path))
	}
	if !sandbox.Within(path, policy.Workspace) {
		return nil, Unavailable.Errorf("%s is outside the workspace, %s", path, policy.Workspace)
	}
	config := serving[0]
	key := serverKey{w.Processes, policy.Workspace, config.id, policy.Mode, policy.CanUseNetwork()}
	s.mu.Lock()
	isKnown := s.servers[key] != nil
	s.mu.Unlock()
	if !isKnown {
		if _, err := w.Processes.LookPath(config.Command); err != nil {
			return nil, Unavailable.Errorf("the language server %s is not installed: use grep and read", config.Command)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.life.Err() != nil:
		return nil, errDisposed()
	case s.servers[key] != nil:
	case !asked && len(s.servers) >= s.MaxServers:
		return nil, Unavailable.Errorf("%d language servers are running", len(s.servers))
	default:
		s.servers[key] = s.newServer(config, w, policy)
	}
	// An agent whose policy has changed has no more use for what ran under the old one.
	s.leave(a, func(other serverKey) bool { return other.mode != key.mode || other.online != key.online })
	s.servers[key].users[a] = true
	return s.servers[key], nil
}

func errDisposed() error { return Disposed.Errorf("the language server was shut down") }

// newServer needs the lock.
func (s *service) newServer(config serverConfig, w world.World, policy sandbox.Policy) *server {
	created := &server{
		serverConfig: config, world: w, policy: policy,
		users: map[*agent.Agent]bool{}, turn: make(chan struct{}, 1),
	}
	created.life, created.stop = context.WithCancel(s.life)
	s.work.Go(func() {
		<-created.life.Done()
		created.turn <- struct{}{}
		created.discard()
	})
	return created
}

func (s *service) release(a *agent.Agent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leave(a, func(serverKey) bool { return true })
	return nil
}

// leave takes an agent off some servers, and stops those that have no user left. It needs the lock.
func (s *service) leave(a *agent.Agent, which func(serverKey) bool) {
	for key, used := range s.servers {
		if !used.users[a] || !which(key) {
			continue
		}
		delete(used.users, a)
		// A child's server is kept for its parent, or each child in a series would start it again.
		if a != nil && a.Owner() != nil && a.Owner().Cwd() == a.Cwd() && s.isLive(a.Owner()) {
			used.users[a.Owner()] = true
		}
		if len(used.users) == 0 {
			delete(s.servers, key)
			used.stop()
		}
	}
}

func (s *service) isLive(a *agent.Agent) bool {
	agents, ok := agent.Key.Get(s.c)
	return ok && slices.Contains(agents.All(), a)
}

// use gives work the running program, to itself. It starts the program if need be, and once more if
// that stops meanwhile. One that outlasts the limit is killed.
func (s *server) use(ctx context.Context, limit time.Duration, asked bool, work func(context.Context, *client) error) error {
	hung := tools.TimedOut.Errorf("it did not answer within %d ms", limit.Milliseconds())
	ctx, cancel := context.WithTimeoutCause(ctx, limit, hung)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	var err error
	select {
	case s.turn <- struct{}{}:
		err = s.attempt(ctx, asked, work)
		if errors.Is(err, tools.TimedOut) || errors.Is(err, MalformedResponse) {
			s.discard()
		}
		<-s.turn
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil && s.life.Err() != nil {
		return errDisposed()
	} else if err != nil {
		return fmt.Errorf("%s: %w", s.Command, err)
	}
	return nil
}

func (s *server) attempt(ctx context.Context, asked bool, work func(context.Context, *client) error) (err error) {
	if !asked && s.client == nil && time.Since(s.failedAt) < restAfterFailure {
		return Unavailable.Errorf("it failed a moment ago")
	}
	var said string
	for range 2 {
		if s.client == nil {
			if s.client, err = s.start(); err != nil {
				s.failedAt = time.Now()
				return err
			}
		}
		if err = s.client.initialize(ctx); err != nil && !errors.Is(err, errGone) {
			s.discard()
			return err
		}
		if err == nil {
			err = work(ctx, s.client)
		}
		if errors.Is(err, errOutdated) {
			s.discard()
			return s.attempt(ctx, true, work)
		} else if !errors.Is(err, errGone) {
			return err
		}
		said = s.discard()
	}
	s.failedAt = time.Now()
	return Unavailable.Errorf("it stopped twice: %s", said)
}

// discard ends the program, if there is one, and returns its last words.
func (s *server) discard() (said string) {
	if s.client != nil {
		said, s.client = s.client.close(), nil
	}
	return said
}

// worldOf returns the world of an agent, if that can have language servers.
func (s *service) worldOf(a *agent.Agent) (world.World, error) {
	return world.Require(s.c, a, fs.Key, subprocess.Key, sandbox.PolicyKey)
}
