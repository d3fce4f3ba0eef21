package wasm

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	maxManifestBytes = 4 << 20
	maxRegistrations = 2000
)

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
	v := &Version{Module: module, host: h, config: config, policy: policy.withDefaults()}
	var err error
	if manifest, cached := h.store.manifest(module, config); cached {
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
	store := v.host.store
	attempt := fmt.Sprintf("%s %d %s %t", v.config, v.policy.MemoryMb, v.policy.Time, v.host.adapter != nil)
	if err := store.refusal(v.Module, attempt); err != nil {
		return err
	}
	trial, err := v.load(v.host.ctx, true)
	if err == nil {
		// The first call to an embedded module would only load it on the interpreter again.
		hot = hot || trial.interpreted && v.Module.embedded()
		if hot && trial.movable() {
			v.trial = trial
		} else {
			trial.Close()
		}
		err = v.adopt(trial.manifest)
	}
	if v.Manifest != nil {
		store.remember(v.Module, v.config, trial.manifest)
	} else if v.host.ctx.Err() == nil {
		store.refuse(v.Module, attempt, err)
	}
	return err
}

// adopt sets the manifest if it is well formed, and checks it against the row.
func (v *Version) adopt(raw []byte) (err error) {
	if err := v.host.checkManifestRelease(raw); err != nil {
		return err
	}
	if v.Manifest, err = parseManifest(raw); err != nil {
		return err
	}
	if v.Manifest.Config != nil {
		configSchema, err := schema.Compile(v.Manifest.Config)
		if err != nil {
			return Unloadable.Errorf("the schema of its config: %s", err)
		}
		if err := configSchema.Validate(v.config); err != nil {
			return ConfigError{err}
		}
	}
	if v.Manifest.Error != "" {
		return ConfigError{errors.New(v.Manifest.Error)}
	}
	for _, registration := range v.Manifest.Registrations {
		if err := v.checkHook(registration.Method); err != nil {
			return err
		}
	}
	return nil
}

// checkHook says why the version may not register under this name.
func (v *Version) checkHook(name string) error {
	binding, err := v.binding(name)
	if err == nil && binding.hook == nil {
		return fmt.Errorf("%s is a method to call, not one to register", name)
	}
	return err
}

func parseManifest(raw []byte) (*abi.Manifest, error) {
	if len(raw) > maxManifestBytes {
		return nil, Unloadable.Errorf("its manifest is over %d MiB", maxManifestBytes>>20)
	}
	// The version comes first, since another ABI's manifest may have other fields.
	var header struct {
		ABI int `json:"abi"`
	}
	_ = jsonx.Unmarshal(raw, &header)
	if header.ABI != abi.Version && header.ABI != 0 {
		return nil, Unloadable.Errorf("it was built for ABI %d, and this dsh has ABI %d: "+
			"rebuild it, or change the version of dsh", header.ABI, abi.Version)
	}
	var manifest abi.Manifest
	err := jsonx.Strict(raw, &manifest)
	if err == nil && header.ABI == 0 {
		err = errors.New("abi is missing")
	}
	if err != nil {
		return nil, Unloadable.Errorf("%s gave no manifest of the form {\"abi\": %d, \"name\": …}: %w",
			abi.Describe, abi.Version, err)
	}
	if len(manifest.Registrations)+len(manifest.Inject) > maxRegistrations {
		return nil, Unloadable.Errorf("its manifest lists over %d registrations and services", maxRegistrations)
	}
	return &manifest, nil
}
