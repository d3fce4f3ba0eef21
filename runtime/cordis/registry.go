package cordis

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// ErrTaken is wrapped by the error for a name that another registration has.
var ErrTaken = errors.New("already registered")

// Registry holds values in a global layer and one layer for each scope. Reading
// takes no lock and costs the same however many other scopes there are. The zero
// value is empty; a registry serves one tree.
type Registry[V any] struct{ layers layers }

// Add registers value in c's scope as an effect of c. A name may appear once in
// a layer and hides the same name in outer layers; kind describes the value in
// labels and errors. Values with an empty name neither clash nor hide.
func (r *Registry[V]) Add(c *Context, kind, name string, value V) error {
	return r.layers.add(c, kind, &entry{name: name, value: value}, false)
}

// Lookup returns the value that name has in scope and the scope it came from.
func (r *Registry[V]) Lookup(scope *Scope, name string) (value V, from *Scope, ok bool) {
	found, from, ok := r.layers.lookup(scope, name)
	value, _ = found.(V)
	return value, from, ok
}

// View returns what scope sees, outermost layer first and otherwise in
// registration order. A value that hides another takes its place.
func (r *Registry[V]) View(scope *Scope) []V {
	entries := r.layers.visible(scope)
	values := make([]V, len(entries))
	for i, e := range entries {
		values[i], _ = e.value.(V)
	}
	return values
}

// layers is a [Registry] without its type. Go compiles generic code once for each
// type, so here and elsewhere in the package that is only a shell.
type layers struct {
	global atomic.Pointer[[]*entry]
	scoped sync.Map // *Scope to []*entry
}

type entry struct {
	name   string
	value  any
	order  int64
	effect *Effect
}

func (l *layers) add(c *Context, kind string, added *entry, first bool) (err error) {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial++
	layer := l.layer(c.scope)
	at, label := len(layer), kind
	added.order = t.serial
	if first {
		at, added.order = 0, -t.serial
	}
	if added.name != "" {
		label += " " + added.name
		for i, other := range layer {
			if other.name != added.name {
				continue
			}
			if !c.owner.supersedes(other.effect) {
				owner := other.effect.run.instance.Name()
				return fmt.Errorf("%s %q is %w by %s", kind, added.name, ErrTaken, owner)
			}
			at, added.order = i+1, other.order
		}
	}
	added.effect, err = c.attach(label, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.store(c.scope, slices.DeleteFunc(slices.Clone(l.layer(c.scope)), func(e *entry) bool { return e == added }))
		return nil
	})
	if err == nil {
		l.store(c.scope, slices.Concat(layer[:at], []*entry{added}, layer[at:]))
	}
	return err
}

func (l *layers) layer(scope *Scope) []*entry {
	if scope == nil {
		if layer := l.global.Load(); layer != nil {
			return *layer
		}
	} else if layer, ok := l.scoped.Load(scope); ok {
		return layer.([]*entry)
	}
	return nil
}

func (l *layers) store(scope *Scope, layer []*entry) {
	switch {
	case scope == nil:
		l.global.Store(&layer)
	case len(layer) == 0:
		l.scoped.Delete(scope)
	default:
		l.scoped.Store(scope, layer)
	}
}

// chain returns the entries in scope and around it, outermost layer first. Unless
// it is a copy, the result is a live snapshot and must not be changed.
func (l *layers) chain(scope *Scope) (entries []*entry, copied bool) {
	if scope == nil {
		return l.layer(nil), false
	}
	outer, copied := l.chain(scope.parent)
	if own := l.layer(scope); len(own) > 0 {
		return slices.Concat(outer, own), true
	}
	return outer, copied
}

func (l *layers) lookup(scope *Scope, name string) (value any, from *Scope, ok bool) {
	for {
		for _, e := range slices.Backward(l.layer(scope)) {
			if e.name == name {
				return e.value, scope, true
			}
		}
		if scope == nil {
			return nil, nil, false
		}
		scope = scope.parent
	}
}

func (l *layers) visible(scope *Scope) []*entry {
	entries, _ := l.chain(scope)
	visible, places := make([]*entry, 0, len(entries)), make(map[string]int, len(entries))
	for _, e := range entries {
		if at, hides := places[e.name]; hides && e.name != "" {
			visible[at] = e
			continue
		}
		places[e.name] = len(visible)
		visible = append(visible, e)
	}
	return visible
}
