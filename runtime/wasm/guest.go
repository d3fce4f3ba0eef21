package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	keptLogLines    = 200
	logsEverySecond = 100 // beyond this, what a guest prints is kept but not passed on
)

// Guest is the WASM side of one row. Its registrations are effects of the row,
// so they outlive traps, and those that a new version repeats outlive the swap.
// The zero value is ready.
type Guest struct {
	mu       sync.Mutex
	c        *cordis.Context
	version  *Version
	attached map[string]*attachment // by method and payload; nil while the row is not active

	notes     sync.Mutex
	logs      []string
	lastError error
	logWindow time.Time
	logCount  int
}

type attachment struct {
	effect *cordis.Effect
	target atomic.Pointer[target]
}

type target struct {
	version      *Version
	registration int
}

// Apply makes the version's registrations as effects of c. With nil, it uses the
// version that it was last given.
func (g *Guest) Apply(c *cordis.Context, version *Version) error {
	g.mu.Lock()
	g.version = cmp.Or(version, g.version)
	g.mu.Unlock()
	err := c.Defer("module", func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.c, g.attached = nil, nil
		g.version.Discard()
		return nil
	})
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.c = c
	return g.attach(g.version)
}

// Swap replaces the code, config or policy. New calls reach the new version, and
// calls in flight finish on the old. After an error the old one goes on serving.
// The two must inject the same services.
func (g *Guest) Swap(next *Version) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.attached != nil {
		if err := g.attach(next); err != nil {
			return err
		}
	}
	if g.version != nil {
		g.version.Discard()
	}
	g.version = next
	g.notes.Lock()
	defer g.notes.Unlock()
	g.lastError = nil
	return nil
}

func (g *Guest) attach(v *Version) error {
	caller := Caller{Context: g.c, Module: v.Module.Name, Grants: v.policy.Grants}
	v.activate(g, caller)
	keys := make([]string, len(v.Manifest.Registrations))
	attached, repeats := make(map[string]*attachment, len(keys)), map[string]int{}
	for i, registration := range v.Manifest.Registrations {
		// A registration's closure holds the grants, so new grants make it a new one.
		key := strings.Join(v.policy.Grants, ",") + " " + registration.Method + " " + string(registration.Payload)
		repeats[key]++
		keys[i] = fmt.Sprint(repeats[key], " ", key)
		attached[keys[i]] = g.attached[keys[i]]
	}
	var outgoing, added []*cordis.Effect
	for key, old := range g.attached {
		if attached[key] == nil {
			outgoing = append(outgoing, old.effect)
		}
	}
	for i, key := range keys {
		if attached[key] != nil {
			continue
		}
		a, err := register(caller, target{v, i}, outgoing)
		if err != nil {
			dispose(added)
			v.Discard()
			return err
		}
		attached[key], added = a, append(added, a.effect)
	}
	for i, key := range keys {
		attached[key].target.Store(&target{v, i})
	}
	dispose(outgoing)
	g.attached = attached
	return nil
}

func dispose(effects []*cordis.Effect) {
	for _, effect := range effects {
		effect.Dispose()
	}
}

func register(caller Caller, to target, outgoing []*cordis.Effect) (a *attachment, err error) {
	registration := to.version.Manifest.Registrations[to.registration]
	a = new(attachment)
	a.target.Store(&to)
	a.effect, err = caller.Context.Replace(outgoing, registration.Method, func(c *cordis.Context) error {
		caller.Context = c
		return to.version.host.bindings[registration.Method].register(caller, registration.Payload, a.invoke)
	})
	return a, err
}

func (a *attachment) invoke(ctx context.Context, request []byte) ([]byte, error) {
	if err := checkSize(request); err != nil {
		return nil, err
	}
	// A call that is cancelled while it waits for the module must not run after all.
	live := ctx.Err() == nil
	abandoned := func() bool { return live && ctx.Err() != nil }
	for {
		to := a.target.Load()
		wait, err := to.version.begin(ctx, to.registration, request, func() bool { return a.target.Load() != to }, abandoned)
		if err == nil {
			return wait()
		} else if !errors.Is(err, errMoved) {
			return nil, fmt.Errorf("plugin %s: %w", to.version.Module.Name, err)
		}
	}
}

// Notes returns the last lines that the guest printed, and its latest crash.
func (g *Guest) Notes() (logs []string, lastError error) {
	g.notes.Lock()
	defer g.notes.Unlock()
	return slices.Clone(g.logs), g.lastError
}

func (g *Guest) log(c *cordis.Context, printed string) {
	g.notes.Lock()
	defer g.notes.Unlock()
	g.logs = append(g.logs, strings.Split(printed, "\n")...)
	g.logs = g.logs[max(0, len(g.logs)-keptLogLines):]
	if time.Since(g.logWindow) > time.Second {
		g.logWindow, g.logCount = time.Now(), 0
	}
	if g.logCount++; g.logCount <= logsEverySecond {
		c.Logger().Info(printed)
	}
}

func (g *Guest) fail(c *cordis.Context, err error) {
	g.notes.Lock()
	defer g.notes.Unlock()
	g.lastError = err
	c.Logger().Error(err.Error())
}
