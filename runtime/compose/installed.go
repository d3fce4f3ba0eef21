package compose

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// BundleSuffix ends the name of an installed bundle's patch, which lies beside its plugins.
const BundleSuffix = ".bundle.yml"

// PluginDirs returns where plugins are installed for this profile alone, and for every profile.
func (p Profile) PluginDirs() (own, shared string) {
	return filepath.Join(p.Home, "profiles", p.Name, "plugins"), filepath.Join(p.Home, "plugins")
}

// All returns this profile, and then the others that are shipped or have a directory in the home.
func (p Profile) All() []Profile {
	entries, _ := os.ReadDir(filepath.Join(p.Home, "profiles")) // There may be none.
	if p.Shipped != nil {
		shipped, _ := fs.ReadDir(p.Shipped, "profiles")
		entries = append(entries, shipped...)
	}
	all := []Profile{p}
	for _, entry := range entries {
		if !slices.ContainsFunc(all, func(known Profile) bool { return known.Name == entry.Name() }) {
			all = append(all, Profile{Name: entry.Name(), Shipped: p.Shipped, Home: p.Home})
		}
	}
	return all
}

// readInstalled looks only in the home: any other directory of plugins is trusted with confined code alone.
func (p Profile) readInstalled(layers *Layers) (err error) {
	if p.Home == "" {
		return nil
	}
	own, shared := p.PluginDirs()
	for _, dir := range []string{shared, own} {
		entries, _ := os.ReadDir(dir) // It may be made later.
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasSuffix(name, BundleSuffix) || name[0] == '.' {
				continue
			}
			file := filepath.Join(dir, entry.Name())
			data, readErr := readFile(file)
			layer, parseErr := InstalledLayer(file, data)
			layers.Installed = append(layers.Installed, layer)
			if !errors.Is(readErr, fs.ErrNotExist) { // It has just been removed.
				err = errors.Join(err, readErr, parseErr)
			}
		}
	}
	return err
}

// InstalledLayer reads an installed bundle's patch. Its rows are like those of dropped-in
// files: they give way to any other, and are optional unless they police.
func InstalledLayer(file string, data []byte) (Layer, error) {
	layer, err := ParseLayer(file, file, data)
	layer.Fallback = true
	for _, rows := range layer.insertions() {
		for i, row := range rows.items {
			if row.kind == mapping && row.get("optional") == nil {
				rows.items[i] = row.with("optional", &Value{Place: row.Place, text: "true"})
			}
		}
	}
	return layer, err
}

// insertions returns the lists of rows that the layer adds.
func (l Layer) insertions() (lists []*Value) {
	for _, item := range l.items {
		if rows := item.get("insert"); rows != nil && rows.kind == list {
			lists = append(lists, rows)
		}
	}
	return lists
}

// Inserted returns one field, such as id or name, of each row that the layer adds outside a group.
func (l Layer) Inserted(field string) (values []string) {
	for _, rows := range l.insertions() {
		for _, row := range rows.items {
			values = append(values, row.get(field).string())
		}
	}
	return values
}

// Patches reports whether the layer has an entry for a row with one of these ids.
func (l Layer) Patches(ids []string) bool {
	return slices.ContainsFunc(l.items, func(item *Value) bool {
		id := item.get("id")
		return id != nil && slices.Contains(ids, id.string())
	})
}

// string is empty for anything but a string.
func (v *Value) string() string {
	if v == nil || v.kind != scalar {
		return ""
	}
	s, _ := jsonx.Decode[string]([]byte(v.text))
	return s
}
