package cordis

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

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

// Registry holds values in a global layer and one layer for each scope. Reading
// takes no lock and costs the same however many other scopes there are. The zero
// value is empty; a registry serves one tree.
type Registry[V any] struct {
	global atomic.Pointer[[]*entry[V]]
	scoped sync.Map // *Scope to []*entry[V]
}

type entry[V any] struct {
	name   string
	value  V
	order  int64
	effect *Effect
}

// Add registers value in c's scope as an effect of c. A name may appear once in
// a layer and hides the same name in outer layers; kind describes the value in
// labels and errors. Values with an empty name neither clash nor hide.
func (r *Registry[V]) Add(c *Context, kind, name string, value V) error {
	_, err := r.add(c, kind, name, value, false)
	return err
}

func (r *Registry[V]) add(c *Context, kind, name string, value V, first bool) (*Effect, error) {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial++
	added := &entry[V]{name: name, value: value, order: t.serial}
	layer := r.layer(c.scope)
	at, label := len(layer), kind
	if first {
		at, added.order = 0, -t.serial
	}
	if name != "" {
		label += " " + name
		for i, other := range layer {
			if other.name != name {
				continue
			}
			if !c.owner.supersedes(other.effect) {
				return nil, fmt.Errorf("%s %q is already registered by %s", kind, name, other.effect.run.instance.Name())
			}
			at, added.order = i+1, other.order
		}
	}
	effect, err := c.attach(label, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		r.store(c.scope, slices.DeleteFunc(slices.Clone(r.layer(c.scope)), func(e *entry[V]) bool { return e == added }))
		return nil
	})
	if err == nil {
		added.effect = effect
		r.store(c.scope, slices.Concat(layer[:at], []*entry[V]{added}, layer[at:]))
	}
	return effect, err
}

func (r *Registry[V]) layer(scope *Scope) []*entry[V] {
	if scope == nil {
		if layer := r.global.Load(); layer != nil {
			return *layer
		}
	} else if layer, ok := r.scoped.Load(scope); ok {
		return layer.([]*entry[V])
	}
	return nil
}

func (r *Registry[V]) store(scope *Scope, layer []*entry[V]) {
	switch {
	case scope == nil:
		r.global.Store(&layer)
	case len(layer) == 0:
		r.scoped.Delete(scope)
	default:
		r.scoped.Store(scope, layer)
	}
}

// chain returns the entries that scope can see, outermost layer first. The
// result may be a live snapshot, which must not be changed.
func (r *Registry[V]) chain(scope *Scope) (entries []*entry[V], layered bool) {
	if scope == nil {
		return r.layer(nil), false
	}
	outer, layered := r.chain(scope.parent)
	if own := r.layer(scope); len(own) > 0 {
		return slices.Concat(outer, own), true
	}
	return outer, layered
}

// Lookup returns the value that name has in scope and the scope it came from.
func (r *Registry[V]) Lookup(scope *Scope, name string) (value V, from *Scope, ok bool) {
	for {
		for _, e := range slices.Backward(r.layer(scope)) {
			if e.name == name {
				return e.value, scope, true
			}
		}
		if scope == nil {
			return value, nil, false
		}
		scope = scope.parent
	}
}

// View returns what scope sees, outermost layer first and otherwise in
// registration order. A value that hides another takes its place.
func (r *Registry[V]) View(scope *Scope) []V {
	entries, _ := r.chain(scope)
	values := make([]V, 0, len(entries))
	places := make(map[string]int, len(entries))
	for _, e := range entries {
		if at, hidden := places[e.name]; hidden && e.name != "" {
			values[at] = e.value
			continue
		}
		places[e.name] = len(values)
		values = append(values, e.value)
	}
	return values
}
