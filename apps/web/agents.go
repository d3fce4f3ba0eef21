package web

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// keeper holds the agents that the app has opened.
type keeper struct {
	opening sync.Mutex // held while one is opened or let go

	mu   sync.Mutex
	kept map[string]*kept // by session
}

type kept struct {
	agent     *agent.Agent // nil once it has been let go
	selection llm.Config   // its model at that time, since a choice is logged only with a request
	used      time.Time
	users     int
	commands  []*context.CancelFunc // those that are running
}

// update calls change, under the lock, with a session's entry.
func (k *keeper) update(id string, change func(*kept)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.kept[id] == nil {
		k.kept[id] = new(kept)
	}
	change(k.kept[id])
}

// get returns a copy of a session's entry, which is empty if there is none.
func (k *keeper) get(id string) kept {
	k.mu.Lock()
	defer k.mu.Unlock()
	return *cmp.Or(k.kept[id], new(kept))
}

func (k *keeper) unused() (unused []kept) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, held := range k.kept {
		if held.agent != nil && held.users == 0 {
			unused = append(unused, *held)
		}
	}
	return unused
}

// runCommand gives a slash command a context that the stop button ends.
func (k *keeper) runCommand(ctx context.Context, a *agent.Agent, line string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	k.update(a.ID(), func(held *kept) { held.commands = append(held.commands, &cancel) })
	defer k.update(a.ID(), func(held *kept) {
		held.commands = slices.DeleteFunc(slices.Clone(held.commands), func(other *context.CancelFunc) bool { return other == &cancel })
	})
	_, err := conversation.Submit(ctx, a, line) // its output is in the log
	return err
}

// agent returns a live agent, or nil.
func (s *server) agent(id string) *agent.Agent {
	if agents, ok := agent.Key.Get(s.c()); ok {
		return agents.Get(id)
	}
	return nil
}

// owner is what agents are tied to: the loop and not our row, whose reload they then survive.
func (s *server) owner() *cordis.Context {
	if loop, ok := agent.LoopKey.Get(s.c()); ok {
		return loop.Context
	}
	return s.c() // starting an agent says what is missing
}

// with calls use with a session's agent, resuming the session unless it is live.
func (s *server) with(id string, use func(*agent.Agent) error) error {
	return s.withSpec(agent.Spec{Header: session.Header{ID: id}, Resume: true}, use)
}

func (s *server) withSpec(spec agent.Spec, use func(*agent.Agent) error) error {
	a, err := s.hold(spec)
	if err != nil {
		return err
	}
	defer s.overviewChanged()
	defer s.agents.update(a.ID(), func(held *kept) { held.users, held.used = held.users-1, time.Now() })
	return use(a)
}

func (s *server) hold(spec agent.Spec) (*agent.Agent, error) {
	s.agents.opening.Lock()
	defer s.agents.opening.Unlock()
	if conversation.Live(s.c(), spec.Header.ID) == nil {
		s.c().Settle() // a reload may be replacing the owner
	}
	was := s.agents.get(spec.Header.ID).selection
	spec.Options = agent.Options{Provider: was.Provider, Model: was.Model, ReasoningEffort: was.ReasoningEffort, MaxTokens: was.MaxTokens}
	a, err := conversation.Open(s.owner(), spec)
	if err == nil {
		s.agents.update(a.ID(), func(held *kept) { held.agent, held.selection, held.users = a, llm.Config{}, held.users+1 })
	}
	return a, err
}

// releaseIdle lets go of the agents that have had no work and no viewer for a while.
func (s *server) releaseIdle() {
	limit := time.Duration(s.row.Load().IdleMs) * time.Millisecond
	s.agents.opening.Lock() // so nobody begins to use one
	defer s.agents.opening.Unlock()
	for _, unused := range s.agents.unused() {
		a := unused.agent
		if s.watched(a.ID()) || hasWork(a) {
			s.agents.update(a.ID(), func(held *kept) { held.used = time.Now() })
		} else if time.Since(unused.used) > limit {
			selection := a.Selection()
			s.agents.update(a.ID(), func(held *kept) { *held = kept{selection: selection} })
			a.Dispose()
		}
	}
}

func hasWork(a *agent.Agent) (busy bool) {
	a.Session().View(func(tx *session.Tx) { busy = !a.Settled(tx) || a.Outstanding(tx)[agent.JobWork] > 0 })
	return busy || slices.ContainsFunc(conversation.Children(a), func(child *agent.Agent) bool { return child.Status() == agent.Running })
}
