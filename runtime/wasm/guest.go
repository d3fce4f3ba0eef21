package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Guest is the WASM side of one row. Its registrations are effects of the row,
// so they outlive traps, and those that a new version repeats outlive the swap.
// The zero value is ready.
type Guest struct {
	mu       sync.Mutex
	c        *cordis.Context
	version  *Version
	tenure   *tenure
	attached map[string]*attachment // by method and payload; nil while the row is not active

	notes notes
}

// attachment is one registration, which a swap points at the next version.
type attachment struct {
	effect *cordis.Effect
	target atomic.Pointer[target]
}

type target struct {
	version *Version
	ref     int
	abi.Registration
}

// Apply makes the version's registrations as effects of c. With nil, it uses the
// version that it was last given.
func (g *Guest) Apply(c *cordis.Context, version *Version) error {
	g.mu.Lock()
	g.version = cmp.Or(version, g.version)
	g.mu.Unlock()
	err := c.Defer("module", func() error {
		g.mu.Lock()
		g.c, g.attached = nil, nil
		last := g.version
		g.mu.Unlock()
		last.stop()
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
	g.notes.forgetCrash()
	return nil
}

// identities names a version's registrations so that those which the next version
// repeats get the same names.
func identities(v *Version) []string {
	keys, repeats := make([]string, len(v.Manifest.Registrations)), map[string]int{}
	for i, registration := range v.Manifest.Registrations {
		// A registration's closure holds the grants, so new grants make it a new one.
		key := strings.Join(v.policy.Grants, ",") + " " + registration.Method + " " + string(registration.Payload)
		if registration.Method == string(abi.Start) {
			key += fmt.Sprintf(" %p", v) // Each version has to be started.
		}
		repeats[key]++
		keys[i] = fmt.Sprint(repeats[key], " ", key)
	}
	return keys
}

// attach adds the registrations that are new, moves all over to v, and then drops
// the rest. If one is refused, nothing changes.
func (g *Guest) attach(v *Version) error {
	caller := Caller{Context: g.c, Module: v.Module.Name, Grants: v.policy.Grants, guest: g}
	caller.tenure = g.tenure.renewed(g.c, v.policy.Grants)
	v.activate(&g.notes, caller)
	keys, attached := identities(v), map[string]*attachment{}
	for _, key := range keys {
		attached[key] = g.attached[key]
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
		a, err := register(caller, target{v, i, v.Manifest.Registrations[i]}, outgoing)
		if err != nil {
			dispose(added)
			caller.tenure.giveWayTo(g.tenure)
			v.Discard()
			return err
		}
		attached[key], added = a, append(added, a.effect)
	}
	for i, key := range keys {
		attached[key].target.Store(&target{v, i, v.Manifest.Registrations[i]})
	}
	dispose(outgoing)
	g.attached, g.tenure = attached, g.tenure.giveWayTo(caller.tenure)
	return nil
}

func dispose(effects []*cordis.Effect) {
	for _, effect := range effects {
		effect.Dispose()
	}
}

func register(caller Caller, to target, outgoing []*cordis.Effect) (a *attachment, err error) {
	a = new(attachment)
	a.target.Store(&to)
	a.effect, err = caller.Context.Replace(outgoing, to.Method, func(c *cordis.Context) error {
		caller.Context = c
		return to.version.host.bindings[to.Method].register(caller, to.Payload, a.invoke)
	})
	return a, err
}

func (a *attachment) invoke(ctx context.Context, request []byte, items io.Writer) ([]byte, error) {
	if err := checkSize(request); err != nil {
		return nil, err
	}
	// A call that is cancelled while it waits for the module must not run after all.
	live := ctx.Err() == nil
	abandoned := func() bool { return live && ctx.Err() != nil }
	for {
		to := a.target.Load()
		moved := func() bool { return a.target.Load() != to }
		wait, err := to.version.begin(ctx, to, request, items, moved, abandoned)
		if err == nil {
			return wait()
		} else if !errors.Is(err, errMoved) {
			return nil, fmt.Errorf("plugin %s: %w", to.version.Module.Name, err)
		}
	}
}

// Notes returns the last lines that the guest printed, and its latest crash.
func (g *Guest) Notes() (logs []string, lastError error) { return g.notes.read() }
