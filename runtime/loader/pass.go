package loader

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type occasion int

const (
	booting   occasion = iota // a row that waits for a service is an error
	reloading                 // it is not
	restoring                 // do the best that can be done with the last good layers
)

// pass is one attempt to make the tree match some layers.
type pass struct {
	*Loader
	occasion occasion
	dropped  map[string]string
	paths    []string // the plugin files that rows were resolved to
	retried  []string // the rows that have fallen back to another module
	warnings []string
}

// refusal remembers a module that a row could not use, so that it is not tried
// again until its file is written or the row changes.
type refusal struct {
	tried  *entry
	module *wasm.Module
	err    error
}

func (p *pass) refusalOf(e *entry) error {
	refused, found := p.refused[e.row.ID]
	if found && refused.module.Hash == e.module.Hash && e.configured(refused.tried) &&
		(e.module.Untouched(refused.module) || slices.Contains(p.retried, e.row.ID)) {
		return refused.err
	}
	return nil
}

func (l *Loader) newPass(occasion occasion) *pass {
	return &pass{Loader: l, occasion: occasion, dropped: l.scan()}
}

func (p *pass) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *pass) load(layers compose.Layers) error {
	tree, err := p.compose(layers, p.dropped)
	if err != nil {
		return err
	}
	p.warnings = append(p.warnings, tree.Warnings...)
	initial := byID(p.snapshot())
	for again := true; again; again = p.refuseFailedModules() {
		entries := p.plan(tree.Rows, inherited{}, initial, byID(p.snapshot()))
		if err := audit(entries, false); err != nil && p.occasion == reloading {
			for _, e := range entries {
				if e.instance == nil && e.version != nil {
					e.version.Discard()
				}
			}
			return err
		}
		p.reconcile(entries)
	}
	entries := p.snapshot()
	for _, e := range entries {
		if err := e.problem(true); err != nil && (e.optional || p.occasion != booting && e.problem(false) == nil) {
			p.warn("%v", err)
		}
	}
	// A failure is usually why the other rows are waiting.
	if err := audit(entries, false); err != nil || p.occasion != booting {
		return err
	}
	return audit(entries, true)
}

func audit(entries []*entry, pendingCounts bool) (err error) {
	for _, e := range entries {
		if e.optional {
			continue
		}
		problem := e.problem(pendingCounts)
		if problem != nil && e.policy {
			problem = fmt.Errorf("%w\nrow %s is granted the right to enforce a policy, so it is required: mend or remove the plugin, or mark the row `optional: true`", problem, e.row.ID)
		}
		err = errors.Join(err, problem)
	}
	return err
}

// plan resolves rows without disturbing the tree. An entry that can go on as it
// is comes back with its instance.
func (p *pass) plan(rows []*compose.Row, outer inherited, initial, current map[string]*entry) (entries []*entry) {
	for _, row := range rows {
		e := &entry{row: row}
		e.inherited, e.err = outer.enter(row, p.evaluator(nil))
		if e.err == nil && row.Group {
			entries = append(entries, p.plan(row.Children, e.inherited, initial, current)...)
			continue
		}
		if e.err == nil && !e.disabled {
			e.err = p.resolve(e, initial[row.ID], current[row.ID])
		}
		if len(row.Grants) > 0 && row.OptionalByDefault() && p.options.Host != nil && p.options.Host.Polices(row.Grants) {
			e.optional, e.policy = false, true
		}
		entries = append(entries, e)
	}
	return entries
}

func (p *pass) resolve(e, initial, current *entry) error {
	keep := func() bool {
		if current == nil || current.instance == nil || !e.same(current) {
			return false
		}
		e.version, e.guest, e.plugin, e.instance = current.version, current.guest, current.plugin, current.instance
		return true
	}
	if _, native := p.native(e.row.Plugin()); native {
		if keep() {
			return nil
		}
		return e.resolveNative(p.Loader)
	}
	modules, first := p.candidates(e, initial)
	for i, module := range modules {
		e.module, e.tried, e.standby = module, module, i < len(modules)-1
		err := p.refusalOf(e)
		// A guest that failed to mount tries again, since what it clashed with may have gone.
		if err == nil && (current == nil || current.problem(false) != nil || !keep()) {
			err = e.resolveGuest(p.Loader, module, p.occasion != booting)
		}
		if err == nil {
			if e.passedOver = first; first != nil {
				p.warn("%v\nrow %s goes on with its last good version", first, e.describe())
			}
			return nil
		}
		if first == nil {
			first, p.refused[e.row.ID] = err, refusal{e, module, err}
		}
	}
	e.module, e.standby = nil, false
	return first
}

