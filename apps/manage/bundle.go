package manage

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/compose"
)

const maxBundleRows = 100

// openBundle builds each plugin that the package's patch mounts, and points its rows at it.
func (m Manager) openBundle(p *Package, got *source.Fetched, described *source.Package, fileName string, r Request) error {
	layers, err := patchesOf(described)
	if err != nil {
		return err
	}
	p.foreign, err = compose.ReadForeign(layers, func(name string) bool {
		_, isOwn := described.Entry(name)
		return isOwn
	})
	if err != nil {
		return err
	}
	if len(p.foreign.Rows) > maxBundleRows {
		return fmt.Errorf("its patch has more than the limit of %d rows", maxBundleRows)
	}
	p.Bundle, p.Excess = true, p.foreign.Excess
	var entries []string
	rows := map[string][]*compose.Row{}
	for _, row := range p.foreign.Rows {
		entry, _ := described.Entry(row.Name)
		if rows[entry] == nil {
			entries = append(entries, entry)
		}
		rows[entry] = append(rows[entry], row)
	}
	for _, entry := range entries {
		name := ""
		if at := slices.IndexFunc(r.Earlier.Modules, func(l LockedModule) bool { return l.Entry == entry }); at >= 0 {
			name = r.Earlier.Modules[at].Name
		} else if len(entries) == 1 {
			name = p.Name
		}
		c, err := m.bundled(got, entry, name, fileName)
		if err == nil && slices.ContainsFunc(p.Plugins, func(other *Candidate) bool { return other.Name == c.Name }) {
			err = fmt.Errorf("another of its plugins is also named %s", c.Name)
		}
		if err == nil {
			// A name that the user has chosen is that of the row too, in every later version.
			if r.Name == c.Name || slices.Index(r.Earlier.Module(c.Name).Rows, c.Name) == 0 {
				rows[entry][0].ID = c.Name
			}
			err = m.mount(c, rows[entry])
		}
		if err != nil {
			return rows[entry][0].Place.Errorf("%w", err)
		}
		p.Plugins = append(p.Plugins, c)
	}
	return nil
}

func patchesOf(described *source.Package) (layers []compose.Layer, _ error) {
	for _, name := range described.Dsh.Bundle.Patch {
		file, err := described.File(name)
		if err != nil {
			return nil, err
		}
		data, err := text.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("its patch: %w", err)
		}
		layer, err := compose.ParseLayer(path.Clean(name), path.Clean(name), data)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func (m Manager) bundled(got *source.Fetched, entry, name, fileName string) (*Candidate, error) {
	data, err := m.loadEntry(got, entry)
	if err != nil {
		return nil, err
	}
	if entry != "." {
		fileName = nameFor(fileName + "-" + strings.TrimSuffix(path.Base(entry), path.Ext(entry)))
	}
	c, err := m.examineAs(name, fileName, false, data)
	if err != nil {
		return nil, err
	}
	c.entry = entry
	return c, nil
}

// loadEntry takes a file, the directory of the package or of a dependency, or a subpath that the package exports.
func (m Manager) loadEntry(got *source.Fetched, entry string) ([]byte, error) {
	file := filepath.Join(got.Path, entry)
	switch {
	case jsplugin.IsProject(file):
		main, err := jsplugin.Entry(file)
		if err != nil {
			return nil, err
		}
		return m.load(got, main)
	case path.Ext(entry) != "" && exists(file):
		return m.load(got, file)
	}
	return jsplugin.BundleIn(got.Path, entry)
}

// mount makes the rows the plugin's. The grants that they list are asked for, like those in its manifest.
func (m Manager) mount(c *Candidate, rows []*compose.Row) error {
	c.Rows = nil
	var listed []string
	for i, row := range rows {
		unnamed := c.Name
		if i > 0 {
			unnamed = fmt.Sprintf("%s-%d", c.Name, i+1)
		}
		if row.ID == c.Manifest.Name { // It follows the plugin to another name.
			row.ID = c.Name
		}
		row.ID, row.Name = cmp.Or(row.ID, unnamed), c.Name
		c.Rows, listed = append(c.Rows, row.ID), append(listed, row.Grants...)
	}
	if err := m.examine(c, rows[0].Config); err != nil {
		return err
	}
	c.Wanted = Union(c.Wanted, listed)
	return CheckGrants(c.Wanted)
}

// patchText is nil for a package that is no bundle.
func (p *Package) patchText(trusted bool) ([]byte, error) {
	if p.foreign == nil {
		return p.patch, nil
	}
	return p.foreign.Patch(trusted)
}
