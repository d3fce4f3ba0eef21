package loader

import (
	"slices"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// reconcile stops what has to go before it starts anything, so that a service
// can move from one row to another.
func (p *pass) reconcile(entries []*entry) {
	old := byID(p.snapshot())
	if policiesDiffer(p.snapshot(), entries) {
		p.closeGate()
	}
	for _, e := range entries {
		if was := old[e.row.ID]; was != nil && (e.instance != nil || e.swap(was)) {
			delete(old, e.row.ID)
		}
	}
	for _, e := range old {
		if e.instance != nil {
			p.closeGate() // Any plugin may be a guard, or provide what one needs.
			e.instance.Stop()
			if e.version != nil {
				defer e.version.Discard() // in case it never became active
			}
		}
	}
	p.c.Settle()
	var dropped []*entry
	for _, e := range entries {
		switch {
		case e.instance != nil || e.err != nil || e.disabled:
		case e.row.Fallback:
			dropped = append(dropped, e)
		default:
			e.mount(p.c)
		}
	}
	p.c.Settle()
	p.mountDropped(dropped) // They come last, so that they lose any clash of names.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries = entries
}

// policiesDiffer reports whether a policy is to be started, changed or no longer required.
func policiesDiffer(before, after []*entry) bool {
	policies := func(entries []*entry) []*entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.isPolicy })
	}
	return !slices.EqualFunc(policies(before), policies(after), func(was, e *entry) bool {
		return e.instance == was.instance && e.isRequiredPolicy() == was.isRequiredPolicy()
	})
}

func (e *entry) mount(c *cordis.Context) {
	for service, realm := range e.realms {
		c = c.Isolate(service, realm)
	}
	e.instance, e.err = c.Mount(e.plugin)
}

// swap moves a running guest to the entry's version, if nothing else about the
// row has changed. A new module that is refused leaves the old one serving.
func (e *entry) swap(was *entry) (running bool) {
	bothGuests := e.version != nil && was.version != nil && was.instance != nil
	if !bothGuests || was.instance.Status().State != cordis.Active {
		return false
	}
	if !e.placedLike(was) || !e.static() || !was.static() || !slices.Equal(e.plugin.Inject, was.plugin.Inject) {
		return false
	}
	if err := was.guest.Swap(e.version); err != nil {
		if !e.hasFallback || !e.configuredLike(was) {
			return false // mounting it afresh fails the row with the same error
		}
		e.module, e.version, e.swapErr = was.module, was.version, err
	}
	e.guest, e.plugin, e.instance = was.guest, was.plugin, was.instance
	return true
}
