package manage

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// File returns where a plugin is installed, which every running dsh watches.
func (m Manager) File(name string) string { return m.Info.HomePath("plugins", name+".wasm") }

// Installed reports whether the home has a plugin of this name.
func (m Manager) Installed(name string) bool {
	_, err := os.Lstat(m.File(name))
	return err == nil && wasm.NameOf(m.File(name)) == name
}

// CheckName accepts what can be the name of a file, a row and a tool all at once.
func CheckName(options loader.Options, name string) error {
	if !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`).MatchString(name) {
		return fault.Code("BAD_PLUGIN_NAME").Errorf("%.80q cannot be the name of a plugin: "+
			"use up to 64 ASCII letters, digits, - and _, starting with a letter", name)
	}
	if _, native := options.FindNative(name); native {
		return fault.Code("BUILT_IN_NAME").Errorf("%s is the name of a built-in plugin: choose another", name)
	}
	return nil
}

// CheckPlace says why a plugin that is installed under this name would not be loaded.
func (m Manager) CheckPlace(name string) error {
	if err := CheckName(m.Options, name); err != nil {
		return err
	}
	rows, err := m.rowsOf(name)
	if err != nil {
		return err
	}
	for _, dir := range Without(m.Options.PluginDirs, []string{m.Info.HomePath("plugins")}) {
		if _, err := os.Stat(filepath.Join(dir, name+".wasm")); err == nil {
			return fault.Code("PLUGIN_HIDDEN").Errorf("%s.wasm in %s would be loaded in its place", name, dir)
		}
	}
	if len(rows) == 0 {
		return fault.Code("ROW_ID_TAKEN").Errorf("a plugin named %s would not be loaded, "+
			"since another plugin's row has that id: choose another name", name)
	}
	return nil
}

// Install puts a module in the home with exactly these grants, or else changes nothing.
// It returns the rows that mount the module, as they will be.
func (m Manager) Install(c *Candidate, grants []string) ([]loader.RowStatus, error) {
	if err := CheckGrants(grants); err != nil {
		return nil, err
	}
	if refused := Without(c.Inherited, grants); len(refused) > 0 {
		return nil, fault.Code("GRANT_INHERITED").Errorf("as %s it would inherit %s, "+
			"from a shipped module or from other rows: accept that, or give it another name",
			c.Name, strings.Join(refused, ", "))
	}
	own := Union(Without(grants, m.Options.FindShipped(c.Name).Grants))
	rows, err := m.rehearseInstall(c, map[string]any{"grants": own})
	if err != nil {
		return nil, err
	}
	// At no moment does either version have a grant that was meant for the other alone.
	if err := m.setGrants(c.Name, Without(own, Without(own, c.Held))); err != nil {
		return nil, err
	}
	if err := m.place(c); err != nil {
		return nil, err
	}
	return rows, m.setGrants(c.Name, own)
}

// Update is [Manager.Install] for a new build of the user's own, which keeps the grants of its rows.
func (m Manager) Update(c *Candidate) error {
	if _, err := m.rehearseInstall(c, map[string]any{}); err != nil {
		return err
	}
	return m.place(c)
}

func (m Manager) place(c *Candidate) error {
	if err := c.Save(m.File(c.Name)); err != nil {
		return err
	}
	m.Options.NoteIncumbents(map[string]string{c.Name: c.Hash})
	return nil
}

// Save writes the module so that a watcher never sees half of it.
func (c *Candidate) Save(file string) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, c.Data, 0o644, renameio.WithTempDir(dir))
}

// rehearseInstall compares what runs now with what would run with the module, and with these fields on its row.
func (m Manager) rehearseInstall(c *Candidate, fields map[string]any) ([]loader.RowStatus, error) {
	if err := m.CheckPlace(c.Name); err != nil {
		return nil, err
	}
	layers, off, err := m.switchedOn(c.Name)
	if err != nil {
		return nil, err
	}
	before, err := m.outcome(loader.Draft{Layers: layers})
	if err != nil {
		return nil, err
	}
	after, err := m.outcomeWith(c, withEntry(layers, c.Name, fields))
	if err != nil {
		return nil, err
	}
	var own, others []loader.RowStatus
	for _, row := range after {
		was, _ := FindRow(before, row.ID)
		if row.Name != c.Name {
			others = append(others, row)
			continue
		}
		// A first version may lack its config or another plugin, since nothing is lost by that.
		if err := c.fitFor(row, row.Required || was.State == cordis.Active); err != nil {
			return nil, err
		}
		if slices.Contains(off, row.ID) {
			row.State = loader.Disabled
		}
		own = append(own, row)
	}
	return own, harm(before, others)
}

// switchedOn returns the layers with a disabled plugin's row enabled, since a module must be fit for when it is.
func (m Manager) switchedOn(name string) (layers compose.Layers, off []string, err error) {
	if layers, err = m.Options.Profile.Read(); err != nil {
		return layers, nil, err
	}
	rows, err := m.rowsOf(name)
	isOn := func(row *compose.Row) bool { return row.Disabled == nil || row.Disabled.YAML() == "false\n" }
	if len(rows) == 0 || slices.ContainsFunc(rows, isOn) {
		return layers, nil, err
	}
	if rows[0].Disabled.YAML() == "true\n" { // An expression may go either way.
		off = []string{rows[0].ID}
	}
	return withEntry(layers, rows[0].ID, map[string]any{"disabled": false}), off, err
}

// withEntry returns the layers with one more on top, which sets fields of a row.
func withEntry(layers compose.Layers, id string, fields map[string]any) compose.Layers {
	fields["id"] = id
	layer, _ := compose.ParseLayer("the change", "the change", jsonx.Must([]any{fields})) // It is JSON.
	layers.User = append(slices.Clip(layers.User), layer)
	return layers
}

// outcomeWith compiles the module, even if its row is not ready for it, and rehearses it.
func (m Manager) outcomeWith(c *Candidate, layers compose.Layers) (rows []loader.RowStatus, err error) {
	err = c.stage(func(file string) error {
		defer m.Options.Host.Forget(file)
		module, err := m.Options.Host.Open(file)
		if err != nil {
			return err
		}
		if err := m.Options.Host.Compile(module); err != nil {
			return c.cannotStart(err.Error())
		}
		rows, err = m.outcome(loader.Draft{Layers: layers, Modules: map[string]string{c.Name: file}})
		for i := range rows {
			rows[i].Error = strings.ReplaceAll(rows[i].Error, file+": ", "")
		}
		return err
	})
	return rows, err
}

// fitFor says why the module cannot serve a row. Unless it must start at once, it may wait for what the user can add.
func (c *Candidate) fitFor(row loader.RowStatus, mustStart bool) error {
	switch {
	case c.Unready != nil && !mustStart && row.State == cordis.Failed:
		return nil
	case row.Err != nil:
		return c.cannotStart(row.Error)
	case row.State == cordis.Pending && (mustStart || !awaitsPlugins(row)):
		return fault.Code("PLUGIN_WOULD_WAIT").Errorf("%s cannot start, since nothing provides %s",
			c.Name, strings.Join(row.Waiting, ", "))
	}
	return nil
}

func (c *Candidate) cannotStart(reason string) error {
	return fault.Code("PLUGIN_CANNOT_START").Errorf("%s cannot start: %s", c.Name, reason)
}

// awaitsPlugins reports whether all that a row lacks is what other WASM plugins provide.
func awaitsPlugins(row loader.RowStatus) bool {
	isBuiltIn := func(service string) bool { return !strings.HasPrefix(service, wire.PluginPrefix) }
	return !slices.ContainsFunc(row.Waiting, isBuiltIn)
}

// CheckLoads says why a module could not load with all that it asks for. Its names may clash with
// those that are installed here, since it may be meant for elsewhere.
func (m Manager) CheckLoads(c *Candidate) error {
	layers, _ := m.Options.Profile.Read() // A broken patch file is no fault of the module's.
	if _, err := m.rowsOf(c.Name); err != nil {
		layers.User = nil
	}
	fields := map[string]any{"grants": c.Wanted, "disabled": false}
	rows, err := m.outcomeWith(c, withEntry(layers, c.Name, fields))
	if err != nil {
		return err
	}
	row, _ := FindRow(rows, c.Name)
	if row.Name != c.Name || row.Kind != "wasm" || errors.Is(row.Err, cordis.ErrTaken) {
		return nil
	}
	return c.fitFor(row, false)
}

// CheckModules says which modules in files would not load, by rehearsing the layers.
func (m Manager) CheckModules(layers compose.Layers) error {
	if !m.Options.HasModuleFiles(layers) {
		return nil
	}
	rows, err := m.outcome(loader.Draft{Layers: layers})
	for _, row := range rows {
		switch {
		case row.Kind != "wasm":
		case row.Err != nil:
			err = errors.Join(err, row.Err)
		case row.Path != "" && row.State == cordis.Pending && (row.Required || !awaitsPlugins(row)):
			waiting := strings.Join(row.Waiting, ", ")
			err = errors.Join(err, row.Row.Place.Errorf("row %s would wait for %s", row.ID, waiting))
		}
	}
	return err
}
