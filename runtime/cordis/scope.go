package cordis

import "fmt"

// Scope narrows registrations and events to one party, such as an agent, while
// the services stay shared. It organises trusted code and is not a security
// boundary. The nil Scope is the global one.
type Scope struct {
	parent *Scope
	c      Context
}

// NewScope opens a scope as an effect of c, nested in c's own scope.
func (c *Context) NewScope(label string) (*Scope, error) {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := c.attach(label, nil)
	if err != nil {
		return nil, err
	}
	s := &Scope{parent: c.scope}
	s.c = Context{owner: e, realms: c.realms, scope: s}
	return s, nil
}

// Scope returns the nearest scope around c.
func (c *Context) Scope() *Scope { return c.scope }

// In returns a context whose registrations live as long as c's but are seen
// only in scope.
func (c *Context) In(scope *Scope) *Context {
	scoped := *c
	scoped.scope = scope
	return &scoped
}

// Context returns the context whose registrations are seen only in the scope
// and those nested in it, and die with it.
func (s *Scope) Context() *Context { return &s.c }

// Parent returns the scope that s is nested in.
func (s *Scope) Parent() *Scope { return s.parent }

// Dispose undoes the scope's registrations. All callers wait for the one teardown.
func (s *Scope) Dispose() {
	t := s.c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.c.owner.dispose()
}

// Tie gives a scope a second owner: it is also disposed when c is undone. The
// tie leaves nothing behind if the scope ends first.
func (c *Context) Tie(s *Scope) error {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	scope := s.c.owner
	if scope.closing {
		return fmt.Errorf("%w: %s has been undone", ErrInactive, scope.label)
	}
	tie, err := c.attach(scope.label, func() error { s.Dispose(); return nil })
	if err == nil {
		scope.ties = append(scope.ties, tie)
	}
	return err
}
