package loader

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/internal/links"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// chooseModule resolves a row to the best module that it can run. If it has to
// pass one over, it warns.
func (p *pass) chooseModule(e, initial, current *entry) error {
	// A guest that failed to mount tries again, since what it clashed with may have gone.
	healthy := current != nil && current.failure() == nil && current.withheld == nil
	modules, firstErr := p.candidates(e, initial)
	for i, module := range modules {
		e.module, e.planned, e.hasFallback = module, module, i < len(modules)-1
		err := p.refusalOf(e)
		if err == nil && (!healthy || !e.carryOn(current)) {
			err = e.resolveGuest(p.Loader, module, p.occasion != booting)
		}
		if errors.Is(cmp.Or(err, e.withheld), Stranger) {
			p.paths = append(p.paths, p.options.GranteesFile()) // Installing the same module changes only that.
		}
		if err == nil {
			if e.withheld != nil {
				p.warn("%v", e.withheld)
			}
			if e.passedOver = firstErr; firstErr != nil {
				p.warn("%v\nrow %s goes on with its last good version", firstErr, e.describe())
			}
			return nil
		}
		if firstErr == nil {
			firstErr, p.refused[e.row.ID] = err, refusal{e, module, err}
		}
	}
	e.module, e.hasFallback = nil, false
	return firstErr
}

// candidates lists the modules that a row could run, best first: the one in its
// file, the one that it ran before, and the shipped one. The error is why the
// first is missing.
func (p *pass) candidates(e, initial *entry) (modules []*wasm.Module, err error) {
	name := e.row.Plugin()
	path, shipped := p.dropped[name], p.options.FindShipped(name).Module
	if path == "" && wasm.IsPluginFile(name) {
		if path = name; !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(e.row.Place.File), path)
		}
	}
	switch {
	case e.row.Orphan:
		shipped = nil
		err = e.row.Place.Errorf("row %s has no plugin: there is no %s.wasm in %s",
			e.row.ID, name, strings.Join(p.options.PluginDirs, ", "))
	case path != "" && p.options.Host != nil:
		var module *wasm.Module
		module, err = p.options.Host.Open(path)
		p.paths = append(append(p.paths, path), p.options.Host.Sources(path)...)
		if err == nil {
			if p.dropped[name] != "" {
				module.Name = name // It may have adopted its manifest's.
			}
			modules = append(modules, module)
		} else if dangling := links.Check(path); dangling != nil {
			err = dangling
		} else {
			err = fmt.Errorf("%s: %w", path, err)
		}
	case shipped != nil:
		return []*wasm.Module{shipped}, nil
	default:
		err = e.row.Place.Errorf("row %s names the plugin %q, which is neither built in nor a .wasm file in %s",
			e.row.ID, e.row.Name, strings.Join(p.options.PluginDirs, ", "))
	}
	if initial != nil && initial.module != nil && initial.row.Plugin() == name && initial.failure() == nil {
		modules = append(modules, initial.module)
	}
	if shipped != nil {
		modules = append(modules, shipped)
	}
	return slices.CompactFunc(modules, func(a, b *wasm.Module) bool { return a.Hash == b.Hash }), err
}

// refusal remembers a module that a row could not use, so that it is not tried
// again until its file is written or the row changes.
type refusal struct {
	entry  *entry
	module *wasm.Module
	err    error
}

func (p *pass) refusalOf(e *entry) error {
	refused, found := p.refused[e.row.ID]
	if !found || refused.module.Hash != e.module.Hash || !e.configuredLike(refused.entry) {
		return nil
	}
	if errors.Is(refused.err, Stranger) { // The user may have accepted it since.
		return nil
	}
	if e.module.Untouched(refused.module) || slices.Contains(p.retried, e.row.ID) {
		return refused.err
	}
	return nil
}

// refuseFailedModules reports whether any row's module failed only once it was
// mounted, where another could take its place.
func (p *pass) refuseFailedModules() (again bool) {
	for _, e := range p.snapshot() {
		err := e.swapErr
		if err == nil {
			err = e.failure()
		}
		if err == nil && p.occasion == booting {
			err = e.waiting()
		}
		if err != nil && e.hasFallback && !slices.Contains(p.retried, e.row.ID) {
			p.refused[e.row.ID] = refusal{e, e.planned, fmt.Errorf("%s: %w", e.planned.Path, err)}
			p.retried, again = append(p.retried, e.row.ID), true
		}
	}
	return again
}
