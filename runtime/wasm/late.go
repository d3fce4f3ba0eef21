package wasm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const stopLimit = time.Second

// lateBindings are for guests whose manifests do not say all that they do.
func lateBindings() []Binding {
	return []Binding{
		BindHook(abi.Start, Access{}, startAtOnce),
		BindHook(abi.Stop, Access{}, func(Caller, abi.None, func(context.Context, abi.None) (abi.None, error)) error {
			return nil // Each instance makes the call itself.
		}),
		Bind(abi.Revise, Access{}, func(_ context.Context, caller Caller, change abi.Revision) (abi.None, error) {
			return abi.None{}, caller.guest.revise(caller.instance, change)
		}),
	}
}

func startAtOnce(caller Caller, _ abi.None, call func(context.Context, abi.None) (abi.None, error)) error {
	ctx, cancel := context.WithCancel(context.Background())
	if err := caller.Context.Defer("start", func() error { cancel(); return nil }); err != nil {
		cancel()
		return err
	}
	go func() {
		if _, err := call(ctx, abi.None{}); err != nil && ctx.Err() == nil {
			caller.Context.Logger().Error(fmt.Sprintf("it failed to start: %v", err))
		}
	}()
	return nil
}

// stopRef is the ref of the version's [abi.Stop], or -1.
func (v *Version) stopRef() int {
	isStop := func(r abi.Registration) bool { return r.Method == string(abi.Stop) }
	return slices.IndexFunc(v.Manifest.Registrations, isStop)
}

// beginStop makes the last call to a drained instance, and reports whether there was one to make.
func (in *instance) beginStop() bool {
	ref := in.version.stopRef()
	if ref < 0 || in.stopped {
		return false
	}
	in.stopped = true
	ctx, cancel := context.WithTimeout(in.ctx, stopLimit)
	wait := in.begin(ctx, ref, string(abi.Stop), []byte("{}"), nil)
	go func() {
		defer cancel()
		_, _ = wait() // The guest logs its own failures.
	}()
	return true
}

// stop discards the version, and keeps the row's services for as long as its instance may still use them.
func (v *Version) stop() {
	v.mu.Lock()
	in := v.current
	v.mu.Unlock()
	v.Discard()
	if in != nil && v.stopRef() >= 0 {
		select {
		case <-in.ctx.Done():
		case <-time.After(stopLimit):
		}
	}
}

// revise changes what an instance has registered, whole or not at all.
func (g *Guest) revise(in *instance, change abi.Revision) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	v := in.version
	if g.attached == nil || g.version != v || in.reverted {
		return errDrained
	}
	keys, attached := identities(v), maps.Clone(g.attached)
	keyOf := func(ref int) string {
		if ref >= 0 && ref < len(keys) {
			return keys[ref]
		}
		return fmt.Sprint("late ", ref)
	}
	var outgoing, added []*cordis.Effect
	for _, ref := range change.Remove {
		if old := attached[keyOf(ref)]; old != nil {
			outgoing = append(outgoing, old.effect)
			delete(attached, keyOf(ref))
		}
	}
	for _, addition := range change.Add {
		registration := abi.Registration{Method: addition.Method, Payload: addition.Payload}
		err := v.checkHook(registration.Method)
		if addition.Ref < len(keys) || attached[keyOf(addition.Ref)] != nil || len(attached) >= maxRegistrations {
			err = errors.Join(err, BadMessage.Errorf("the ref %d is taken, or there are over %d registrations",
				addition.Ref, maxRegistrations))
		}
		var a *attachment
		if err == nil {
			a, err = register(in.caller, target{v, addition.Ref, registration}, outgoing)
		}
		if err != nil {
			dispose(added)
			return err
		}
		attached[keyOf(addition.Ref)], added = a, append(added, a.effect)
	}
	dispose(outgoing)
	g.attached = attached
	in.revised = true
	return nil
}

// revert brings back the manifest's registrations, which are what the next instance starts with.
func (g *Guest) revert(in *instance) {
	g.mu.Lock()
	defer g.mu.Unlock()
	revised := in.revised
	in.revised, in.reverted = false, true
	if revised && g.attached != nil && g.version == in.version {
		if err := g.attach(g.version); err != nil {
			g.notes.crash(g.c, err)
		}
	}
}