// candidates lists the modules that a row could run, best first: the one in its
// file, the one that it ran before, and the shipped one. The error is why the
// first is missing.
func (p *pass) candidates(e, initial *entry) (modules []*wasm.Module, err error) {
	name := e.row.Plugin()
	path, shipped := p.dropped[name], p.shipped(name).Module
	if path == "" && strings.HasSuffix(name, ".wasm") {
		if path = name; !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(e.row.Place.File), path)
		}
	}
	switch {
	case path != "" && p.options.Host != nil:
		p.paths = append(p.paths, path)
		var module *wasm.Module
		if module, err = p.options.Host.Open(path); err == nil {
			modules = append(modules, module)
		} else {
			err = fmt.Errorf("%s: %w", path, err)
		}
	case shipped != nil:
		return []*wasm.Module{shipped}, nil
	default:
		err = e.row.Place.Errorf("row %s names the plugin %q, which is neither built in nor a .wasm file in %s",
			e.row.ID, e.row.Name, strings.Join(p.options.PluginDirs, ", "))
	}
	if initial != nil && initial.module != nil && initial.row.Plugin() == name && initial.problem(false) == nil {
		modules = append(modules, initial.module)
	}
	if shipped != nil {
		modules = append(modules, shipped)
	}
	return slices.CompactFunc(modules, func(a, b *wasm.Module) bool { return a.Hash == b.Hash }), err
}

// refuseFailedModules reports whether any row's module failed only once it was
// mounted, where another could take its place.
func (p *pass) refuseFailedModules() (again bool) {
	for _, e := range p.snapshot() {
		err := cmp.Or(e.swapErr, e.problem(p.occasion == booting))
		if err != nil && e.standby && !slices.Contains(p.retried, e.row.ID) {
			p.refused[e.row.ID] = refusal{e, e.tried, fmt.Errorf("%s: %w", e.tried.Path, err)}
			p.retried, again = append(p.retried, e.row.ID), true
		}
	}
	return again
}

// reconcile stops what has to go before it starts anything, so that a service
// can move from one row to another.
func (p *pass) reconcile(entries []*entry) {
	old := byID(p.snapshot())
	for _, e := range entries {
		if was := old[e.row.ID]; was != nil && (e.instance != nil || e.swap(was)) {
			delete(old, e.row.ID)
		}
	}
	for _, e := range old {
		if e.instance != nil {
			e.instance.Stop()
			if e.version != nil {
				defer e.version.Discard() // in case it never became active
			}
		}
	}
	p.c.Settle()
	// Dropped-in plugins come last, so that they lose any clash of names, and one
	// at a time, so that the winner and the order of listeners are the same in each run.
	for _, dropped := range []bool{false, true} {
		for _, e := range entries {
			if e.row.Fallback == dropped && e.instance == nil && e.err == nil && !e.disabled {
				if e.mount(p.c); dropped {
					p.c.Settle()
				}
			}
		}
		p.c.Settle()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries = entries
}

func (e *entry) mount(c *cordis.Context) {
	for service, realm := range e.realms {
		c = c.Isolate(service, realm)
	}
	e.instance, e.err = c.Mount(e.plugin)
}

// swap moves a running guest to the entry's version, if nothing else about the
// row has changed. A new module that is refused leaves the old one serving.
func (e *entry) swap(was *entry) (running bool) {
	if e.version == nil || was.version == nil || was.instance == nil || was.instance.Status().State != cordis.Active ||
		!e.placed(was) || !e.static() || !was.static() || !slices.Equal(e.plugin.Inject, was.plugin.Inject) {
		return false
	}
	if err := was.guest.Swap(e.version); err != nil {
		if !e.standby || !e.configured(was) {
			return false // mounting it afresh fails the row with the same error
		}
		e.module, e.version, e.swapErr = was.module, was.version, err
	}
	e.guest, e.plugin, e.instance = was.guest, was.plugin, was.instance
	return true
}
