package loader

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// plan resolves rows without disturbing the tree. An entry that can go on as it
// is comes back with its instance. Initial holds the entries from before the pass.
func (p *pass) plan(rows []*compose.Row, outer inherited, initial, current map[string]*entry) (entries []*entry) {
	defer p.configuring.Wait()
	for _, row := range rows {
		e := &entry{row: row, isPolicy: p.options.polices(row)}
		e.inherited, e.err = outer.enter(row, p.evaluator(nil))
		if e.err == nil && row.Group {
			entries = append(entries, p.plan(row.Children, e.inherited, initial, current)...)
			continue
		}
		if e.err == nil && !e.disabled {
			p.resolve(e, initial[row.ID], current[row.ID])
		}
		if e.isPolicy && row.OptionalByDefault() {
			e.optional = false
		}
		entries = append(entries, e)
	}
	return entries
}

func (p *pass) resolve(e, initial, current *entry) {
	definition, native := p.options.FindNative(e.row.Plugin())
	switch {
	case !native || e.row.Orphan:
		e.err = p.chooseModule(e, initial, current)
	case e.carryOn(current):
	case e.row.Config == nil:
		e.err = e.resolveNative(p.Loader, definition)
	default: // Checking a config is the slow part, and has no side effects.
		p.configuring.Go(func() {
			cordis.ReserveStack()
			e.err = e.resolveNative(p.Loader, definition)
		})
	}
}

// carryOn takes over what is mounted for the row, if nothing about it has changed.
func (e *entry) carryOn(current *entry) bool {
	if current == nil || current.instance == nil || !e.sameAs(current) {
		return false
	}
	e.version, e.guest, e.plugin, e.instance = current.version, current.guest, current.plugin, current.instance
	return true
}

// resolveNative checks as much as it can now, so that a bad config is refused
// before anything that runs is disturbed.
func (e *entry) resolveNative(l *Loader, definition plugin.Definition) error {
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
	inject := slices.Concat(definition.Inject, e.inject)
	e.plugin = cordis.Plugin{Name: e.row.ID, Inject: inject, Apply: func(c *cordis.Context) error {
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
func (e *entry) resolveGuest(l *Loader, module *wasm.Module, hot bool) error {
	host := l.options.Host
	policy := wasm.Policy{
		Grants:   l.options.grantsOf(e.row),
		MemoryMb: e.row.Limits.MemoryMb,
		Time:     time.Duration(e.row.Limits.TimeMs) * time.Millisecond,
	}
	prepare := func(c *cordis.Context) (*wasm.Version, error) {
		config, err := e.row.Config.JSON(l.evaluator(c))
		if err != nil {
			return nil, err
		}
		version, err := host.Prepare(module, plugin.WithoutNulls(config), policy, hot)
		return version, e.blameModule(module, err)
	}
	describe := func() (*wasm.Version, error) {
		if e.static() {
			return prepare(nil)
		}
		version, err := host.Prepare(module, nil, policy, false)
		if errors.As(err, new(wasm.ConfigError)) {
			return version, nil // Only what it injects matters yet.
		}
		return version, e.blameModule(module, err)
	}
	version, err := describe()
	if version == nil {
		return err
	}
	e.configSchema = version.Manifest.Config
	if stranger := l.checkGrantee(e, version); stranger != nil {
		version.Discard()
		if e.isPolicy { // Without its grants it would forbid nothing.
			return stranger
		}
		policy.Grants = nil
		if version, err = describe(); err != nil {
			return stranger
		}
		e.withheld = stranger
	}
	if err != nil {
		return err
	}
	e.module, e.version, e.guest = module, version, new(wasm.Guest)
	guest := e.guest
	inject := slices.Concat(version.Manifest.Inject, e.inject)
	e.plugin = cordis.Plugin{Name: e.row.ID, Inject: inject, Apply: func(c *cordis.Context) error {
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

func (e *entry) blameModule(module *wasm.Module, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(wasm.ConfigError)):
		return e.row.Blame(err)
	}
	return fmt.Errorf("%s: %w", cmp.Or(module.Path, module.Name), err)
}
