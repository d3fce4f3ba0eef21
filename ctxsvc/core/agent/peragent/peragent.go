// Package peragent helps a plugin follow each live agent: it keeps state for it,
// tracks what its model has seen and adds to its steps.
package peragent

import (
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// State holds a T for each agent, starting as the zero value.
type State[T any] struct{ slots sync.Map }

type slot[T any] struct {
	sync.Mutex
	value T
}

// Attach makes s forget agents as they are disposed, as an effect of c.
func (s *State[T]) Attach(c *cordis.Context) error {
	return agent.Disposed.On(c, func(a *agent.Agent) error { s.slots.Delete(a); return nil })
}

// Lock returns an agent's state, which is the caller's alone until it unlocks.
func (s *State[T]) Lock(a *agent.Agent) (value *T, unlock func()) {
	found, ok := s.slots.Load(a)
	if !ok {
		found, _ = s.slots.LoadOrStore(a, new(slot[T]))
	}
	slot := found.(*slot[T])
	slot.Lock()
	return &slot.value, slot.Unlock
}
