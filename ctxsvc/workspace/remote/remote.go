// Package remote gives the world of another machine.
//
// The far end is dsh itself, with only the plugins that make up a world. Each call to it is a
// stream on one connection, and only this end opens any. A file here holds both ends of one
// service: its methods, the proxy that calls them, and the function that serves them.
package remote

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote/transport"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

// The codes of other machines.
const (
	Unreachable fault.Code = "REMOTE_UNREACHABLE" // The call was not sent.
	Lost        fault.Code = "REMOTE_LOST"        // The call may have taken effect.
)

func errUnreachable(host string, why error) error {
	return Unreachable.Errorf("cannot work on %s: %w", host, why)
}

type config struct {
	Hosts     map[string][]string `json:"hosts,omitzero" doc:"the command that reaches a host in the place of ssh, such as [docker, exec, -i, NAME]"`
	SSH       []string            `json:"ssh,omitzero" doc:"the ssh program, and options of your own"`
	PassEnv   []string            `json:"passEnv,omitzero" doc:"secret variables of your shell that these commands need"`
	TimeoutMs int                 `json:"timeoutMs,omitzero" min:"1" doc:"milliseconds of silence after which a machine counts as lost"`
}

func (c config) Validate() error {
	const problem = "must name a program"
	if len(c.SSH) == 0 {
		return schema.Violations{{Path: schema.Path{"ssh"}, Problem: problem}}
	}
	for host, command := range c.Hosts {
		if len(command) == 0 {
			return schema.Violations{{Path: schema.Path{"hosts", host}, Problem: problem}}
		}
	}
	return nil
}

type service struct {
	config
	c       *cordis.Context
	info    *launch.Info
	plugins func() []plugin.Definition
	listen  func() error
	life    context.Context

	mu       sync.Mutex
	machines map[string]*machine
}

// Plugin provides [world.MachinesKey]. The program must pass the same plugins to [ServeIfFarEnd].
func Plugin(onEveryMachine func() []plugin.Definition) plugin.Definition {
	defaults := config{SSH: []string{"ssh"}, TimeoutMs: 20_000}
	return plugin.Define("remote", defaults, func(c *cordis.Context, config config) error {
		s := &service{config: config, c: c, info: launch.Key.Use(c), plugins: onEveryMachine}
		s.machines, s.listen = map[string]*machine{}, sync.OnceValue(s.addListeners)
		life, end := context.WithCancel(s.info.Context())
		s.life = life
		hangUp := func() error {
			end()
			var all sync.WaitGroup
			for _, m := range s.all() {
				all.Go(m.close)
			}
			all.Wait()
			return nil
		}
		return errors.Join(c.Defer("connections", hangUp), agent.Created.On(c, s.admit), world.MachinesKey.Provide(c, s))
	}, launch.Key)
}

// World implements [world.Machines].
func (s *service) World(ctx context.Context, host string) (world.World, error) {
	m, err := s.machine(host)
	if err != nil {
		return world.World{}, err
	}
	if ctx.Done() != nil { // Somebody is waiting who may just have mended the fault.
		m.refresh()
	}
	return m.world(ctx)
}

func (s *service) machine(host string) (*machine, error) {
	if m := s.known(host); m != nil {
		return m, nil
	}
	if err := transport.CheckHost(host); err != nil {
		return nil, errUnreachable(text.Line(host, 80), err)
	}
	if err := s.listen(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.machines[host] == nil {
		s.machines[host] = newMachine(s, host)
	}
	return s.machines[host], nil
}

func (s *service) known(host string) *machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.machines[host]
}

func (s *service) all() []*machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.machines))
}

// admit keeps a session from opening while its place cannot be reached.
func (s *service) admit(a *agent.Agent) error {
	if a.Host() == "" || a.Owner() != nil {
		return nil
	}
	_, err := world.Find(s.life, s.c, a.Place())
	return err
}

// addListeners waits for the first machine, so that local work pays for none of them.
func (s *service) addListeners() error {
	with := func(a *agent.Agent, do func(*machine)) {
		if a == nil {
			return
		}
		if m := s.known(a.Host()); m != nil {
			do(m)
		}
	}
	beforeTurn := func(_ context.Context, turn *agent.Turn) error {
		with(turn.Agent, (*machine).refresh)
		return nil
	}
	beforeTool := func(ctx context.Context, call *tools.Call, next cordis.Next[tools.Decision]) (tools.Decision, error) {
		with(call.Agent, (*machine).refresh)
		return next(ctx)
	}
	observed := func(o fs.Observation) error {
		with(o.Agent, func(m *machine) { m.files.remember(o) })
		return nil
	}
	disposed := func(a *agent.Agent) error {
		with(a, func(m *machine) { dismiss.notify(m.current(), a.ID()) })
		return nil
	}
	deleted := func(ids []string) error {
		for _, m := range s.all() {
			forgetSessions.notify(m.current(), ids)
		}
		return nil
	}
	return errors.Join(
		agent.TurnStarting.On(s.c, beforeTurn, cordis.Prepend),
		tools.PreExecute.On(s.c, beforeTool, cordis.Prepend),
		fs.Observed.On(s.c, observed),
		agent.Disposed.On(s.c, disposed),
		session.Deleted.On(s.c, deleted),
	)
}
