// Package terminal gives agents shells on pseudo-terminals, for programs that need a keyboard:
// a REPL, a debugger, a prompt. A screen emulator turns their output into what a person would see.
package terminal

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service.
const Key cordis.Key[*Service] = "terminals"

// Changed announces, without a scope, that a terminal of an agent opened, ended or was removed.
const Changed cordis.Emit[*agent.Agent] = "terminals/change"

// The codes of terminals.
const (
	NoBackend        fault.Code = "NO_BACKEND"
	DuplicateName    fault.Code = "DUPLICATE_NAME"
	NoSession        fault.Code = "NO_SESSION"
	ForeignSession   fault.Code = "FOREIGN_SESSION"
	OwnerNotLive     fault.Code = "OWNER_NOT_LIVE"
	SendActive       fault.Code = "SEND_ACTIVE"
	ServiceDisposing fault.Code = "SERVICE_DISPOSING"
	SessionExited    fault.Code = "SESSION_EXITED"
	LimitReached     fault.Code = "TERMINAL_LIMIT_REACHED"
)

type config struct {
	Rows            int  `json:"rows,omitzero" min:"2" max:"500" doc:"the height of a screen"`
	Columns         int  `json:"cols,omitzero" min:"20" max:"1000" doc:"the width of a screen"`
	ScrollbackLines int  `json:"scrollbackLines,omitzero" min:"1" doc:"the most lines kept above a screen"`
	ScrollbackBytes int  `json:"scrollbackMaxBytes,omitzero" min:"1" doc:"the most bytes kept above a screen"`
	MaxResultBytes  int  `json:"maxResultBytes,omitzero" min:"64" doc:"the most bytes of output in one result"`
	IdleSilenceMs   int  `json:"idleSilenceMs,omitzero" min:"1" doc:"milliseconds of silence that end a send"`
	TimeoutMs       int  `json:"timeoutMs,omitzero" min:"1" doc:"the most milliseconds that a send waits"`
	MaxPerAgent     int  `json:"maxPerAgent,omitzero" min:"1" doc:"how many terminals one agent may have"`
	Preload         bool `json:"preload,omitzero" doc:"offer the tools from the first request on"`
}

// Service holds the terminals. Each belongs to one agent, and ends with it.
type Service struct {
	config
	c *cordis.Context

	mu       sync.Mutex
	sessions []*Session // The oldest comes first.
	opened   int
}

// Plugin provides [Key] and registers the terminal tools.
func Plugin() plugin.Definition {
	defaults := config{
		Rows: 40, Columns: 160, ScrollbackLines: 10_000, ScrollbackBytes: 4 << 20, MaxResultBytes: 256 << 10,
		IdleSilenceMs: 3000, TimeoutMs: 30_000, MaxPerAgent: 10,
	}
	return plugin.Define("terminal", defaults, func(c *cordis.Context, config config) error {
		s := &Service{config: config, c: c}
		return errors.Join(Key.Provide(c, s), s.toolkit().Register(c))
	}, tools.Key, prompt.Key)
}

// List returns an agent's terminals, oldest first. One that has ended stays until the agent closes it.
func (s *Service) List(owner *agent.Agent) []*Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ownedBy(owner)
}

func (s *Service) ownedBy(owner *agent.Agent) []*Session {
	return slices.DeleteFunc(slices.Clone(s.sessions), func(t *Session) bool { return t.owner != owner })
}

// Get returns the terminal that its owner knows by an id or a name.
func (s *Service) Get(owner *agent.Agent, id string) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.sessions {
		if t.owner == owner && (t.ID == id || id != "" && t.Name == id) {
			return t, nil
		}
	}
	if slices.ContainsFunc(s.sessions, func(t *Session) bool { return t.ID == id }) {
		return nil, ForeignSession.Errorf("terminal %s belongs to another agent", id)
	}
	return nil, NoSession.Errorf("there is no terminal %.80q: terminals end with dsh, "+
		"and terminal_list shows those that are open", id)
}

// add gives a terminal its id and lists it.
func (s *Service) add(t *Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.ownedBy(t.owner)
	if t.Name != "" && slices.ContainsFunc(own, func(other *Session) bool { return other.Name == t.Name }) {
		return DuplicateName.Errorf("you already have a terminal named %q", t.Name)
	}
	if len(own) >= s.MaxPerAgent {
		return LimitReached.Errorf("you already have %d terminals: close one with terminal_close", len(own))
	}
	s.opened++
	t.ID = fmt.Sprint("pty-", s.opened)
	s.sessions = append(s.sessions, t)
	return nil
}

func (s *Service) remove(t *Session) {
	s.mu.Lock()
	s.sessions = slices.DeleteFunc(s.sessions, func(other *Session) bool { return other == t })
	s.mu.Unlock()
	s.announce(t)
}

func (s *Service) announce(t *Session) { Changed.Notify(s.c, t.owner) }
