package loader

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// IsName reports whether name can be that of a file, a row and a tool all at once.
func IsName(name string) bool {
	return len(name) <= 64 && regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`).MatchString(name)
}

// WithoutVersion returns x for x-1.2.0.
func WithoutVersion(name string) string {
	return regexp.MustCompile(`[-_@.]v?\d+(\.\d+)+([-+][\w.+-]*)?$`).ReplaceAllString(name, "")
}

// Vouches reports whether a file or folder is called after a plugin, as dsh-notes and notes-1.2.0
// are after notes. Whoever picked that file knew which plugin it stands for.
func Vouches(fileName, name string) bool {
	return slices.Contains([]string{name, "dsh-" + name, "dsh-plugin-" + name}, WithoutVersion(fileName))
}

func (o *Options) namesFile() string { return filepath.Join(o.Profile.Home, "plugin-names.json") }

// adoptedNames holds the name of each dropped-in file that goes by its manifest's and not by its own.
// A file keeps that name whatever it holds later, so that no new version can take another's.
func (o *Options) adoptedNames() map[string]string {
	data, _ := os.ReadFile(o.namesFile()) // There is none until a name is adopted.
	names, _ := jsonx.Decode[map[string]string](data)
	return names
}

// nameKey is relative for a file in the home, which may be moved.
func (o *Options) nameKey(path string) string {
	return strings.TrimPrefix(path, o.Profile.Home+string(filepath.Separator))
}

// byAdoptedName renames the files that have adopted a name, unless another file is called so.
func (o *Options) byAdoptedName(files map[string]string) map[string]string {
	if len(files) == 0 || o.HasState == nil {
		return files
	}
	adopted := o.adoptedNames()
	for _, own := range slices.Sorted(maps.Keys(files)) {
		if name := adopted[o.nameKey(files[own])]; name != "" && files[name] == "" {
			files[name] = files[own]
			delete(files, own)
		}
	}
	return files
}

// AdoptNames has each new dropped-in file go by its manifest's name, where that takes
// nothing from the file or from another plugin. It reports whether any name has changed.
func (o *Options) AdoptNames() (changed bool) {
	if o.HasState == nil || o.Host == nil {
		return false
	}
	files := o.DroppedFiles()
	if len(files) == 0 {
		return false
	}
	known := o.incumbents()
	for _, own := range slices.Sorted(maps.Keys(files)) {
		path := files[own]
		if known[own] != "" || own != wasm.NameOf(path) {
			continue
		}
		rows := o.RowsEverywhere()
		if o.inUse(own, rows) {
			continue
		}
		name := o.manifestName(path)
		if name == "" || files[name] != "" || !o.mayAdopt(own, name, rows) {
			continue
		}
		adopted := map[string]string{}
		maps.Copy(adopted, o.adoptedNames())
		maps.DeleteFunc(adopted, func(_, held string) bool { return held == name })
		adopted[o.nameKey(path)] = name
		if writeJSON(o.namesFile(), adopted) == nil {
			files[name], changed = path, true
		}
	}
	return changed
}

func (e *entry) mayBeMisnamed() bool {
	return e.row.Fallback && !e.disabled && (e.version == nil || e.version.Manifest.Name != e.row.Plugin())
}

// manifestName is empty for a module that gives no usable name, or does not load.
func (o *Options) manifestName(path string) string {
	module, err := o.Host.Open(path)
	if err != nil {
		return ""
	}
	version, _ := o.Host.Prepare(module, nil, wasm.Policy{}, false) // Its row reports any error.
	if version == nil {
		return ""
	}
	return o.ClaimedName(version.Manifest.Name)
}

// ClaimedName returns the name in a manifest, or "" if no plugin can go by it.
func (o *Options) ClaimedName(name string) string {
	if _, native := o.FindNative(name); native || name == wasm.Unnamed || !IsName(name) {
		return ""
	}
	return name
}

// InUse reports whether a plugin that gave up this name would lose a row, state or its consumers.
func (o *Options) InUse(name string) bool { return o.inUse(name, o.RowsEverywhere()) }

func (o *Options) inUse(name string, rows []*compose.Row) bool {
	isAbout := func(grant string) bool { return strings.HasSuffix(grant, "plugin:"+name) }
	mentions := func(row *compose.Row) bool {
		return row.ID == name || row.Plugin() == name || slices.ContainsFunc(row.Grants, isAbout)
	}
	return o.FindShipped(name).Module != nil || o.HasState != nil && o.HasState(name) ||
		slices.ContainsFunc(rows, mentions)
}

// mayAdopt lets a file have a name that comes with grants, config or state only if it is called after that name.
func (o *Options) mayAdopt(own, name string, rows []*compose.Row) bool {
	hasRow := false
	for _, row := range rows {
		if row.ID == name && row.Plugin() != name {
			return false
		}
		hasRow = hasRow || row.Plugin() == name
	}
	wasHeld := o.incumbents()[name] != "" || slices.Contains(slices.Collect(maps.Values(o.adoptedNames())), name)
	return Vouches(own, name) || !hasRow && !wasHeld && !o.HasState(name) && o.FindShipped(name).Module == nil
}

// RowsEverywhere returns what the layers of every profile say, since profiles share files and state.
func (o *Options) RowsEverywhere() (rows []*compose.Row) {
	for _, profile := range o.Profile.All() {
		layers, _ := profile.Read() // What can be read of a profile still counts.
		tree, _ := o.ComposeWith(layers, nil)
		rows = slices.Concat(rows, tree.All(), tree.Orphans)
	}
	return rows
}
