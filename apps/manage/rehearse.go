package manage

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// rehearseInstall compares what runs now with what would run in the draft, with the modules added.
// It returns the rows that mount them.
func (m Manager) rehearseInstall(draft loader.Draft, modules []*Candidate) ([]loader.RowStatus, error) {
	now, err := m.Options.Profile.Read()
	if err != nil {
		return nil, err
	}
	var off []string
	for _, c := range modules {
		// A module must be fit for when its row is switched on.
		if row := m.disabledRow(draft.Layers, c.Name); row != nil {
			now = withEntry(now, row.ID, map[string]any{"disabled": false})
			draft.Layers = withEntry(draft.Layers, row.ID, map[string]any{"disabled": false})
			if row.Disabled.YAML() == "true\n" { // An expression may go either way.
				off = append(off, row.ID)
			}
		}
	}
	before, err := m.outcome(loader.Draft{Layers: now})
	if err != nil {
		return nil, err
	}
	after, err := m.outcomeWith(draft, modules...)
	if err != nil {
		return nil, err
	}
	var own, others []loader.RowStatus
	for _, row := range after {
		at := slices.IndexFunc(modules, func(c *Candidate) bool { return c.Name == row.Name })
		if at < 0 {
			others = append(others, row)
			continue
		}
		// A first version may lack its config or another plugin, since nothing is lost by that.
		was, _ := FindRow(before, row.ID)
		if err := modules[at].fitFor(row, row.Required || was.State == cordis.Active); err != nil {
			return nil, err
		}
		if slices.Contains(off, row.ID) {
			row.State = loader.Disabled
		}
		own = append(own, row)
	}
	return own, harm(before, others)
}

// disabledRow returns a plugin's first row, if none of its rows is on for certain.
func (m Manager) disabledRow(layers compose.Layers, name string) *compose.Row {
	tree, _ := m.Options.ComposeWith(layers, map[string]string{name: name}) // The rehearsal reports any error.
	rows := tree.Find(func(row *compose.Row) bool { return row.Plugin() == name })
	isOn := func(row *compose.Row) bool { return row.Disabled == nil || row.Disabled.YAML() == "false\n" }
	if len(rows) == 0 || slices.ContainsFunc(rows, isOn) {
		return nil
	}
	return rows[0]
}

// withEntry returns the layers with one more on top, which sets fields of a row.
func withEntry(layers compose.Layers, id string, fields map[string]any) compose.Layers {
	fields["id"] = id
	layer, _ := compose.ParseLayer("the change", "the change", jsonx.Must([]any{fields})) // It is JSON.
	layers.User = append(slices.Clip(layers.User), layer)
	return layers
}

// outcomeWith compiles each module, even if its row is not ready for it, and rehearses them.
func (m Manager) outcomeWith(draft loader.Draft, modules ...*Candidate) (rows []loader.RowStatus, err error) {
	if len(modules) == 0 {
		return m.outcome(draft)
	}
	c := modules[0]
	err = c.stage(func(file string) error {
		defer m.Options.Host.Forget(file)
		module, err := m.Options.Host.Open(file)
		if err != nil {
			return err
		}
		if err := m.Options.Host.Compile(module); err != nil {
			return c.cannotStart(err.Error())
		}
		files := map[string]string{}
		maps.Copy(files, draft.Modules)
		files[c.Name] = file
		draft.Modules = files
		rows, err = m.outcomeWith(draft, modules[1:]...)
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
	draft := loader.Draft{Layers: withEntry(layers, c.Name, fields), Accepted: map[string]string{c.Name: c.Hash}}
	rows, err := m.outcomeWith(draft, c)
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
