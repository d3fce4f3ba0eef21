package loader

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Options say what a loader can mount and where it looks.
type Options struct {
	Profile    compose.Profile
	Native     []plugin.Definition
	Host       *wasm.Host // nil if there are no WASM plugins
	Shipped    []Shipped
	PluginDirs []string          // of two files with one name, the later directory's counts
	Env        map[string]string // process.env in expressions
	Cwd        string            // process.cwd()

	// DefaultRows are native plugins that get a row, with their name as its id, unless a row names them.
	DefaultRows []string

	// HasState reports whether a plugin of this name has stored anything. With it, dropped-in
	// files go by their manifests' names (see [Options.AdoptNames]), and without it by their own.
	HasState func(name string) bool
}

// Shipped is a module that is part of the program. Rows that name it have its
// grants, and so does a dropped-in file that replaces it under the same manifest name.
type Shipped struct {
	Module *wasm.Module
	Grants []string
}

// FindNative returns the native plugin with a name.
func (o *Options) FindNative(name string) (plugin.Definition, bool) {
	for _, definition := range o.Native {
		if definition.Name == name {
			return definition, true
		}
	}
	return plugin.Definition{}, false
}

// FindShipped returns the shipped module with a name, or else the zero value.
func (o *Options) FindShipped(name string) Shipped {
	for _, shipped := range o.Shipped {
		if shipped.Module.Name == name {
			return shipped
		}
	}
	return Shipped{}
}

// grantsOf returns those of a row, with those that come with a shipped module's name.
func (o *Options) grantsOf(row *compose.Row) []string {
	return slices.Concat(o.FindShipped(row.Plugin()).Grants, row.Grants)
}

// polices reports whether a row's grants let it forbid things.
func (o *Options) polices(row *compose.Row) bool {
	return len(row.Grants) > 0 && o.Host != nil && o.Host.Polices(row.Grants)
}

// DroppedFiles finds the dropped-in files, by their plugins' names.
func (o *Options) DroppedFiles() map[string]string {
	files := map[string]string{}
	for _, dir := range o.PluginDirs {
		entries, _ := os.ReadDir(dir) // It may be made later.
		for _, entry := range entries {
			if name := entry.Name(); wasm.IsPluginFile(name) && name[0] != '.' {
				files[wasm.NameOf(name)] = filepath.Join(dir, name)
			}
		}
	}
	return o.byAdoptedName(files)
}

// HasModuleFiles reports whether a module has been dropped in, or a row names one by its path.
func (o *Options) HasModuleFiles(layers compose.Layers) bool {
	tree, _ := o.ComposeWith(layers, nil) // The rows that can be read still count.
	namesFile := func(row *compose.Row) bool { return wasm.IsPluginFile(row.Name) }
	return len(o.DroppedFiles()) > 0 || len(tree.Find(namesFile)) > 0
}

// ComposeWith gives each dropped-in file, listed by its plugin's name, a row below
// the layers that patch it. A plugin that an installed bundle mounts gets no second row.
func (o *Options) ComposeWith(layers compose.Layers, files map[string]string) (*compose.Tree, error) {
	var dropped []compose.Layer
	var warnings, bundled []string
	for _, layer := range layers.Installed {
		bundled = append(bundled, layer.Inserted("name")...)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, native := o.FindNative(name); native {
			const clash = "[%s] not loaded: %s is the name of a built-in plugin; rename the file"
			warnings = append(warnings, fmt.Sprintf(clash, files[name], name))
		} else if o.FindShipped(name).Module == nil && !slices.Contains(bundled, name) {
			dropped = append(dropped, compose.FileLayer(files[name], name))
		}
	}
	var early, late []compose.Layer
	for _, layer := range slices.Concat(dropped, layers.Installed) {
		ids := layer.Inserted("id")
		if slices.ContainsFunc(layers.Bundles, func(bundle compose.Layer) bool { return bundle.Patches(ids) }) {
			early = append(early, layer)
		} else {
			late = append(late, layer)
		}
	}
	tree, err := compose.Compose(slices.Concat(early, layers.Bundles, o.defaultLayers(layers), late, layers.User)...)
	tree.Warnings = append(tree.Warnings, warnings...)
	return tree, err
}

// defaultLayers inserts the default rows that the other layers have left out.
func (o *Options) defaultLayers(layers compose.Layers) (defaults []compose.Layer) {
	if len(o.DefaultRows) == 0 {
		return nil
	}
	// The final composition reports any error again.
	tree, _ := compose.Compose(slices.Concat(layers.Bundles, layers.User)...)
	for _, name := range o.DefaultRows {
		if tree.Find(func(row *compose.Row) bool { return row.Plugin() == name }) == nil {
			defaults = append(defaults, compose.RowLayer("this program", name))
		}
	}
	return defaults
}
