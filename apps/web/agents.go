package web

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/session"
)

// keeper holds the agents that the app has started.
type keeper struct {
	starting sync.Mutex // held while one is started or let go

	mu         sync.Mutex
	kept       map[string]*kept
	selections map[string]llm.Config // of those let go, since a choice is logged only with a request
}

type kept struct {
	agent    *agent.Agent
	used     time.Time
	users    int
	commands map[*context.CancelFunc]none
}

func (k *keeper) remembered(id string) (selection llm.Config, ok bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	selection, ok = k.selections[id]
	return selection, ok
}

func (k *keeper) commanding(id string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.kept[id] != nil && len(k.kept[id].commands) > 0
}

// command returns the context for a command to an agent in use, which stop ends.
func (k *keeper) command(ctx context.Context, id string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	k.mu.Lock()
	defer k.mu.Unlock()
	commands := k.kept[id].commands
	commands[&cancel] = none{}
	return ctx, func() {
		cancel()
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(commands, &cancel)
	}
}

func (k *keeper) stopCommands(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if held := k.kept[id]; held != nil {
		for cancel := range held.commands {
			(*cancel)()
		}
	}
}

// agent returns a live agent, or nil.
func (s *server) agent(id string) *agent.Agent {
	if agents, ok := agent.Key.Get(s.c()); ok {
		return agents.Get(id)
	}
	return nil
}

// start ties the agent to the loop and not to our row, whose reload it then survives.
func (s *server) start(spec agent.Spec) (*agent.Agent, error) {
	loop, err := apps.Need(s.c(), agent.LoopKey)
	if err != nil {
		return nil, err
	}
	return apps.StartAgent(loop.Context, spec)
}

// with calls use with the agent that spec describes, starting it unless it is live.
func (s *server) with(spec agent.Spec, use func(*agent.Agent) error) error {
	a, held, err := s.hold(spec)
	if err != nil {
		return err
	}
	defer func() {
		s.agents.mu.Lock()
		held.users, held.used = held.users-1, time.Now()
		s.agents.mu.Unlock()
		_ = s.nudge("", true)
	}()
	return use(a)
}

func resume(id string) agent.Spec { return agent.Spec{Header: session.Header{ID: id}, Resume: true} }

func (s *server) hold(spec agent.Spec) (a *agent.Agent, held *kept, err error) {
	k, id := &s.agents, spec.Header.ID
	k.starting.Lock()
	defer k.starting.Unlock()
	if a = s.agent(id); a != nil {
		err = checkTopLevel(a.Session().Header())
	} else {
		selection, _ := k.remembered(id)
		spec.Options = optionsOf(selection)
		if store, ok := session.StoreKey.Get(s.c()); ok && spec.Resume {
			summary, _ := store.Stat(id) // starting gives the same error
			err = checkTopLevel(summary.Header)
		}
		if err == nil {
			a, err = s.start(spec)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.kept == nil {
		k.kept, k.selections = map[string]*kept{}, map[string]llm.Config{}
	}
	if held = k.kept[a.ID()]; held == nil {
		held = &kept{commands: map[*context.CancelFunc]none{}}
		k.kept[a.ID()] = held
	}
	delete(k.selections, id)
	held.agent = a
	held.users++
	return a, held, nil
}

func checkTopLevel(header session.Header) error {
	if header.Origin == session.OriginSubagent {
		return errors.New("this is a subagent's session, which only its parent can write to")
	}
	return nil
}

// releaseIdle lets go of the agents that have had no work and no viewer for a while.
func (s *server) releaseIdle() {
	k, limit := &s.agents, time.Duration(s.row.Load().IdleMs)*time.Millisecond
	k.starting.Lock()
	defer k.starting.Unlock()
	var idle []*agent.Agent
	k.mu.Lock()
	var unused []*kept
	for _, held := range k.kept {
		if held.users == 0 {
			unused = append(unused, held)
		}
	}
	k.mu.Unlock()
	for _, held := range unused { // nobody else touches these while starting is held
		if s.watched(held.agent.ID()) || s.hasWork(held.agent) {
			held.used = time.Now()
		} else if time.Since(held.used) > limit {
			idle = append(idle, held.agent)
		}
	}
	for _, a := range idle {
		selection := a.Selection()
		k.mu.Lock()
		delete(k.kept, a.ID())
		k.selections[a.ID()] = selection
		k.mu.Unlock()
		a.Dispose()
	}
}

func (s *server) hasWork(a *agent.Agent) (busy bool) {
	a.Session().View(func(tx *session.Tx) { busy = !a.Settled(tx) || a.Owed(tx)[agent.OwedJob] > 0 })
	agents, ok := agent.Key.Get(s.c())
	return busy || ok && slices.ContainsFunc(agents.All(), func(child *agent.Agent) bool { return child.Owner() == a && child.Status() == agent.Running })
}
