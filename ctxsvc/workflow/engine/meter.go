package engine

import (
	"fmt"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/budget"
	"github.com/dsh-go/dsh/ctxsvc/subagent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workflow/journal"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// meter counts what a run's children and their descendants spend.
type meter struct {
	journal *journal.Journal
	parent  *agent.Agent

	listen    sync.Once
	listening *cordis.Effect
	starting  sync.RWMutex // held for reading from a child's start until it is in children
	children  sync.Map     // *agent.Agent to true

	mu             sync.Mutex
	tokens, budget int
}

// start starts a child that the run pays for.
func (m *meter) start(start func() (*subagent.Run, error)) (*subagent.Run, error) {
	m.listen.Do(func() { // fails only once the parent has gone, and then so does start
		m.listening, _ = m.parent.Context().Effect("token meter", func(c *cordis.Context) error { return budget.Meter(c, m.account) })
	})
	m.starting.RLock()
	defer m.starting.RUnlock()
	child, err := guard(start)
	if err == nil && child.Agent != nil {
		m.children.Store(child.Agent, true)
	}
	return child, err
}

func (m *meter) close() {
	if m.listen.Do(func() {}); m.listening != nil {
		m.listening.Dispose()
	}
}

func (m *meter) account(a *agent.Agent) (func(int), error) {
	for a != nil && a.Owner() != m.parent {
		a = a.Owner()
	}
	if a == nil {
		return nil, nil
	}
	if err := budget.Check(m.standing()); err != nil && m.paysFor(a) {
		return nil, err
	}
	return func(tokens int) {
		if m.paysFor(a) {
			m.charge(tokens)
		}
	}, nil
}

// paysFor reports whether a child of the parent is this run's.
func (m *meter) paysFor(child *agent.Agent) bool {
	if _, ok := m.children.Load(child); ok {
		return true
	}
	m.starting.Lock() // it may be quicker than its own start
	defer m.starting.Unlock()
	_, ok := m.children.Load(child)
	return ok
}

func (m *meter) charge(tokens int) {
	journal.Add(m.journal, journal.Spent, tokens)
	m.mu.Lock()
	m.tokens += tokens
	limited := m.budget > 0
	m.mu.Unlock()
	if limited { // a crash must not refund it
		_ = m.journal.Flush() // it stays pending, and the child's result reports the failure
	}
}

func (m *meter) standing() (tokens, budget int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens, m.budget
}

func (m *meter) setBudget(tokens int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.budget = tokens
}

// halt is why a run starts no more children. Those at work may finish, so that
// what they have cost is not lost.
type halt struct {
	reason string
	cause  error
}

func (h *halt) Error() string { return h.cause.Error() }

func (r *run) halt(reason string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.halted == nil {
		r.halted = &halt{reason, cause}
	}
	if r.slots == 0 {
		r.interrupt(r.halted)
	}
}

// haltFor halts the run if other children would fail as one has.
func (r *run) haltFor(cause *fault.Error) bool {
	reason := budget.Halt(cause.Code)
	if reason != "" {
		r.halt(reason, fmt.Errorf("%s: %w", string(cause.Code), cause))
	}
	return reason != ""
}

// admit reports whether a child may start. The first stores the journal.
func (r *run) admit() bool {
	if !r.journal.Stored() {
		if err := r.journal.Flush(); err != nil {
			r.halt(wire.HaltStorage, err)
		}
	}
	if err := budget.Check(r.meter.standing()); err != nil {
		r.haltFor(fault.From(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.halted == nil
}
