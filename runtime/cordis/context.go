// Package cordis is a plugin context. It keeps two promises: removing a plugin
// undoes everything it registered, and a plugin runs exactly while the services
// it injects exist.
//
// A [Plugin] is mounted as an [Instance], and applied to a [Context]. All that it
// does through that context is an [Effect] with an undo: providing a service under
// a [Key], listening to an event, adding to a [Registry], or mounting a child. A
// [Scope] narrows who sees those.
//
// Everything here is safe for concurrent use. No lock is held while a plugin,
// an undo function or a listener runs, and a panic in one is returned or logged
// as a [PanicError].
package cordis

import (
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"sync"
)

// Context is the handle through which a plugin registers things. It decides how
// long a registration lives, which providers it sees and who sees it.
type Context struct {
	owner  *Effect
	realms map[string]string // service name to realm label; never mutated
	scope  *Scope
}

// tree is the state shared by all the contexts under one root.
type tree struct {
	logger *slog.Logger
	topics sync.Map // event name to *topic
	slots  sync.Map // address to *slot

	mu      sync.Mutex // guards every instance, effect, slot and registry write
	changed sync.Cond  // broadcast whenever something that can be awaited ends
	serial  int64      // It gives instance ids and the order of registration.
	moving  int        // instances in transition
}

// New returns the context of an active root instance. Failures that have no
// caller to go to are written to logger; nil discards them.
func New(logger *slog.Logger) *Context {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	t := &tree{logger: logger}
	t.changed.L = &t.mu
	root := &Instance{tree: t, plugin: Plugin{Name: "root"}, state: Active}
	root.run = newActivation(root, nil)
	return &Context{owner: &root.run.root}
}

func (c *Context) tree() *tree { return c.owner.run.instance.tree }

// Instance returns the mounted plugin that c belongs to.
func (c *Context) Instance() *Instance { return c.owner.run.instance }

// Logger returns the root's logger, tagged with the plugin's name.
func (c *Context) Logger() *slog.Logger { return c.Instance().logger() }

// Isolate returns a context in which the service is provided and looked up in
// the named realm, with no fallback to the outer one. Contexts that use the
// same realm name share its provider.
func (c *Context) Isolate(service, realm string) *Context {
	isolated := *c
	isolated.realms = map[string]string{}
	maps.Copy(isolated.realms, c.realms)
	isolated.realms[service] = realm
	return &isolated
}

// Settle waits until no instance in the tree is loading or unloading, other than
// c's own and its ancestors. Two plugins must not do so from Apply at once.
func (c *Context) Settle() {
	t := c.tree()
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.moving > c.movingAbove() {
		t.changed.Wait()
	}
}

func (c *Context) movingAbove() (n int) {
	for ; c != nil; c = c.Instance().parent {
		if c.Instance().moving {
			n++
		}
	}
	return n
}

// unlocked runs fn outside the lock, which the caller holds.
func (t *tree) unlocked(fn func()) {
	t.mu.Unlock()
	defer t.mu.Lock()
	fn()
}

// PanicError is a recovered panic.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// Recover turns a panic into a [PanicError] in *err, if it is deferred.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{value, debug.Stack()}
	}
}

func attempt(fn func() error) (err error) {
	defer Recover(&err)
	return fn()
}
