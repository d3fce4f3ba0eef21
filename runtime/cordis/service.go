package cordis

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// Key names a service of type T. Declare it once, as a constant.
type Key[T any] string

// Names turns keys into the list that [Plugin.Inject] takes.
func Names(keys ...fmt.Stringer) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	return names
}

func (k Key[T]) String() string { return string(k) }

// Provide publishes value as an effect of c. Consumers see it while the
// providing plugin is active. A realm has room for one provider of a key.
func (k Key[T]) Provide(c *Context, value T) error {
	_, err := c.offer(string(k), value, true)
	return err
}

// Offer is [Key.Provide] for a service that may not be ready yet or whose value
// will change.
func (k Key[T]) Offer(c *Context, value T, ready bool) (Offering[T], error) {
	p, err := c.offer(string(k), value, ready)
	return Offering[T]{p}, err
}

// Get returns the service if it exists now. It needs no declaration and creates
// no dependency, so call it at each use instead of keeping the value.
func (k Key[T]) Get(c *Context) (value T, ok bool) {
	value, ok = c.visible(string(k)).(T)
	return value, ok
}

// Use returns a service that c's plugin or an ancestor injects or provides. The
// value stays usable until the plugin's cleanup ends. Use panics for any other
// service, even one that exists, because nothing would keep it alive.
func (k Key[T]) Use(c *Context) T { return c.held(string(k)).(T) }

// Offering is a provider's hold on its service.
type Offering[T any] struct{ p *provision }

// Set overwrites the value without restarting any consumer.
func (o Offering[T]) Set(value T) { o.p.value.Store(new(any(value))) }

// SetReady hides or shows the service. While hidden it counts as missing.
func (o Offering[T]) SetReady(ready bool) { o.p.setReady(ready) }

type address struct{ service, realm string }

// slot is the place of one service in one realm.
type slot struct {
	address
	holder   *provision
	visible  atomic.Pointer[provision] // the holder, while consumers may see it
	watchers map[*Instance]struct{}
}

// provision is one provider's value for a slot.
type provision struct {
	slot    *slot
	run     *activation
	value   atomic.Pointer[any]
	unready bool
	users   int // activations that were loaded with it
}

func (c *Context) address(service string) address { return address{service, c.realms[service]} }

// slot finds or makes the slot that c resolves service to. The caller holds the lock.
func (c *Context) slot(service string) *slot {
	at := c.address(service)
	found, ok := c.tree().slots.Load(at)
	if !ok {
		found = &slot{address: at, watchers: map[*Instance]struct{}{}}
		c.tree().slots.Store(at, found)
	}
	return found.(*slot)
}

func (c *Context) offer(service string, value any, ready bool) (*provision, error) {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	s := c.slot(service)
	if s.holder != nil && c.owner.open() {
		return nil, fmt.Errorf("service %q is already provided by %s", service, s.holder.run.instance.Name())
	}
	p := &provision{slot: s, run: c.owner.run, unready: !ready}
	if _, err := c.attach("service "+service, p.withdraw); err != nil {
		return nil, err
	}
	p.value.Store(&value)
	s.holder = p
	p.run.provided = append(p.run.provided, p)
	p.publish()
	return p, nil
}

func (p *provision) setReady(ready bool) {
	t := p.run.instance.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	p.unready = !ready
	p.publish()
}

// publish brings what consumers see in line with the provider's state.
func (p *provision) publish() {
	s := p.slot
	if s.holder != p {
		return
	}
	if p.run.root.closing {
		s.holder = nil
	}
	if p.run.instance.state == Active && !p.unready && s.holder != nil {
		s.show(p)
	} else {
		s.show(nil)
	}
}

func (s *slot) show(p *provision) {
	if s.visible.Swap(p) != p {
		for in := range s.watchers {
			in.invalidate()
		}
	}
}

func (p *provision) withdraw() error {
	t := p.run.instance.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.slot.holder == p {
		p.slot.holder = nil
		p.slot.show(nil)
	}
	p.awaitUsers()
	p.run.provided = slices.DeleteFunc(p.run.provided, func(q *provision) bool { return q == p })
	return nil
}

func (p *provision) awaitUsers() {
	for p.users > 0 {
		p.run.instance.tree.changed.Wait()
	}
}

// visible returns the value that consumers see now, or nil.
func (c *Context) visible(service string) any {
	if found, ok := c.tree().slots.Load(c.address(service)); ok {
		if p := found.(*slot).visible.Load(); p != nil {
			return *p.value.Load()
		}
	}
	return nil
}

// held returns the value of a service that cannot go away before c does.
func (c *Context) held(service string) any {
	p := c.find(service, func(run *activation) []*provision { return run.injected })
	if p == nil {
		c.tree().mu.Lock() // Unlike what it injects, what a plugin provides can change.
		p = c.find(service, func(run *activation) []*provision { return run.provided })
		c.tree().mu.Unlock()
	}
	if p == nil {
		panic(fmt.Sprintf("%s uses service %q without injecting it", c.Instance().Name(), service))
	}
	return *p.value.Load()
}

// find looks among the provisions of c's plugin and its ancestors.
func (c *Context) find(service string, provisions func(*activation) []*provision) *provision {
	for at := c.address(service); c != nil; c = c.Instance().parent {
		for _, p := range provisions(c.owner.run) {
			if p.slot.address == at {
				return p
			}
		}
	}
	return nil
}
