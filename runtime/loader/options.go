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
}

// Shipped is a module that is part of the program. Rows that name it have its
// grants, and so does a dropped-in file that replaces it.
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

// polices reports whether a row's grants let it forbid things.
func (o *Options) polices(row *compose.Row) bool {
	return len(row.Grants) > 0 && o.Host != nil && o.Host.Polices(row.Grants)
}

// droppedFiles finds the dropped-in files, by name.
func (o *Options) droppedFiles() map[string]string {
	files := map[string]string{}
	for _, dir := range o.PluginDirs {
		entries, _ := os.ReadDir(dir) // It may be made later.
		for _, entry := range entries {
			if name := entry.Name(); wasm.IsPluginFile(name) && name[0] != '.' {
				files[wasm.NameOf(name)] = filepath.Join(dir, name)
			}
		}
	}
	return files
}

// HasModuleFiles reports whether a module has been dropped in, or a row names one by its path.
func (o *Options) HasModuleFiles(layers compose.Layers) bool {
	tree, _ := o.ComposeWith(layers, nil) // The rows that can be read still count.
	namesFile := func(row *compose.Row) bool { return wasm.IsPluginFile(row.Name) }
	return len(o.droppedFiles()) > 0 || len(tree.Find(namesFile)) > 0
}

// ComposeWith gives each dropped-in file, listed by its plugin's name, a row below
// the user's layers, which can then patch it.
func (o *Options) ComposeWith(layers compose.Layers, files map[string]string) (*compose.Tree, error) {
	var dropped []compose.Layer
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, native := o.FindNative(name); native {
			const clash = "[%s] not loaded: %s is the name of a built-in plugin; rename the file"
			warnings = append(warnings, fmt.Sprintf(clash, files[name], name))
		} else if o.FindShipped(name).Module == nil {
			dropped = append(dropped, compose.FileLayer(files[name], name))
		}
	}
	tree, err := compose.Compose(slices.Concat(layers.Bundles, o.defaultLayers(layers), dropped, layers.User)...)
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
