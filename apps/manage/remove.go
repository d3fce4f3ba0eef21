package manage

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// Remove takes a plugin, or all of its bundle, and its grants out of the home. It returns the record
// of what went, and any config that went with its rows. If it replaced a shipped module, that comes
// back and keeps the config.
func (m Manager) Remove(name string) (old Locked, config string, err error) {
	var was strings.Builder
	err = m.transact(func(t *transaction) error {
		if old, err = m.Find(name); err != nil {
			return err
		}
		for _, module := range old.Modules {
			if err := m.removeModule(t, module.Name, &was); err != nil {
				return err
			}
		}
		t.write(m.bundleFile(old.Name), nil)
		t.write(m.previousFile(old.Name), nil)
		m.relock(t, old.Name)
		return m.rehearseRemoval(old)
	})
	if err != nil {
		return old, "", err
	}
	for _, module := range old.Modules {
		m.Options.NoteIncumbents(map[string]string{module.Name: ""})
	}
	return old, strings.TrimSpace(was.String()), nil
}

// removeModule also removes the entries of the plugin's rows from the user's files, and dumps those with config.
func (m Manager) removeModule(t *transaction, name string, dump *strings.Builder) error {
	if file := m.File(name); file != "" {
		t.write(file, nil)
	}
	m.noteGrantee(t, &Candidate{Name: name})
	if m.Options.FindShipped(name).Module != nil {
		m.setGrants(t, name, nil)
		return nil
	}
	done := map[string][]string{} // by row, the files
	for _, row := range m.rowsAnywhere(name) {
		if !row.Fallback {
			return fault.Code("ROW_NAMES_PLUGIN").Errorf("%s: row %s names this plugin, "+
				"and could not start without it: delete the row first", row.Place, row.ID)
		}
		files := slices.DeleteFunc(Without(row.PatchedBy, done[row.ID]), func(file string) bool {
			return !m.mayEdit(file)
		})
		if len(files) > 0 && row.Config != nil {
			t.fail((&compose.Tree{Rows: []*compose.Row{row}}).Dump(dump))
		}
		for _, file := range files {
			t.edit(file, row.ID, compose.Change{})
		}
		done[row.ID] = append(done[row.ID], files...)
	}
	return nil
}

// mayEdit is false of bundles, of files given with --patch, and of what holds for other profiles too.
func (m Manager) mayEdit(file string) bool {
	return file == m.patchFile() || slices.ContainsFunc(m.profiles(), func(profile compose.Profile) bool {
		own, _ := profile.UserFiles()
		return file == own
	})
}

func (m Manager) rehearseRemoval(old Locked) error {
	layers, err := m.Options.Profile.Read()
	if err != nil {
		return err
	}
	before, err := m.outcome(loader.Draft{Layers: layers})
	if err != nil {
		return err
	}
	draft, err := m.draftWithout(old)
	if err != nil {
		return err
	}
	after, err := m.outcome(draft)
	if err != nil {
		return err
	}
	// A shipped module that comes back may not like the config, which can be mended only afterwards.
	return harm(before, slices.DeleteFunc(after, func(row loader.RowStatus) bool { return old.Module(row.Name).Name != "" }))
}
