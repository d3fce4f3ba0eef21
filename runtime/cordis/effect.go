package cordis

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrInactive is returned for a registration whose owner is being undone or is
// already gone.
var ErrInactive = errors.New("INACTIVE_EFFECT")

// Effect is a registration paired with its undo. Effects form a tree under each
// running plugin and are undone one at a time, newest first.
type Effect struct {
	label string
	run   *activation
	undo  func() error

	parent, prev, next, last *Effect   // last is the newest child
	replaces                 []*Effect // while it is being set up
	ties                     []*Effect // stand-ins for it under other owners

	settingUp bool
	closing   bool // its undoing has begun
	gone      bool // and has ended
}

// attach adds a child effect to c's owner. The caller holds the lock.
func (c *Context) attach(label string, undo func() error) (*Effect, error) {
	owner := c.owner
	if !owner.open() {
		return nil, fmt.Errorf("%w: cannot register %s: its owner in %s has been undone",
			ErrInactive, label, c.Instance().Name())
	}
	e := &Effect{label: label, run: owner.run, undo: undo, parent: owner, prev: owner.last}
	if owner.last != nil {
		owner.last.next = e
	}
	owner.last = e
	return e, nil
}

func (e *Effect) open() bool {
	for ; e != nil; e = e.parent {
		if e.closing {
			return false
		}
	}
	return true
}

// Defer registers undo to run when c's owner is undone. If that has already
// begun, undo runs now and the error is [ErrInactive].
func (c *Context) Defer(label string, undo func() error) error {
	t := c.tree()
	t.mu.Lock()
	_, err := c.attach(label, undo)
	t.mu.Unlock()
	if err != nil {
		return errors.Join(err, attempt(undo))
	}
	return nil
}

// Go runs work in the background. Undoing it cancels the context and waits for
// work to return.
func (c *Context) Go(label string, work func(context.Context)) error {
	_, err := c.Effect(label, func(c *Context) error {
		ctx, cancel := context.WithCancel(context.Background())
		done := make(chan struct{})
		started := false
		err := c.Defer("goroutine", func() error {
			if cancel(); started {
				<-done
			}
			return nil
		})
		if started = err == nil; started {
			go func() {
				defer close(done)
				c.Instance().report(label, attempt(func() error { work(ctx); return nil }))
			}()
		}
		return err
	})
	return err
}

// Effect groups what setup registers so that it can be undone early. If setup
// fails, what it registered so far is undone.
func (c *Context) Effect(label string, setup func(*Context) error) (*Effect, error) {
	return c.Replace(nil, label, setup)
}

// Replace is [Context.Effect] for a new version of the old effects. It may reuse
// the names that they hold in a [Registry] and takes each over in one step, so a
// reader never finds a name missing. The caller disposes whichever it drops.
func (c *Context) Replace(old []*Effect, label string, setup func(*Context) error) (*Effect, error) {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := c.attach(label, nil)
	if err != nil {
		return nil, err
	}
	inner := *c
	inner.owner = e
	e.settingUp, e.replaces = true, old
	t.unlocked(func() { err = attempt(func() error { return setup(&inner) }) })
	e.settingUp, e.replaces = false, nil
	t.changed.Broadcast()
	if err != nil {
		e.dispose()
		return nil, err
	}
	return e, nil
}

// Dispose undoes the effect and returns when that is done. Later calls do
// nothing.
func (e *Effect) Dispose() {
	t := e.run.instance.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if !e.closing {
		e.dispose()
	}
}

// dispose undoes e, or waits for whoever is doing so. The caller holds the lock.
func (e *Effect) dispose() {
	t := e.run.instance.tree
	if e.closing {
		for !e.gone {
			t.changed.Wait()
		}
		return
	}
	e.closing = true
	e.finish()
}

func (e *Effect) finish() {
	in := e.run.instance
	for e.settingUp {
		in.tree.changed.Wait()
	}
	for e.last != nil {
		e.last.dispose()
	}
	if undo := e.undo; undo != nil {
		in.tree.unlocked(func() { in.report(e.label, attempt(undo)) })
	}
	e.detach()
}

func (e *Effect) detach() {
	if e.prev != nil {
		e.prev.next = e.next
	}
	if e.next != nil {
		e.next.prev = e.prev
	} else if e.parent != nil {
		e.parent.last = e.prev
	}
	for _, tie := range e.ties {
		if !tie.closing {
			tie.detach()
		}
	}
	e.prev, e.next, e.undo, e.closing, e.gone = nil, nil, nil, true, true
	e.run.instance.tree.changed.Broadcast()
}

// supersedes reports whether e is being set up to replace the owner of other.
func (e *Effect) supersedes(other *Effect) bool {
	for ; e != nil; e = e.parent {
		for old := other; old != nil; old = old.parent {
			if slices.Contains(e.replaces, old) {
				return true
			}
		}
	}
	return false
}

// EffectInfo describes a live effect.
type EffectInfo struct {
	Label    string
	Children []EffectInfo
}

func (e *Effect) children() []EffectInfo {
	first := e.last
	for first != nil && first.prev != nil {
		first = first.prev
	}
	var infos []EffectInfo
	for child := first; child != nil; child = child.next {
		infos = append(infos, EffectInfo{child.label, child.children()})
	}
	return infos
}
