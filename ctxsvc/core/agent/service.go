package agent

import (
	"context"
	"errors"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "agents"

// DefaultsKey is the service that says which model a new top-level agent uses.
const DefaultsKey cordis.Key[func() (Options, error)] = "agentDefaultModel"

// The codes of agents.
const (
	NoLoop  fault.Code = "NO_AGENT_LOOP"
	NotLive fault.Code = "AGENT_NOT_LIVE"
	Busy    fault.Code = "AGENT_BUSY"
)

// Service creates agents and knows the live ones.
type Service struct {
	c        *cordis.Context
	sessions *session.Service
	live     sync.Map // id to *Agent
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Simple("agent", func(c *cordis.Context) error {
		return Key.Provide(c, &Service{c: c, sessions: session.Key.Use(c)})
	}, session.Key)
}

// Spec describes an agent to start.
type Spec struct {
	// Header describes the new session, or names the one to resume by its ID.
	Header  session.Header
	Resume  bool
	Seed    []session.Event
	Options Options
	Owner   *Agent
	// Setup runs before anyone else can find the agent. It may register things
	// and log events, but must not send input.
	Setup func(*Agent) error
}

// Get returns a live agent, or nil.
func (s *Service) Get(id string) *Agent {
	found, _ := s.live.Load(id)
	a, _ := found.(*Agent)
	return a
}

// All returns the live agents, in no order.
func (s *Service) All() (agents []*Agent) {
	for _, a := range s.live.Range {
		agents = append(agents, a.(*Agent))
	}
	return agents
}

// Start creates or resumes an agent, which lives until it is disposed, c is
// undone or the loop unloads. After a failure nothing of it is left.
func (s *Service) Start(c *cordis.Context, spec Spec) (*Agent, error) {
	loop, ok := LoopKey.Get(s.c)
	if !ok {
		return nil, NoLoop.Errorf("no agent loop is running: enable the agent-loop row")
	}
	if host, dir := launch.SplitPlace(spec.Header.Cwd); host == "" && spec.Owner != nil {
		spec.Header.Cwd = launch.JoinPlace(spec.Owner.Host(), dir) // A child is on its parent's machine.
	}
	life, err := loop.Context.NewScope("agent")
	if err != nil {
		return nil, err
	}
	a := &Agent{life: life, loop: loop, owner: spec.Owner, outstanding: map[WorkKind]int{}}
	_, err = life.Context().Effect("parts", func(own *cordis.Context) error { return s.build(own, a, spec) })
	if err == nil {
		err = c.Tie(life)
	}
	if err != nil {
		life.Dispose()
		return nil, err
	}
	SessionStart.Notify(a.Context(), Start{a, spec.Resume})
	return a, nil
}

// build registers the parts of an agent in the reverse of their teardown: stop,
// dispose the scope, unregister the agent, unregister and close the session.
func (s *Service) build(c *cordis.Context, a *Agent, spec Spec) (err error) {
	// The session is registered on outer, which is made before the scope so as to outlive it.
	var outer *cordis.Context
	_, err = c.Effect("session", func(c *cordis.Context) error {
		outer = c
		return nil
	})
	if err != nil {
		return err
	}
	if a.scope, err = c.NewScope("agent scope"); err != nil {
		return err
	}
	outer = outer.In(a.scope)
	if spec.Resume {
		a.session, err = s.sessions.Resume(outer, spec.Header.ID)
	} else {
		a.session, err = s.sessions.Create(outer, spec.Header, spec.Seed)
	}
	if err != nil {
		return err
	}
	a.Select(spec.Options)
	if err := errors.Join(a.session.Update(a.restoreInbox), c.Defer("turn", a.stop)); err != nil {
		return err
	}
	if spec.Setup != nil {
		if err := spec.Setup(a); err != nil {
			return err
		}
	}
	if err := s.sessions.Publish(outer, a.session); err != nil {
		return err
	}
	return s.publish(outer, a)
}

func (s *Service) publish(c *cordis.Context, a *Agent) error {
	s.live.Store(a.ID(), a)
	err := c.Defer("live agent", func() error {
		s.live.Delete(a.ID())
		a.session.Mutate(func(tx *session.Tx) { tx.After(func() { Disposed.Notify(c, a) }) })
		return nil
	})
	if err != nil {
		return err
	}
	return Created.Emit(c, a)
}

// stop keeps the inbox, which is durable, for whoever resumes the session.
func (a *Agent) stop() error {
	a.session.Mutate(func(tx *session.Tx) {
		a.disposed = true
		a.CancelIn(tx, session.Cause{Kind: ByDisposal}, true)
		a.signal()
	})
	err := a.WhenIdle(context.Background())
	// The turn's goroutine may still be announcing its end, to listeners that are about to go.
	announced := make(chan struct{})
	a.session.Mutate(func(tx *session.Tx) { tx.After(func() { close(announced) }) })
	<-announced
	return err
}
