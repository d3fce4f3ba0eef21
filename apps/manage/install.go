package manage

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Install puts a package in the home, with exactly the grants that its plugins are Granted, or else
// changes nothing. It returns the rows that mount its plugins, as they will be.
func (m Manager) Install(p *Package) (rows []loader.RowStatus, err error) {
	for _, c := range p.Plugins {
		if err := c.checkGranted(); err != nil {
			return nil, err
		}
	}
	patch, err := p.patchText(p.Trusted)
	if err != nil {
		return nil, err
	}
	hashes := map[string]string{}
	err = m.transact(func(t *transaction) error {
		if err := m.Check(p); err != nil {
			return err
		}
		old, _ := m.replacedBy(p) // Check has.
		draft, err := m.draftOf(p, patch, old)
		if err != nil {
			return err
		}
		if rows, err = m.rehearseInstall(draft, p.Plugins); err != nil {
			return err
		}
		hashes = draft.Modules
		m.makeProfile(t)
		m.keepForRollback(t, old, p, patch)
		m.swap(t, old, p, patch)
		m.noteOrigin(t, p)
		m.relock(t, p.Name, m.recordOf(p))
		return m.Info.Context().Err()
	})
	if err != nil {
		return nil, err
	}
	for _, c := range p.Plugins {
		hashes[c.Name] = c.Hash
	}
	m.Options.NoteIncumbents(hashes)
	return rows, nil
}

func (c *Candidate) checkGranted() error {
	if refused := Without(c.Inherited, c.Granted); len(refused) > 0 {
		return fault.Code("GRANT_INHERITED").Errorf("as %s it would inherit %s, "+
			"from a shipped module or from other rows: accept that, or give it another name",
			c.Name, strings.Join(refused, ", "))
	}
	return CheckGrants(c.Granted)
}

// rowGrants leaves out those that come with the name of a shipped module.
func (m Manager) rowGrants(c *Candidate) []string {
	return Union(Without(c.Granted, m.Options.FindShipped(c.Name).Grants))
}

// draftWithout returns the configuration without a plugin or bundle, and without its grants.
func (m Manager) draftWithout(old Locked) (loader.Draft, error) {
	layers, err := m.Options.Profile.Read()
	isOld := func(layer compose.Layer) bool { return layer.Label == m.bundleFile(old.Name) }
	layers.Installed = slices.DeleteFunc(layers.Installed, isOld)
	draft := loader.Draft{Modules: map[string]string{}}
	for _, module := range old.Modules {
		draft.Modules[module.Name] = ""
		for _, id := range module.Rows {
			layers = withEntry(layers, id, map[string]any{"grants": []string{}})
		}
	}
	draft.Layers = layers
	return draft, err
}

// draftOf lacks only the package's modules.
func (m Manager) draftOf(p *Package, patch []byte, old Locked) (loader.Draft, error) {
	draft, err := m.draftWithout(old)
	if err != nil {
		return draft, err
	}
	draft.Accepted = map[string]string{}
	for _, c := range p.Plugins {
		draft.Accepted[c.Name] = c.Hash
		for _, id := range c.Rows {
			draft.Layers = withEntry(draft.Layers, id, map[string]any{"grants": m.rowGrants(c)})
		}
	}
	if patch == nil {
		return draft, nil
	}
	layer, err := compose.InstalledLayer(m.bundleFile(p.Name), patch)
	draft.Layers.Installed = append(draft.Layers.Installed, layer)
	return draft, err
}

// swap orders its steps so that at no moment does either version have a grant that was meant for the other alone.
func (m Manager) swap(t *transaction, old Locked, p *Package, patch []byte) {
	for _, module := range old.Modules {
		for _, id := range module.Rows {
			if !slices.ContainsFunc(p.Plugins, func(c *Candidate) bool { return slices.Contains(c.Rows, id) }) {
				m.setGrants(t, id, nil)
			}
		}
	}
	for _, c := range p.Plugins {
		own := m.rowGrants(c)
		for _, id := range c.Rows {
			m.setGrants(t, id, Within(own, c.Held))
		}
	}
	t.write(m.bundleFile(p.Name), patch)
	for _, c := range p.Plugins {
		m.noteGrantee(t, c)
		if !p.isFile(m.File(c.Name)) { // The source of a dropped-in script stays the plugin.
			t.write(m.FileFor(c), c.Data)
		}
	}
	for _, module := range old.Modules {
		file := m.File(module.Name)
		if file != "" && !p.isFile(file) &&
			!slices.ContainsFunc(p.Plugins, func(c *Candidate) bool { return m.FileFor(c) == file }) {
			t.write(file, nil)
		}
	}
	for _, c := range p.Plugins {
		for _, id := range c.Rows {
			m.setGrants(t, id, m.rowGrants(c))
		}
	}
}

// isFile reports whether a package was fetched from this very file.
func (p *Package) isFile(path string) bool {
	own, err := os.Stat(p.spec.Address)
	other, otherErr := os.Stat(path)
	return !p.isKept && filepath.IsAbs(p.spec.Address) && err == nil && otherErr == nil && os.SameFile(own, other)
}

func (m Manager) recordOf(p *Package) Locked {
	record := p.Locked
	record.Profile, record.Modules = m.profile(), nil
	for _, c := range p.Plugins {
		record.Modules = append(record.Modules, LockedModule{
			Name: c.Name, Entry: c.entry, Hash: c.Hash, Rows: c.Rows, Asked: c.Wanted, Grants: Union(c.Granted),
		})
	}
	return record
}

// FileFor returns where a module would be installed.
func (m Manager) FileFor(c *Candidate) string { return filepath.Join(m.Dir(), c.Name+c.extension) }

// Deliver replaces a package's modules by new builds of the user's own. Their rows, their
// grants and the lock file stay as they are.
func (m Manager) Deliver(p *Package) error {
	layers, err := m.Options.Profile.Read()
	if err != nil {
		return err
	}
	hashes := map[string]string{}
	err = m.transact(func(t *transaction) error {
		for _, c := range p.Plugins {
			if err := cmp.Or(m.checkPlace(c.Name), m.checkClaim(p, c.Name)); err != nil {
				return err
			}
		}
		rows, err := m.rehearseInstall(loader.Draft{Layers: layers}, p.Plugins)
		if err != nil {
			return err
		} else if len(rows) == 0 {
			return rowTaken(p.Name)
		}
		m.makeProfile(t)
		for _, c := range p.Plugins {
			file, was := m.FileFor(c), m.File(c.Name)
			if filepath.Ext(was) == c.extension {
				file = was
			}
			if t.write(file, c.Data); was != "" && was != file {
				t.write(was, nil)
			}
			hashes[c.Name] = c.Hash
		}
		m.noteOrigin(t, p)
		return nil
	})
	if err == nil {
		m.Options.NoteIncumbents(hashes)
	}
	return err
}

// Save writes the module so that a watcher never sees half of it.
func (c *Candidate) Save(file string) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, c.Data, 0o644, renameio.WithTempDir(dir))
}
