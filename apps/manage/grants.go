package manage

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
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

// rowsAnywhere is rowsOf for every profile, since they share the plugins directory.
func (m Manager) rowsAnywhere(name string) []*compose.Row {
	all, _ := m.rowsOf(name)                                                    // What can be read of a profile still counts.
	entries, _ := os.ReadDir(filepath.Join(m.Options.Profile.Home, "profiles")) // There may be none.
	for _, entry := range entries {
		if other := m; entry.Name() != m.Options.Profile.Name {
			other.Options.Profile.Name, other.Options.Profile.Patches = entry.Name(), nil
			rows, _ := other.rowsOf(name)
			all = append(all, rows...)
		}
	}
	return all
}

func grantsChange(grants []string) compose.Change {
	return compose.Change{Path: []string{"grants"}, Value: string(jsonx.Must(grants))}
}

// setGrants makes these the grants of a plugin's own row, in every profile.
func (m Manager) setGrants(name string, grants []string) error {
	change := grantsChange(grants)
	if len(grants) > 0 {
		return compose.EditPatch(m.patchFile(), name, nil, change)
	}
	// An empty list is written only if a lower layer has grants for it to override.
	if err := compose.EditPatch(m.patchFile(), name, nil, compose.Change{Path: change.Path}); err != nil {
		return err
	}
	hasGrants := func(row *compose.Row) bool { return row.ID == name && len(row.Grants) > 0 }
	if slices.ContainsFunc(m.rowsAnywhere(name), hasGrants) {
		return compose.EditPatch(m.patchFile(), name, nil, change)
	}
	return nil
}
