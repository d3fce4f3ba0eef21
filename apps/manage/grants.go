package manage

import (
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// CheckGrants refuses what is not a grant.
func CheckGrants(grants []string) error {
	for _, grant := range grants {
		if _, err := bridge.DescribeGrant(grant); err != nil {
			return fault.Code("BAD_GRANT").Errorf("%.80q cannot be granted: %w", grant, err)
		}
	}
	return nil
}

// grantsOf returns all that a plugin may do as a shipped module and through these rows.
func (m Manager) grantsOf(name string, rows []*compose.Row) []string {
	grants := Union(m.Options.FindShipped(name).Grants)
	for _, row := range rows {
		grants = Union(grants, row.Grants)
	}
	return grants
}

// Granted returns the grants that a plugin has now through every one of its rows, in every profile.
func (m Manager) Granted(name string) []string {
	rows := m.rowsAnywhere(name)
	grants := m.grantsOf(name, rows)
	for _, row := range rows {
		grants = Within(grants, m.grantsOf(name, []*compose.Row{row}))
	}
	return grants
}

// Carried returns a record with the grants that pass to its next version: those that
// its plugins have now, less any that they asked for and no longer do.
func (m Manager) Carried(record Locked, next *Package) Locked {
	record.Modules = slices.Clone(record.Modules)
	for i, module := range record.Modules {
		if at := slices.IndexFunc(next.Plugins, func(c *Candidate) bool { return c.Name == module.Name }); at >= 0 {
			record.Modules[i].Grants = Without(m.Granted(module.Name), Without(module.Asked, next.Plugins[at].Wanted))
		}
	}
	return record
}

// rowsAnywhere is rowsOf for every profile that the manager changes.
func (m Manager) rowsAnywhere(name string) (all []*compose.Row) {
	for _, m.Options.Profile = range m.profiles() {
		rows, _ := m.rowsOf(name) // What can be read of a profile still counts.
		all = append(all, rows...)
	}
	return all
}

func grantsChange(grants []string) compose.Change {
	return compose.Change{Path: []string{"grants"}, Value: string(jsonx.Must(grants))}
}

// setGrants makes these the grants of a row, in every profile that the manager changes.
func (m Manager) setGrants(t *transaction, id string, grants []string) {
	change := grantsChange(grants)
	// An empty list is written only if a lower layer has grants for it to override.
	if len(grants) == 0 && !m.grantedBelow(id) {
		change.Value = ""
	}
	t.edit(m.patchFile(), id, change)
}

// noteGrantee keeps what a module is granted from going to another that takes its file's name.
func (m Manager) noteGrantee(t *transaction, c *Candidate) {
	file, manifest := m.Options.GranteesFile(), c.Manifest
	if len(c.Granted) == 0 {
		manifest = nil
	}
	t.write(file, loader.WithGrantee(t.read(file), c.Name, c.Hash, manifest))
}

func (m Manager) grantedBelow(id string) bool {
	return slices.ContainsFunc(m.profiles(), func(profile compose.Profile) bool {
		layers, _ := profile.Read() // What can be read of a profile still counts.
		layers.User = layers.User[:layerAt(layers, m.patchFile())]
		tree, _ := m.Options.ComposeWith(layers, nil)
		hasGrants := func(row *compose.Row) bool { return row.ID == id && len(row.Grants) > 0 }
		return slices.ContainsFunc(slices.Concat(tree.All(), tree.Orphans), hasGrants)
	})
}
