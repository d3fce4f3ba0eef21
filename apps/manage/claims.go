package manage

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

// NotInstalled is the code of a name that no installed plugin has.
const NotInstalled fault.Code = "NOT_INSTALLED"

const (
	installedElsewhere fault.Code = "PLUGIN_IN_OTHER_PROFILE"
	nameTaken          fault.Code = "PLUGIN_NAME_TAKEN"
)

// CheckName accepts what can be the name of a file, a row and a tool all at once.
func CheckName(options loader.Options, name string) error {
	if !loader.IsName(name) {
		return fault.Code("BAD_PLUGIN_NAME").Errorf("%.80q cannot be the name of a plugin: "+
			"use up to 64 ASCII letters, digits, - and _, starting with a letter", name)
	}
	if _, native := options.FindNative(name); native {
		return fault.Code("BUILT_IN_NAME").Errorf("%s is the name of a built-in plugin: choose another", name)
	}
	return nil
}

// Check says why a package cannot be installed under its names, whatever it is granted.
func (m Manager) Check(p *Package) error {
	old, err := m.replacedBy(p)
	if err != nil {
		return err
	}
	rows := m.Options.RowsEverywhere()
	for _, c := range p.Plugins {
		if err := m.checkPlace(c.Name); err != nil {
			return err
		}
		for _, id := range c.Rows {
			if err := m.checkRow(id, c.Name, old, rows); err != nil {
				return err
			}
		}
	}
	for _, name := range p.names() {
		if err := m.checkClaim(p, name); err != nil {
			return err
		}
	}
	return nil
}

// replacedBy returns the record of what a package would replace, which is zero if nothing.
func (m Manager) replacedBy(p *Package) (old Locked, _ error) {
	for _, name := range p.names() {
		record, err := m.Find(name)
		switch {
		case errors.Is(err, NotInstalled), errors.Is(err, installedElsewhere): // checkPlace judges that.
		case err == nil && record.Name != name && record.Module(name).Name == "":
		case err != nil:
			return old, err
		case record.Name != p.Name:
			return old, fault.Code("PLUGIN_IN_BUNDLE").Errorf("the name %s is taken by %s, "+
				"which is installed and removed as a whole: remove that first", name, record.Name)
		default:
			old = record
		}
	}
	return old, nil
}

// checkPlace says why a plugin that is installed under this name would not be the one that is loaded.
func (m Manager) checkPlace(name string) error {
	if err := CheckName(m.Options, name); err != nil {
		return err
	}
	// The two would share the grants in the patch file of every profile.
	for _, profile := range m.profilesWith(name) {
		if (profile == "") == m.OneProfile {
			return fault.Code("PLUGIN_INSTALLED_ELSEWHERE").Errorf("%s is installed %s: "+
				"install it in the same way, or remove it first", name, scopeOf(profile))
		}
	}
	for _, dir := range Without(m.Options.PluginDirs, []string{m.Dir()}) {
		if m.fileIn(dir, name) != "" {
			return fault.Code("PLUGIN_HIDDEN").Errorf("%s in %s would be loaded in its place", name, dir)
		}
	}
	return nil
}

// checkRow keeps a plugin's grants from going to another's row, in any profile.
func (m Manager) checkRow(id, name string, old Locked, rows []*compose.Row) error {
	_, shared := m.Options.Profile.UserFiles()
	taken := id != name && old.Module(id).Name == "" && (len(m.profilesWith(id)) > 0 || m.Options.DroppedFiles()[id] != "")
	for _, row := range rows {
		if row.ID != id {
			continue
		}
		if m.OneProfile && row.Grants != nil && row.PlaceOf("grants").File == shared {
			return overridden("grants", row.PlaceOf("grants").String())
		}
		taken = taken || !row.Orphan && row.Plugin() != name && row.Origin != m.bundleFile(old.Name)
	}
	if taken {
		return rowTaken(id)
	}
	return nil
}

func rowTaken(id string) error {
	return fault.Code("ROW_ID_TAKEN").Errorf("a plugin named %s would not be loaded, "+
		"since another plugin's row has that id: choose another name", id)
}

// checkClaim keeps a package from getting another's config, state and consumers just by giving its name.
func (m Manager) checkClaim(p *Package, name string) error {
	holder := m.origins()[name]
	isTaken := exists(m.bundleFile(name)) || len(m.profilesWith(name)) > 0 || m.Options.FindShipped(name).Module != nil ||
		m.Options.HasState != nil && m.Options.HasState(name) || holder != "" && m.Options.InUse(name)
	// Whoever picks a file that is called after the plugin, or as its last one was, knows what it replaces.
	file := p.spec.FileName()
	isCalledSo := p.spec.Kind == source.Local &&
		(loader.Vouches(file, name) || filepath.IsAbs(holder) && filepath.Base(holder) == loader.WithoutVersion(file))
	if !isTaken || p.replaces || isCalledSo || holder != "" && holder == p.origin() {
		return nil
	}
	return nameTaken.Errorf("it calls itself %s, which is the name of a plugin from %s, and would get that one's "+
		"config, state and service: give it another name with --name, or accept that with --replace",
		name, cmp.Or(holder, m.Info.Home))
}

func (m Manager) originsFile() string { return m.Info.HomePath("plugin-versions", ".origins.json") }

// origins holds where the last plugin of each name came from. It outlasts the plugin, as state does.
func (m Manager) origins() map[string]string {
	data, _ := os.ReadFile(m.originsFile()) // Without it, every taken name needs the user's word.
	origins, _ := jsonx.Decode[map[string]string](data)
	return origins
}

func (m Manager) noteOrigin(t *transaction, p *Package) {
	origins := map[string]string{}
	maps.Copy(origins, m.origins())
	for _, name := range p.names() {
		origins[name] = p.origin()
	}
	if !maps.Equal(origins, m.origins()) {
		t.write(m.originsFile(), jsonx.Must(origins))
	}
}

func (p *Package) origin() string {
	switch {
	case p.spec.Address == "":
		return ""
	case p.Source == "": // It was uploaded, so only its file's name is known.
		return "/" + p.spec.Origin()
	}
	return p.spec.Origin()
}

func (p *Package) names() []string {
	names := []string{p.Name}
	for _, c := range p.Plugins {
		names = append(names, c.Name)
	}
	return slices.Compact(names)
}
