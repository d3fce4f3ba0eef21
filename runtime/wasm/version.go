package wasm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/runtime/abi"
)

const (
	freeCrashes = 3 // in a row, before calls are refused for a while
	minBackoff  = 250 * time.Millisecond
	maxBackoff  = 30 * time.Second

	// A version that is replaced at once is not worth compiling, and the calls
	// that were waiting for it go first.
	compileDelay = 200 * time.Millisecond
)

// Version is a module with a config and a policy. It has at most one instance
// that takes new calls, made when one is needed.
type Version struct {
	Module   *Module
	Manifest *abi.Manifest

	host    *Host
	config  json.RawMessage
	policy  Policy
	notes   *notes
	crashes atomic.Int64 // since the last answer

	mu          sync.Mutex
	caller      Caller
	trial       *program // left by Prepare
	current     *instance
	retired     bool
	stopCompile context.CancelFunc
	crashedAt   time.Time
	lastCrash   error
}

// activate lets the version serve a row. If Prepare left an interpreted
// instance, that serves until a compiled one is ready.
func (v *Version) activate(notes *notes, caller Caller) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.notes == nil { // instances read it without the lock
		v.notes = notes
	}
	v.caller, v.retired = caller, false
	trial := v.trial
	if trial == nil {
		return
	}
	v.trial = nil
	v.current, _ = v.serve(trial)
}

// serve starts an instance, and if that is interpreted, the work of replacing it. The caller holds the lock.
func (v *Version) serve(p *program) (*instance, error) {
	in, err := v.start(p)
	if err == nil && p.interpreted && !v.retired {
		if v.stopCompile != nil {
			v.stopCompile()
		}
		ctx, cancel := context.WithCancel(v.host.ctx)
		v.stopCompile = cancel
		_ = v.host.spawn(func() { v.compile(ctx) }) // if the host has shut down, there is no need
	}
	return in, err
}

// compile replaces the interpreted instance.
func (v *Version) compile(ctx context.Context) {
	if v.Module.embedded() {
		v.host.compiler.Start(v.host.store.path(v.Module), v.Module.bytes)
		v.host.store.tidy(v.Module)
	}
	select {
	case <-time.After(compileDelay):
	case <-ctx.Done():
		return
	}
	compiled, err := v.load(ctx, false)
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case err == nil && ctx.Err() != nil:
		compiled.Close()
	case err == nil:
		if v.current != nil {
			v.current.drain()
		}
		v.current, _ = v.start(compiled)
	case ctx.Err() == nil:
		reason := fmt.Errorf("it runs on the interpreter for now, and will not start again: %w", err)
		v.notes.crash(v.caller.Context, reason)
	}
}

// Discard frees the version once its calls in flight have finished.
func (v *Version) Discard() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.stopCompile != nil {
		v.stopCompile()
	}
	if v.trial != nil {
		v.trial.Close()
	}
	if v.current != nil {
		v.current.drain()
	}
	v.trial, v.current, v.retired = nil, nil, true
}

// unload frees the 20 MiB that a Go guest holds. The next call loads it again.
func (v *Version) unload(in *instance) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.current == in {
		v.current = nil
		in.drain()
	}
}

var errMoved = errors.New("another version has taken the registration over")

// begin sends a call, loading the module if need be, and returns the function that
// waits for it. Moved and abandoned are asked under the lock, after any wait for that.
func (v *Version) begin(
	ctx context.Context, to *target, request []byte, items io.Writer, moved, abandoned func() bool,
) (func() ([]byte, error), error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if moved() {
		return nil, errMoved
	}
	in := v.current
	if in == nil {
		var err error
		if in, err = v.freshInstance(); err != nil {
			return nil, err
		}
	}
	wait := func() ([]byte, error) { return nil, context.Cause(ctx) }
	if !abandoned() {
		wait = in.begin(ctx, to.ref, to.Method, request, items)
	}
	if v.retired { // the caller found the registration just before it was removed
		in.drain()
	} else {
		v.current = in
	}
	return wait, nil
}

// freshInstance is called with the lock held.
func (v *Version) freshInstance() (in *instance, _ error) {
	if pause := time.Until(v.crashedAt.Add(backoff(v.crashes.Load()))); pause > 0 {
		return nil, BackingOff.Errorf("it keeps crashing, and is paused for another %s; the last failure was: %s",
			pause.Round(time.Millisecond), v.lastCrash)
	}
	loaded, err := v.load(v.host.ctx, v.Module.embedded())
	if err == nil && !loaded.movable() {
		loaded.Close()
		loaded, err = v.load(v.host.ctx, false)
	}
	if err == nil {
		in, err = v.serve(loaded)
	}
	if err != nil {
		v.noteCrash(err)
	}
	return in, err
}

func backoff(crashes int64) time.Duration {
	if crashes <= freeCrashes {
		return 0
	}
	return min(minBackoff<<min(crashes-freeCrashes-1, 10), maxBackoff)
}

// crashed makes way for a fresh instance and returns the error for the calls in flight.
func (v *Version) crashed(in *instance, err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.current == in {
		v.current = nil
	}
	v.noteCrash(err)
	return fmt.Errorf("plugin %s: %w", v.Module.Name, err)
}

func (v *Version) noteCrash(err error) {
	v.crashes.Add(1)
	v.crashedAt, v.lastCrash = time.Now(), err
	if v.host.ctx.Err() == nil {
		v.notes.crash(v.caller.Context, err)
	}
}
