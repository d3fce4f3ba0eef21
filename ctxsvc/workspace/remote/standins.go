package remote

import (
	"errors"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	dismiss        method[string, none]   = "agents.dismiss"
	forgetSessions method[[]string, none] = "sessions.forget"
)

// standIns are the far end's agents. Each has the header, the owner and the worktree of the one that it
// stands for, so that the providers there need not know of this package. None has a log or takes a turn.
type standIns struct {
	c   *cordis.Context
	run string // It tells this far end from those of earlier connections.

	mu       sync.Mutex
	observed map[*agent.Agent][]observation // These have yet to be sent back.
}

func (s *standIns) provide() error {
	s.observed = map[*agent.Agent][]observation{}
	return errors.Join(
		session.StoreKey.Provide(s.c, noStore{}),
		agent.LoopKey.Provide(s.c, &agent.Loop{Context: s.c}),
		fs.Observed.On(s.c, s.observe),
	)
}

// standIn is called for one call at a time.
func (s *standIns) standIn(policies sandbox.Policies, of caller) (a *agent.Agent, err error) {
	agents, _ := agent.Key.Get(s.c)
	for _, one := range of.Lineage {
		owner := a
		if a = agents.Get(one.Header.ID); a != nil {
			continue
		}
		spec := agent.Spec{Header: one.Header, Owner: owner}
		if one.Copy != nil {
			if err := s.checkHeld(*one.Copy); err != nil {
				return nil, err
			}
			spec.Setup = func(child *agent.Agent) error {
				return world.Assign(child.Context(), child, world.Of(s.c, owner).In(*one.Copy, owner))
			}
		}
		if a, err = agents.Start(s.c, spec); err != nil {
			return nil, err
		}
	}
	if portable, ok := policies.(sandbox.Portable); ok {
		err = portable.Import(a, of.Choices)
	}
	return a, err
}

// checkHeld refuses a worktree of an earlier connection, whose directory may be another child's by now.
func (s *standIns) checkHeld(c sandbox.Copy) error {
	if c.Holder == s.run {
		return nil
	}
	return Lost.Errorf("the worktree was given up when the connection was lost, so this subagent cannot go on. " +
		"Its work is put on a branch when the repository next gets a worktree")
}

func serveStandIns(s *server) {
	dismiss.serve(s, func(_ *request, id string) (none, error) {
		agents, _ := agent.Key.Get(s.c)
		if a := agents.Get(id); a != nil {
			a.Dispose()
		}
		return false, nil
	})
	forgetSessions.serve(s, func(_ *request, ids []string) (none, error) {
		return false, session.Deleted.Emit(s.c, ids)
	})
}

// noStore keeps nothing. Stand-ins use no other method of a store.
type noStore struct{ session.Store }

func (noStore) Acquire(string) (session.Writer, error) { return noWriter{}, nil }
func (noStore) Stat(id string) (session.Summary, error) {
	return session.Summary{}, session.Missing(id)
}
func (noStore) WriteDelay() time.Duration  { return time.Hour }
func (noStore) Images() session.ImageStore { return nil }

type noWriter struct{}

func (noWriter) Append(session.Header, []session.Event, bool) error { return nil }
func (noWriter) Delete() error                                      { return nil }
func (noWriter) Close() error                                       { return nil }
