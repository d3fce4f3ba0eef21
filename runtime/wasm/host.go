// Package wasm runs a .wasm file as a cordis plugin. A guest's manifest says what
// it registers, so its module is loaded only by the first call that needs it. The
// package knows nothing about what is registered: services bind that.
package wasm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/schema"
)

// The ways in which a guest fails a call.
const (
	Trapped     fault.Code = "PLUGIN_TRAP"
	TimedOut    fault.Code = "PLUGIN_TIMEOUT"
	OutOfMemory fault.Code = "PLUGIN_OUT_OF_MEMORY"
	BackingOff  fault.Code = "PLUGIN_BACKOFF"
	BadMessage  fault.Code = "PLUGIN_BAD_MESSAGE"
	Denied      fault.Code = "PLUGIN_DENIED"
	Unloadable  fault.Code = "PLUGIN_UNLOADABLE"
)

const (
	defaultMemoryMb = 256
	defaultTime     = 10 * time.Second

	maxManifestBytes = 4 << 20
	maxRegistrations = 2000
)

// Policy is what a row allows its guest.
type Policy struct {
	Grants   []string
	MemoryMb int           // default 256
	Time     time.Duration // for one stretch of computation, not counting host calls; default 10 s
}

// Host loads guests and serves their calls.
type Host struct {
	store    *store
	bindings map[string]Binding
	adapter  Adapter

	ctx     context.Context // ends every instance; a caller's context never does
	cancel  context.CancelCauseFunc
	closing sync.Mutex
	running sync.WaitGroup
}

// NewHost returns a host that keeps accepted modules and their native code in
// dir, which only the user may be able to write.
func NewHost(dir string, bindings ...Binding) *Host {
	h := &Host{store: &store{dir: dir}, bindings: map[string]Binding{}}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	for _, binding := range append([]Binding{sleepBinding()}, bindings...) {
		h.bindings[binding.Name] = binding
	}
	return h
}

// Bindings returns the host API, by name.
func (h *Host) Bindings() map[string]Binding { return maps.Clone(h.bindings) }

// Polices reports whether any of the grants is for a binding that can veto.
func (h *Host) Polices(grants []string) bool {
	for _, binding := range h.bindings {
		if binding.Vetoes && slices.Contains(grants, binding.Grant) {
			return true
		}
	}
	return false
}

// Close fails the calls in flight and frees every instance.
func (h *Host) Close() error {
	h.closing.Lock()
	h.cancel(errors.New("the plugin host has shut down"))
	h.closing.Unlock()
	h.running.Wait()
	return nil
}

// spawn runs work, which must end with the host's context, unless that has ended.
func (h *Host) spawn(work func()) error {
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.ctx.Err() == nil {
		h.running.Go(work)
	}
	return context.Cause(h.ctx)
}

// ConfigError is a guest's refusal of its config, as opposed to a bad module.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// Prepare checks that module can run with this config and policy. If that takes
// an instance and hot is set, the instance stays to serve the first calls while
// the module compiles; a version that is then not used must be discarded.
//
// With a [ConfigError] the version is returned too, for its manifest.
func (h *Host) Prepare(module *Module, config json.RawMessage, policy Policy, hot bool) (*Version, error) {
	if len(config) == 0 {
		config = json.RawMessage("{}")
	}
	policy.MemoryMb, policy.Time = min(cmp.Or(policy.MemoryMb, defaultMemoryMb), 4095), cmp.Or(policy.Time, defaultTime)
	v := &Version{Module: module, host: h, config: config, policy: policy}
	manifest, cached := h.store.manifest(module, config)
	var err error
	if cached {
		err = v.adopt(manifest)
	} else {
		err = v.try(hot)
	}
	if err != nil {
		v.Discard()
	}
	if v.Manifest == nil {
		return nil, err
	}
	h.store.keep(module, err == nil)
	return v, err
}

// try runs the module to get its manifest, and saves the outcome for later starts.
func (v *Version) try(hot bool) error {
	store, attempt := v.host.store, fmt.Sprintf("%s %d %s %t", v.config, v.policy.MemoryMb, v.policy.Time, v.host.adapter != nil)
	if err := store.refusal(v.Module, attempt); err != nil {
		return err
	}
	trial, manifest, err := v.load(v.host.ctx, !store.compiled(v.Module))
	if err == nil {
		// An adapted module keeps its state in its instance, which moving to compiled code would lose.
		if hot && (trial.adapted == nil || !trial.interpreted) {
			v.trial = trial
		} else {
			trial.close()
		}
		err = v.adopt(manifest)
	}
	if v.Manifest != nil {
		store.remember(v.Module, v.config, manifest)
	} else if v.host.ctx.Err() == nil {
		store.refuse(v.Module, attempt, err)
	}
	return err
}

// adopt sets the manifest if it is well formed, and checks it against the row.
func (v *Version) adopt(raw []byte) error {
	if len(raw) > maxManifestBytes {
		return Unloadable.Errorf("its manifest is over %d MiB", maxManifestBytes>>20)
	}
	header, _ := jsonx.Decode[struct {
		ABI int `json:"abi"`
	}](raw)
	if header.ABI != abi.Version && header.ABI != 0 {
		return Unloadable.Errorf("it was built for ABI %d, and this dsh has ABI %d: rebuild it, or change the version of dsh", header.ABI, abi.Version)
	}
	var manifest abi.Manifest
	if err := jsonx.Strict(raw, &manifest); err != nil || header.ABI == 0 {
		return Unloadable.Errorf("%s gave no manifest of the form {\"abi\": %d, \"name\": …}: %w", abi.Describe, abi.Version, cmp.Or(err, errors.New("abi is missing")))
	}
	if len(manifest.Registrations)+len(manifest.Inject) > maxRegistrations {
		return Unloadable.Errorf("its manifest lists over %d registrations and services", maxRegistrations)
	}
	v.Manifest = &manifest
	if manifest.Config != nil {
		configSchema, err := schema.CompileConfig(manifest.Config)
		if err != nil {
			return Unloadable.Errorf("the schema of its config: %s", err)
		}
		if err := configSchema.Validate(v.config); err != nil {
			return ConfigError{err}
		}
	}
	if manifest.Error != "" {
		return ConfigError{errors.New(manifest.Error)}
	}
	for _, registration := range manifest.Registrations {
		if binding, err := v.binding(registration.Method); err != nil {
			return err
		} else if binding.register == nil {
			return fmt.Errorf("%s is a method to call, not one to register", registration.Method)
		}
	}
	return nil
}
