package cordis

import "slices"

// An instance has no queue of commands. Whatever may have changed its target marks
// it as moving, and one goroutine then steps it until it matches:
//
//	pending -> loading -> active -> unloading -> pending, failed or disposed
//
// Everything in this file is called with the lock held.

// invalidate has the plugin undone, if it runs, and tried afresh.
func (in *Instance) invalidate() {
	if in.run != nil {
		in.run.stale = true
	}
	in.err = nil
	in.schedule()
}

// markMoving notes that a transition is due.
func (in *Instance) markMoving() (newly bool) {
	if in.moving || in.state == Disposed {
		return false
	}
	in.moving = true
	in.tree.moving++
	return true
}

func (in *Instance) schedule() {
	if in.markMoving() {
		go func() {
			ReserveStack()
			in.tree.mu.Lock()
			defer in.tree.mu.Unlock()
			in.drive()
		}()
	}
}

// await takes over a due transition rather than sleep until it is scheduled.
func (in *Instance) await() {
	for in.drive(); in.moving; in.drive() {
		in.tree.changed.Wait()
	}
}

// drive moves the instance until it matches its target, which may change at
// every point where the lock is released.
func (in *Instance) drive() {
	if !in.moving || in.driven {
		return
	}
	in.driven = true
	for in.step() {
	}
	in.driven, in.moving = false, false
	in.tree.moving--
	in.tree.changed.Broadcast()
}

func (in *Instance) step() (moved bool) {
	switch {
	case in.run != nil:
		if !in.run.stale && !in.stopping && in.run.failure == nil {
			return false
		}
		in.unload(in.run.failure)
	case in.stopping:
		return in.remove()
	case in.err != nil:
		return in.enter(Failed)
	case slices.ContainsFunc(in.needs, func(s *slot) bool { return s.visible.Load() == nil }) || !in.mount.open():
		return in.enter(Pending)
	default:
		in.load()
	}
	return true
}

func (in *Instance) load() {
	injected := make([]*provision, len(in.needs))
	for i, s := range in.needs {
		injected[i] = s.visible.Load()
		injected[i].users++
	}
	run := newActivation(in, injected)
	in.run = run
	in.enter(Loading)
	var err error
	if !run.stale && !in.stopping {
		c := *in.parent
		c.owner = &run.root
		in.tree.unlocked(func() { err = attempt(func() error { return in.plugin.Apply(&c) }) })
	}
	if err != nil || run.stale || in.stopping {
		in.unload(err)
		return
	}
	in.enter(Active)
}

// unload withdraws the plugin's services and lets their consumers finish before
// it undoes anything that they might still use.
func (in *Instance) unload(cause error) {
	run := in.run
	run.root.closing = true
	in.enter(Unloading)
	for _, p := range slices.Clone(run.provided) {
		p.awaitUsers()
	}
	run.root.finish()
	for _, p := range run.injected {
		p.users--
	}
	in.run = nil
	if !run.stale { // Otherwise the failure may have been the lost provider's.
		in.err = cause
	}
	in.tree.changed.Broadcast()
}

func (in *Instance) remove() (moved bool) {
	if !in.enter(Disposed) {
		return false
	}
	for _, s := range in.needs {
		delete(s.watchers, in)
	}
	if in.mount != nil && !in.mount.closing {
		in.mount.detach()
	}
	return true
}

func (in *Instance) enter(to State) (moved bool) {
	from := in.state
	if from == to {
		return false
	}
	in.state = to
	if in.run != nil {
		for _, p := range in.run.provided {
			p.publish()
		}
	}
	if in.parent != nil && Transitioned.Heard(in.parent) {
		in.tree.unlocked(func() { Transitioned.Notify(in.parent, Transition{in, from, to}) })
	}
	return true
}
