package engine

import (
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/budget"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/runtime/cordis"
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
	m.listen.Do(func() {
		listen := func(c *cordis.Context) error { return budget.Meter(c, m.account) }
		// This fails only once the parent has gone, and then so does start.
		m.listening, _ = m.parent.Context().Effect("token meter", listen)
	})
	m.starting.RLock()
	defer m.starting.RUnlock()
	child, err := guard(start)
	if err == nil && child.Agent != nil {
		m.children.Store(child.Agent, true)
	}
	return child, err
}

func (m *meter) forget(child *subagent.Run) { m.children.Delete(child.Agent) }

func (m *meter) close() {
	m.listen.Do(func() {}) // A late start must not begin to listen.
	if m.listening != nil {
		m.listening.Dispose()
	}
}

// account is a [budget.Account] for the parent's descendants.
func (m *meter) account(a *agent.Agent) (func(int), error) {
	for a != nil && a.Owner() != m.parent {
		a = a.Owner()
	}
	if a == nil {
		return nil, nil
	}
	if err := budget.Check(m.usage()); err != nil && m.paysFor(a) {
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
	m.starting.Lock() // A child may make a request before its start has returned.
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
	if limited { // A crash must not refund the tokens.
		_ = m.journal.Flush() // The record stays pending, and the child's result reports the failure.
	}
}

// usage returns the tokens spent so far, and the budget.
func (m *meter) usage() (tokens, budget int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tokens, m.budget
}

func (m *meter) setBudget(tokens int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.budget = max(0, tokens) // The meter has 0 for workflow.NoBudget.
}
