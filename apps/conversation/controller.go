package conversation

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/title"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/terminal"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Controller holds the conversations of one front end. It keeps no service, but looks
// each up when it needs it, so it follows reloads. It is safe for concurrent use.
type Controller struct {
	context     atomic.Pointer[cordis.Context]
	interactive bool
	changed     func(Change)
	asks        askQueue
	subagents   subagentList

	opening sync.Mutex // held while a conversation is opened or released

	mu   sync.Mutex // also guards the counts in each conversation
	open map[string]*Conversation
}

// Change says that a [View] of a session has something new to show.
type Change struct {
	Session string // empty if every session is concerned
	Listed  bool   // [Controller.List] may differ too
}

// New returns a controller whose agents end when c is undone.
func New(c *cordis.Context) *Controller {
	ctl := &Controller{changed: func(Change) {}, open: map[string]*Conversation{}}
	ctl.context.Store(c)
	return ctl
}

// NewInteractive returns a controller whose agents and open questions outlive reloads
// of the front end's row. It needs [Controller.Attach] before any other use. Agents
// call changed from their own goroutines, so it must not block.
func NewInteractive(changed func(Change)) *Controller {
	return &Controller{interactive: true, changed: changed, open: map[string]*Conversation{}}
}

// Attach is called each time that the front end's row is mounted. The controller
// reports changes until c is undone.
func (ctl *Controller) Attach(c *cordis.Context) error {
	ctl.context.Store(c)
	agentChanged := func(a *agent.Agent) error { //nolint:unparam // Listeners have this type.
		ctl.changed(Change{Session: a.ID(), Listed: a.Owner() == nil})
		return nil
	}
	return errors.Join(
		agent.Created.On(c, agentChanged),
		agent.Disposed.On(c, agentChanged),
		agent.Disposed.On(c, ctl.subagents.forget),
		subagent.Started.On(c, ctl.subagentStarted),
		subagent.Ended.On(c, ctl.subagents.end),
		agent.StatusChanged.On(c, func(change agent.StatusChange) error { return agentChanged(change.Agent) }),
		agent.OutstandingChanged.On(c, func(a *agent.Agent) error {
			ctl.changed(Change{Session: a.ID()})
			return nil
		}),
		terminal.Changed.On(c, func(a *agent.Agent) error {
			ctl.changed(Change{Session: a.ID()})
			return nil
		}),
		session.Appended.On(c, func(e session.Appending) error {
			renamed := title.Logged.Is(e.Event) && e.Session.Header().Origin == ""
			ctl.changed(Change{Session: e.Session.ID(), Listed: renamed})
			return nil
		}),
	)
}

func (ctl *Controller) c() *cordis.Context { return ctl.context.Load() }

// Owner returns the context that the controller's agents are tied to.
func (ctl *Controller) Owner() *cordis.Context {
	if loop, ok := agent.LoopKey.Get(ctl.c()); ok && ctl.interactive {
		return loop.Context
	}
	return ctl.c()
}

// agent returns a session's live agent, or nil.
func (ctl *Controller) agent(id string) *agent.Agent {
	if agents, ok := agent.Key.Get(ctl.c()); ok {
		return agents.Get(id)
	}
	return nil
}

// Open returns the conversation that target names. It is the same one for as long as
// its agent lives.
func (ctl *Controller) Open(target Target) (*Conversation, error) {
	conv, err := ctl.acquire(target)
	if err != nil {
		return nil, err
	}
	ctl.release(conv)
	return conv, nil
}

// With opens a conversation, and keeps [Controller.CloseIdle] off it while use runs.
// When it returns without an error, what use did is stored.
func (ctl *Controller) With(target Target, use func(*Conversation) error) error {
	conv, err := ctl.acquire(target)
	if err != nil {
		return err
	}
	defer ctl.release(conv)
	if err := use(conv); err != nil {
		return err
	}
	return conv.agent.Session().Flush()
}

func (ctl *Controller) acquire(target Target) (*Conversation, error) {
	ctl.opening.Lock()
	defer ctl.opening.Unlock()
	a, err := ctl.findOrStart(target)
	if err != nil {
		return nil, err
	}
	ctl.mu.Lock()
	defer ctl.mu.Unlock()
	conv := ctl.open[a.ID()]
	if conv == nil || conv.agent != a {
		conv = &Conversation{ctl: ctl, agent: a}
		ctl.open[a.ID()] = conv
	}
	conv.users++
	return conv, nil
}

func (ctl *Controller) release(conv *Conversation) {
	ctl.mu.Lock()
	conv.users--
	conv.lastUsed = time.Now()
	ctl.mu.Unlock()
	ctl.changed(Change{Session: conv.ID(), Listed: true})
}

// CloseIdle closes the conversations that have had no work and no viewer for longer
// than limit. Call it regularly: it learns of work only by looking.
func (ctl *Controller) CloseIdle(limit time.Duration, viewed func(sessionID string) bool) {
	ctl.opening.Lock() // Nobody can begin to use a conversation meanwhile.
	defer ctl.opening.Unlock()
	for _, conv := range ctl.unused() {
		if viewed(conv.ID()) || hasWork(conv.agent) {
			conv.lastUsed = time.Now()
		} else if time.Since(conv.lastUsed) > limit {
			conv.Close()
		}
	}
}

func (ctl *Controller) unused() (unused []*Conversation) {
	ctl.mu.Lock()
	defer ctl.mu.Unlock()
	for _, conv := range ctl.open {
		if conv.users == 0 {
			unused = append(unused, conv)
		}
	}
	return unused
}

func hasWork(a *agent.Agent) (busy bool) {
	a.Session().View(func(tx *session.Tx) { busy = !a.Settled(tx) || a.Outstanding(tx)[agent.JobWork] > 0 })
	isRunning := func(child *agent.Agent) bool { return child.Status() == agent.Running }
	return busy || slices.ContainsFunc(Children(a), isRunning)
}

// Fork copies a session up to the event seq, and returns the copy's id.
func (ctl *Controller) Fork(id string, seq int) (string, error) {
	sessions, err := apps.Need(ctl.c(), session.Key)
	if err != nil {
		return "", err
	}
	fork, err := sessions.Fork(id, session.ForkOptions{Boundary: &seq})
	if err != nil {
		return "", err
	}
	ctl.changed(Change{Session: fork.Header.ID, Listed: true})
	return fork.Header.ID, nil
}

// Listed is a session in a list.
type Listed struct {
	session.Summary
	Running bool `json:"running,omitzero"`
	Waiting bool `json:"waiting,omitzero"` // for a person
}

// List returns the latest top-level sessions, of one directory unless cwd is empty.
// It reads summaries only, never a log.
func (ctl *Controller) List(cwd string, limit int) (list []Listed, err error) {
	store, err := apps.Need(ctl.c(), session.StoreKey)
	if err != nil {
		return nil, err
	}
	summaries, err := store.List(session.Query{Cwd: cwd, TopLevel: true, Limit: limit})
	for _, summary := range summaries {
		entry := Listed{Summary: summary}
		if a := ctl.agent(summary.Header.ID); a != nil {
			entry.Running = a.Status() == agent.Running
			entry.Waiting = len(ctl.asks.of(a.ID())) > 0
			if named, ok := title.Logged.Last(a.Session()); ok { // The store may not have it yet.
				entry.Title = named.Title
			}
		}
		list = append(list, entry)
	}
	return list, err
}
