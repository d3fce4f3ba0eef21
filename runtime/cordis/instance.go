package cordis

import "log/slog"

// Plugin is a definition that can be mounted any number of times. Configuration
// is whatever Apply closes over.
type Plugin struct {
	Name   string   // defaults to the parent's
	Inject []string // services that must all exist for the plugin to run
	Apply  func(*Context) error
}

// State is where an instance is in its lifecycle.
type State string

// The states of an instance.
const (
	Pending   State = "pending" // An injected service is missing.
	Loading   State = "loading"
	Active    State = "active"
	Unloading State = "unloading"
	Failed    State = "failed" // Apply failed and was undone
	Disposed  State = "disposed"
)

// Transition is one change of an instance's state.
type Transition struct {
	Instance *Instance
	From, To State
}

// Transitioned announces every change of state, in order for each instance.
const Transitioned Emit[Transition] = "internal/status"

// Instance is one mounting of a plugin.
type Instance struct {
	tree   *tree
	id     int64
	plugin Plugin
	parent *Context // nil for the root
	needs  []*slot  // one for each injected service
	mount  *Effect

	state    State
	err      error
	run      *activation // nil unless loading, active or unloading
	moving   bool        // a transition is due or under way
	driven   bool        // a goroutine is carrying it out
	stopping bool
}

// activation is one run of a plugin's Apply, tied to the providers it saw.
type activation struct {
	instance *Instance
	root     Effect
	injected []*provision
	provided []*provision
	stale    bool  // it has to be undone
	failure  error // the same, and why it is then Failed
}

func newActivation(in *Instance, injected []*provision) *activation {
	run := &activation{instance: in, injected: injected}
	run.root.run = run
	return run
}

// Mount adds a child plugin as an effect of c. It returns at once; the plugin is
// applied in the background whenever all that it injects exists.
func (c *Context) Mount(plugin Plugin) (*Instance, error) {
	t := c.tree()
	if plugin.Name == "" {
		plugin.Name = c.Instance().Name()
	}
	in := &Instance{tree: t, plugin: plugin, parent: c, state: Pending}
	t.mu.Lock()
	defer t.mu.Unlock()
	mount, err := c.attach("plugin "+plugin.Name, func() error { in.Dispose(); return nil })
	if err != nil {
		return nil, err
	}
	t.serial++
	in.id, in.mount = t.serial, mount
	for _, service := range plugin.Inject {
		s := c.slot(service)
		s.watchers[in] = struct{}{}
		in.needs = append(in.needs, s)
	}
	in.schedule()
	return in, nil
}

// ID is 0 for the root and is never reused.
func (in *Instance) ID() int64 { return in.id }

// Name returns the plugin's name.
func (in *Instance) Name() string { return in.plugin.Name }

// Status is a snapshot of an instance.
type Status struct {
	State   State
	Err     error    // why it is Failed
	Missing []string // the injected services that do not exist
}

// Status describes the instance now.
func (in *Instance) Status() Status {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	status := Status{State: in.state, Err: in.err}
	for _, s := range in.needs {
		if s.visible.Load() == nil {
			status.Missing = append(status.Missing, s.service)
		}
	}
	return status
}

// Effects lists what the instance has registered, oldest first.
func (in *Instance) Effects() []EffectInfo {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	if in.run == nil {
		return nil
	}
	return in.run.root.children()
}

// Wait returns once the instance is at rest, with its error if it failed.
// Waiting for a service is not an error.
func (in *Instance) Wait() error {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	in.await()
	return in.err
}

// Restart undoes the plugin and applies it afresh, in the background.
func (in *Instance) Restart() {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	if in.parent != nil {
		in.invalidate()
	}
}

// Dispose removes the instance for good and returns when its cleanup is done.
// Code that the cleanup would wait for calls [Instance.Stop] instead.
func (in *Instance) Dispose() {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	in.stopping = true
	in.markMoving()
	in.await()
}

// Stop begins disposal without waiting. It may be called from anywhere,
// including the plugin's own Apply, undo functions and lifecycle listeners.
func (in *Instance) Stop() {
	in.tree.mu.Lock()
	defer in.tree.mu.Unlock()
	in.stopping = true
	in.schedule()
}

// Fail undoes c's plugin in the background and leaves it as if Apply had returned
// err, for a fault that comes to light later. It may be called from anywhere.
func (c *Context) Fail(err error) {
	run := c.owner.run
	run.instance.tree.mu.Lock()
	defer run.instance.tree.mu.Unlock()
	if run.instance.parent != nil && run.failure == nil {
		run.failure = err
		run.instance.schedule()
	}
}

func (in *Instance) logger() *slog.Logger { return in.tree.logger.With("plugin", in.Name()) }

func (in *Instance) report(what string, err error) {
	if err != nil {
		in.logger().Error(what+" failed", "error", err)
	}
}
