package loader

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// entry is a row that is not a group, with what it inherits from its groups and
// what it resolved to. It does not change once a pass has published it.
type entry struct {
	row *compose.Row
	inherited
	policy bool // a dropped-in file that is required because of its grants

	module     *wasm.Module // nil for a native plugin
	tried      *wasm.Module // the module that it was planned with
	standby    bool         // an earlier or shipped module could take that one's place
	swapErr    error        // why that one was not swapped in
	passedOver error        // why it runs a module other than the one in its file
	version    *wasm.Version
	guest      *wasm.Guest
	plugin     cordis.Plugin
	instance   *cordis.Instance // nil if it is disabled or err is set
	err        error
}

type inherited struct {
	inject   []string
	realms   map[string]string
	disabled bool
	optional bool
}

// enter adds what a row, or a group around it, says.
func (in inherited) enter(row *compose.Row, evaluate compose.Evaluator) (inherited, error) {
	in.inject, in.optional = slices.Concat(in.inject, row.Inject), in.optional || row.Optional
	if len(row.Isolate) > 0 {
		outer := in.realms
		in.realms = map[string]string{}
		maps.Copy(in.realms, outer)
	}
	for service, realm := range row.Isolate {
		if label, shared := realm.(string); shared {
			in.realms[service] = "label " + label
		} else if realm == true {
			in.realms[service] = "row " + row.ID
		}
	}
	if in.disabled {
		return in, nil
	}
	truthy := func(source string, at compose.Place) (json.RawMessage, error) {
		return evaluate("!!("+source+"\n)", at)
	}
	disabled, err := row.Disabled.JSON(truthy)
	in.disabled = string(disabled) == "true"
	return in, err
}

func (e *entry) hash() string {
	if e.module == nil {
		return ""
	}
	return e.module.Hash
}

func (e *entry) describe() string {
	if e.module == nil {
		return e.row.ID
	}
	return fmt.Sprintf("%s (%.12s)", e.row.ID, e.module.Hash)
}

// placed reports whether the two rows stand alike in the tree.
func (e *entry) placed(other *entry) bool {
	return e.row.Plugin() == other.row.Plugin() && slices.Equal(e.inject, other.inject) && maps.Equal(e.realms, other.realms)
}

// configured reports whether the two rows say the same.
func (e *entry) configured(other *entry) bool {
	return e.placed(other) && e.row.Config.Equal(other.row.Config) && slices.Equal(e.row.Grants, other.row.Grants) && e.row.Limits == other.row.Limits
}

func (e *entry) same(other *entry) bool { return e.configured(other) && e.hash() == other.hash() }

// static reports whether the config can be worked out before the row's services exist.
func (e *entry) static() bool { return !e.row.Config.Mentions("ctx") }

// resolveNative checks as much as it can now, so that a bad config is refused
// before anything that runs is disturbed.
func (e *entry) resolveNative(l *Loader) error {
	definition, _ := l.native(e.row.Plugin())
	if len(e.row.Grants) > 0 || e.row.Limits != (compose.Limits{}) {
		return e.row.Place.Errorf("row %s is a native plugin, and grants and limits apply only to WASM ones", e.row.ID)
	}
	configure := func(c *cordis.Context) (func(*cordis.Context) error, error) {
		config, err := e.row.Config.JSON(l.evaluator(c))
		if err != nil {
			return nil, err
		}
		apply, err := definition.Configure(config)
		if err != nil {
			return nil, e.row.Blame(err)
		}
		return apply, nil
	}
	e.plugin = cordis.Plugin{Name: e.row.ID, Inject: slices.Concat(definition.Inject, e.inject), Apply: func(c *cordis.Context) error {
		apply, err := configure(c)
		if err != nil {
			return err
		}
		return apply(c)
	}}
	var err error
	if e.static() {
		e.plugin.Apply, err = configure(nil)
	}
	return err
}

// resolveGuest tries the row with one module.
func (e *entry) resolveGuest(l *Loader, module *wasm.Module, hot bool) (err error) {
	host := l.options.Host
	policy := wasm.Policy{Grants: e.grants(l), MemoryMb: e.row.Limits.MemoryMb, Time: time.Duration(e.row.Limits.TimeMs) * time.Millisecond}
	prepare := func(c *cordis.Context) (*wasm.Version, error) {
		config, err := e.row.Config.JSON(l.evaluator(c))
		if err != nil {
			return nil, err
		}
		version, err := host.Prepare(module, plugin.WithoutNulls(config), policy, hot)
		return version, e.blameModule(module, err)
	}
	var version *wasm.Version
	if e.static() {
		version, err = prepare(nil)
	} else if version, err = host.Prepare(module, nil, policy, false); errors.As(err, new(wasm.ConfigError)) {
		err = nil // only what it injects matters yet
	} else {
		err = e.blameModule(module, err)
	}
	if err != nil {
		return err
	}
	e.module, e.version, e.guest = module, version, new(wasm.Guest)
	guest := e.guest
	e.plugin = cordis.Plugin{Name: e.row.ID, Inject: slices.Concat(version.Manifest.Inject, e.inject), Apply: func(c *cordis.Context) error {
		if e.static() {
			return guest.Apply(c, nil)
		}
		version, err := prepare(c)
		if err != nil {
			return err
		}
		return guest.Apply(c, version)
	}}
	return guest.Swap(version)
}

func (e *entry) grants(l *Loader) []string {
	return slices.Concat(l.shipped(e.row.Plugin()).Grants, e.row.Grants)
}

func (e *entry) blameModule(module *wasm.Module, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(wasm.ConfigError)):
		return e.row.Blame(err)
	}
	return fmt.Errorf("%s: %w", cmp.Or(module.Path, module.Name), err)
}

// problem says why the row is not running, or returns nil.
func (e *entry) problem(pendingCounts bool) error {
	if e.instance == nil {
		return e.err
	}
	status := e.instance.Status()
	switch {
	case status.Err != nil && strings.Contains(status.Err.Error(), e.row.ID+": "):
		return status.Err // it is placed already
	case status.Err != nil:
		return e.row.Place.Errorf("row %s failed: %w", e.row.ID, status.Err)
	case status.State == cordis.Pending && pendingCounts:
		return e.row.Place.Errorf("row %s is waiting for %s: enable a row that provides it, or disable this one or mark it `optional: true`",
			e.row.ID, strings.Join(status.Missing, ", "))
	}
	return nil
}
