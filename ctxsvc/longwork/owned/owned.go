// Package owned runs the sessions that belong to a plugin, within the rights and the tokens that it was granted.
package owned

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	maxOpen = 32
	// idleLimit is how long a session with no work stays open, which keeps other processes out of it.
	idleLimit = 30 * time.Second
)

// Owner is a plugin, with what it was granted.
type Owner struct {
	Plugin   string
	Rights   []Right // There is at least one.
	Approves bool    // Its sessions may ask for approval.
	Ledger   *Ledger
}

// Sessions holds the open sessions of one owner. It keeps no service, so it follows reloads.
type Sessions struct {
	Owner
	c *cordis.Context

	opening sync.Mutex // It is held from opening a session until that has its input, and while idle ones close.
	open    sync.Map   // It maps each *agent.Agent to when it was last seen in use.
}

// New returns sessions that stop when c is undone. They stay in the store.
func New(c *cordis.Context, owner Owner) (*Sessions, error) {
	s := &Sessions{Owner: owner, c: c}
	forget := func(a *agent.Agent) error {
		s.open.Delete(a)
		return nil
	}
	return s, errors.Join(
		budget.Meter(c, s.account),
		agent.Disposed.On(c, forget),
		c.Go("idle sessions", s.tidy),
		duty.WhenServing(c, s.Plugin, "waiting prompts", s.takeUpAll),
	)
}

// account charges the owner for the requests of its sessions and their subagents, unless a person is behind the turn.
func (s *Sessions) account(a *agent.Agent) (charge func(int), _ error) {
	for a.Owner() != nil {
		a = a.Owner()
	}
	if _, ours := s.open.Load(a); !ours || authority.Human(a) {
		return nil, nil
	}
	return s.Ledger.Charge, s.Ledger.Check()
}

func (s *Sessions) tidy(ctx context.Context) {
	for tick := time.Tick(idleLimit / 6); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.opening.Lock()
		s.closeIdle(ctx, idleLimit)
		s.opening.Unlock()
	}
}

// closeIdle closes the sessions that have had no work for longer than limit.
func (s *Sessions) closeIdle(ctx context.Context, limit time.Duration) {
	for key, used := range s.open.Range {
		a := key.(*agent.Agent)
		if hasWork(a) {
			s.open.CompareAndSwap(a, used, time.Now())
		} else if time.Since(used.(time.Time)) >= limit {
			s.closeSession(ctx, a)
		}
	}
}

func (s *Sessions) closeSession(ctx context.Context, a *agent.Agent) {
	a.Dispose()
	s.open.Delete(a)
	_ = s.setBusy(ctx, a.ID(), false) // An id that stays costs only another look.
}

func hasWork(a *agent.Agent) (busy bool) {
	a.Session().View(func(tx *session.Tx) { busy = !a.Settled(tx) || a.Outstanding(tx)[agent.JobWork] > 0 })
	return busy
}

// live returns the agent of a session that is open here, or nil.
func (s *Sessions) live(id string) *agent.Agent {
	for key := range s.open.Range {
		if a := key.(*agent.Agent); a.ID() == id {
			return a
		}
	}
	return nil
}

// start opens a session. The caller holds the opening lock.
func (s *Sessions) start(ctx context.Context, spec agent.Spec) (*agent.Agent, error) {
	agents, ok := agent.Key.Get(s.c)
	if !ok {
		return nil, agent.NoLoop.Errorf("this profile runs no agents")
	}
	isFull := func() bool { return len(maps.Collect(s.open.Range)) >= maxOpen }
	if isFull() {
		s.closeIdle(ctx, 0)
	}
	if isFull() {
		return nil, wire.OverLimit.Errorf("a plugin may have at most %d sessions at work at once", maxOpen)
	}
	a, err := agents.Start(s.c, spec)
	if err == nil {
		s.open.Store(a, time.Now())
	}
	return a, err
}

// stat describes a stored session, and fails unless it is the owner's.
func (s *Sessions) stat(id string) (session.Summary, error) {
	store, ok := session.StoreKey.Get(s.c)
	if !ok {
		return session.Summary{}, errors.New("this profile keeps no sessions")
	}
	stored, err := store.Stat(id)
	if err == nil && stored.Header.Plugin != s.Plugin {
		return session.Summary{}, wasm.Denied.Errorf("session %s is not the plugin's own", id)
	}
	return stored, err
}

// Stop ends a session's work and closes it. It does nothing to one that is not open here.
func (s *Sessions) Stop(ctx context.Context, id string) error {
	if _, err := s.stat(id); err != nil {
		return err
	}
	_ = s.setBusy(ctx, id, false) // Its work must end even if the record cannot be written.
	a := s.live(id)
	if a == nil {
		return nil
	}
	a.Cancel(session.Cause{Kind: agent.ByHook, Reason: "the plugin " + s.Plugin + " stopped it"}, false)
	return dispose(ctx, a)
}

// dispose stops waiting when ctx ends, as it does if the caller is a tool of the very turn that must end.
func dispose(ctx context.Context, a *agent.Agent) error {
	disposed := make(chan struct{})
	go func() {
		a.Dispose()
		close(disposed)
	}()
	select {
	case <-disposed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Wait returns how the work that was logged from a seq on has ended, once none is left.
func (s *Sessions) Wait(ctx context.Context, id string, from int) (outcome wire.SessionOutcome, _ error) {
	if _, err := s.stat(id); err != nil {
		return outcome, err
	}
	s.takeUp(ctx, id)
	events, err := s.settledLog(ctx, id)
	for _, e := range slices.Backward(events[min(max(from, 0), len(events)):]) {
		if session.TurnEnd.Is(e) && outcome.Ending == "" {
			ended, _ := session.TurnEnd.Read(e)
			outcome.Ending = ended.Reason.Kind
			if failure := ended.Reason.Error; failure != nil {
				outcome.Error, outcome.Code = failure.Message, string(failure.Code)
			}
		} else if session.AssistantMessage.Is(e) {
			if outcome.Answer = Words(e); outcome.Answer != "" {
				break
			}
		}
	}
	return outcome, err
}

func (s *Sessions) settledLog(ctx context.Context, id string) ([]session.Event, error) {
	if a := s.live(id); a != nil {
		if err := a.WhenSettled(ctx); err != nil {
			return nil, err
		}
		return a.Session().Events(), nil
	}
	sessions, ok := session.Key.Get(s.c)
	if !ok {
		return nil, errors.New("this profile keeps no sessions")
	}
	_, events, err := sessions.Read(id)
	return events, err
}
