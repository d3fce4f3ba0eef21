package manage

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Remove takes a plugin and its grants out of the home, and returns any config that went with its rows.
// If it replaced a shipped module, that comes back and keeps the config.
func (m Manager) Remove(name string) (config string, err error) {
	if !m.Installed(name) {
		return "", fault.Code("NOT_INSTALLED").Errorf("there is no %s.wasm in %s", name, m.Info.HomePath("plugins"))
	}
	rows, replacement := m.rowsAnywhere(name), m.Options.FindShipped(name).Module != nil
	for _, row := range rows {
		if !row.Fallback && !replacement {
			return "", fault.Code("ROW_NAMES_PLUGIN").Errorf("%s: row %s names this plugin, "+
				"and could not start without it: delete the row first", row.Place, row.ID)
		}
	}
	if err := m.rehearseRemoval(name); err != nil {
		return "", err
	}
	if err := os.Remove(m.File(name)); err != nil {
		return "", err
	}
	m.Options.NoteIncumbents(map[string]string{name: ""})
	if replacement {
		return "", m.setGrants(name, nil)
	}
	return m.forget(rows)
}

func (m Manager) rehearseRemoval(name string) error {
	layers, err := m.Options.Profile.Read()
	if err != nil {
		return err
	}
	before, err := m.outcome(loader.Draft{Layers: layers})
	if err != nil {
		return err
	}
	layers = withEntry(layers, name, map[string]any{"grants": []string{}})
	after, err := m.outcome(loader.Draft{Layers: layers, Modules: map[string]string{name: ""}})
	if err != nil {
		return err
	}
	// A shipped module that comes back may not like the config, which can be mended only afterwards.
	return harm(before, slices.DeleteFunc(after, func(row loader.RowStatus) bool { return row.Name == name }))
}

// forget removes the entries of a plugin's rows from the user's files.
func (m Manager) forget(rows []*compose.Row) (config string, err error) {
	var done []string
	var was strings.Builder
	for _, row := range rows {
		files := Without(row.PatchedBy, slices.Concat(done, m.Options.Profile.Patches))
		if len(files) > 0 && row.Config != nil {
			err = errors.Join(err, (&compose.Tree{Rows: []*compose.Row{row}}).Dump(&was))
		}
		for _, file := range files {
			err = errors.Join(err, compose.EditPatch(file, row.ID, nil, compose.Change{}))
		}
		done = append(done, files...)
	}
	return strings.TrimSpace(was.String()), err
}
