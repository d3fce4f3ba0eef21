// Package compose turns profiles, bundles and patch files into a list of plugin
// rows. It mounts nothing and never changes its inputs.
package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Layer is a list of patch items.
type Layer struct {
	Label string
	// Fallback rows give way, without an error, to any other row with their id.
	Fallback bool
	items    []*Value
	blank    bool // its file holds no document, not even []
}

// ParseLayer reads the text of a patch file. One with no entries patches nothing.
func ParseLayer(label, file string, data []byte) (Layer, error) {
	root, err := parse(file, data)
	if err != nil || root == nil {
		return Layer{Label: label, blank: err == nil}, err
	}
	if root.kind != list {
		return Layer{Label: label}, root.Errorf("a patch file must be a list: start each entry with -")
	}
	if len(root.items) > maxEntries {
		const tooMany = "a patch file holds at most %d entries: join those that have the same id"
		return Layer{Label: label}, root.items[maxEntries].Errorf(tooMany, maxEntries)
	}
	return Layer{Label: label, items: root.items}, nil
}

// FileLayer is the fallback layer that gives a dropped-in plugin an optional row.
func FileLayer(file, name string) Layer {
	layer := insertRow(file, name, true)
	layer.Fallback = true
	return layer
}

// RowLayer is a layer that gives a plugin a required row, whose id is the plugin's name.
func RowLayer(label, name string) Layer { return insertRow(label, name, false) }

func insertRow(label, name string, optional bool) Layer {
	at := Place{File: label}
	text := &Value{Place: at, text: string(jsonx.Must(name))}
	row := &Value{Place: at, kind: mapping, keys: []string{"id", "name"}, items: []*Value{text, text}}
	if optional {
		row.keys = append(row.keys, "optional")
		row.items = append(row.items, &Value{Place: at, text: "true"})
	}
	rows := &Value{Place: at, kind: list, items: []*Value{row}}
	insert := &Value{Place: at, kind: mapping, keys: []string{"insert"}, items: []*Value{rows}}
	return Layer{Label: label, items: []*Value{insert}}
}

// Tree is the outcome of a composition.
type Tree struct {
	Rows     []*Row
	Warnings []string // items that were skipped or have no effect
	// Orphans are what the entries for each unknown id add up to. They are not among the rows.
	Orphans []*Row
}

type composer struct {
	top      Row // its children are the top-level rows
	rows     map[string]*Row
	schema   *schema.Schema
	layer    Layer
	warnings []string
	errors   []error
	idle     []idleConfig
	orphans  []*Row
	twins    map[string]int // how many rows without an id have each content
}

// idleConfig is config that was given to a row which was disabled at the time.
type idleConfig struct {
	row *Row
	at  Place
}

// Compose applies layers, lowest first, to an empty list. The error names every
// bad entry; the tree then holds what the others make, and must not be run.
func Compose(layers ...Layer) (*Tree, error) {
	c := composer{rows: map[string]*Row{}, twins: map[string]int{}, schema: schema.For[Fields]()}
	for _, c.layer = range layers {
		for _, item := range c.layer.items {
			c.fail(c.apply(item))
		}
	}
	for _, idle := range c.idle {
		if off := idle.row.disabledBy(); off != nil && !idle.row.Orphan {
			c.warn(idle.at, "row %s stays disabled, so this config has no effect: give %s `disabled: false`",
				idle.row.ID, off.ID)
		}
	}
	return &Tree{c.top.Children, c.warnings, c.orphans}, errors.Join(c.errors...)
}

// Adopt makes an orphan one of the rows, so that its entries are no longer reported as skipped.
func (t *Tree) Adopt(orphan *Row) {
	t.Rows = append(t.Rows, orphan)
	isOutdated := func(warning string) bool { return slices.Contains(orphan.skipped, warning) }
	t.Warnings = slices.DeleteFunc(t.Warnings, isOutdated)
}

// All returns every row, groups and their children included.
func (t *Tree) All() []*Row { return t.Find(func(*Row) bool { return true }) }

// Find returns the rows that pass a test, at any depth.
func (t *Tree) Find(test func(*Row) bool) (found []*Row) {
	for _, row := range t.Rows {
		if test(row) {
			found = append(found, row)
		}
		found = append(found, (&Tree{Rows: row.Children}).Find(test)...)
	}
	return found
}

func (c *composer) fail(err error) {
	if err != nil && len(c.errors) < maxErrors {
		c.errors = append(c.errors, err)
	}
}

func (c *composer) warn(at Place, format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("[%s] %s", at, fmt.Sprintf(format, args...)))
}

func (c *composer) apply(item *Value) error {
	if item.kind == mapping && item.get("id").null() && item.get("insert") == nil {
		c.warn(item.Place, "skipped an entry with neither id nor insert")
		return nil
	}
	fields, err := c.decode(item, "insert", "merge")
	if err != nil {
		return err
	}
	row, insert := c.rows[fields.ID], item.get("insert")
	if insert != nil && len(item.with("id", nil).keys) > 1 {
		c.warn(item.Place, "only id counts beside insert: the other fields are ignored")
	}
	switch {
	case fields.ID == "" && insert != nil:
		return c.insert(&c.top, insert)
	case row == nil:
		c.warn(item.Place, "skipped: no row has the id %q (--dump-config lists them; a new row goes under insert)",
			fields.ID)
		c.patchOrphan(fields.ID, item)
	case insert != nil && !row.Group:
		c.warn(item.Place, "skipped: row %s is not a group, so nothing can be inserted into it", row.ID)
	case insert != nil:
		c.touch(row)
		return c.insert(row, insert)
	case fields.Name != "" && shortName(fields.Name) != row.Plugin():
		c.warn(item.Place, "skipped: row %s is named %s, not %s "+
			"(to change a plugin, disable the row and insert another)", row.ID, row.Name, fields.Name)
	default:
		return c.patch(row, item)
	}
	return nil
}

// patchOrphan applies an entry to the row that a dropped-in file named after id would have.
// The last warning must be the one that reports the entry as skipped.
func (c *composer) patchOrphan(id string, item *Value) {
	if item.get("insert") != nil || id == groupName {
		return
	}
	at := slices.IndexFunc(c.orphans, func(row *Row) bool { return row.ID == id })
	if at < 0 {
		name := item.get("id")
		fields := &Value{Place: item.Place, kind: mapping, keys: []string{"id", "name"}, items: []*Value{name, name}}
		row := &Row{Place: item.Place, Origin: c.layer.Label, Orphan: true, fields: fields, parent: &c.top}
		row.ID, row.Name = id, id
		at, c.orphans = len(c.orphans), append(c.orphans, row)
	}
	c.orphans[at].skipped = append(c.orphans[at].skipped, c.warnings[len(c.warnings)-1])
	_ = c.patch(c.orphans[at], item) // The entry is reported as skipped, whatever else is wrong with it.
}

func (c *composer) insert(parent *Row, rows *Value) error {
	if rows.null() {
		return nil
	}
	if rows.kind != list {
		return rows.Errorf("this must be a list of rows: start each with -")
	}
	for _, item := range rows.items {
		c.fail(c.add(parent, item))
	}
	return nil
}

func (c *composer) add(parent *Row, item *Value) error {
	row := &Row{Place: item.Place, Origin: c.layer.Label, Fallback: c.layer.Fallback, parent: parent}
	if err := c.define(row, item); err != nil {
		return err
	}
	if row.ID == "" {
		row.ID = c.anonymousID(row)
	}
	switch other := c.rows[row.ID]; {
	case other == nil:
	case row.Fallback:
		c.giveWay(row, other)
		return nil
	case other.Fallback:
		c.giveWay(other, row)
		isOther := func(sibling *Row) bool { return sibling == other }
		other.parent.Children = slices.DeleteFunc(other.parent.Children, isOther)
	default:
		return row.Place.Errorf("the id %q is already used at %s: give one of the rows another id", row.ID, other.Place)
	}
	c.rows[row.ID], parent.Children = row, append(parent.Children, row)
	if row.Group {
		return c.insert(row, item.get("config"))
	}
	return nil
}

func (c *composer) giveWay(fallback, to *Row) {
	if to.Plugin() != fallback.Plugin() && to.Name != fallback.Place.File {
		c.warn(fallback.Place, "not loaded: the id %s belongs to the row at %s; rename the file", to.ID, to.Place)
	}
}

func (c *composer) define(row *Row, fields *Value) error {
	decoded, err := c.decode(fields)
	if err != nil {
		return err
	}
	if decoded.Name == "" {
		return fields.Errorf("the row needs a name, which says what plugin to mount")
	}
	if decoded.Group && decoded.Name != groupName {
		return fields.get("group").Errorf("only a row named %s can be a group", groupName)
	}
	row.Fields, row.fields, row.Config, row.Disabled = decoded, fields, nil, fields.get("disabled")
	if row.Group = row.Name == groupName; !row.Group && !fields.get("config").null() {
		row.Config = fields.get("config")
	}
	return nil
}

func (c *composer) removeChildren(row *Row) {
	for _, child := range row.Children {
		c.removeChildren(child)
		delete(c.rows, child.ID)
	}
	row.Children = nil
}

func (c *composer) patch(row *Row, item *Value) error {
	fields, config, merge := row.fields, item.get("config"), item.get("merge")
	for i, key := range item.keys {
		if key != "id" && key != "name" && key != "merge" {
			fields = fields.with(key, item.items[i])
		}
	}
	if !merge.null() {
		if base := fields.get("config"); merge.kind != mapping || row.Group || !base.null() && base.kind != mapping {
			return merge.Errorf("merge must be a mapping, and the row's config must be one too")
		}
		fields = fields.with("config", fields.get("config").merged(merge))
	}
	if (config != nil || merge != nil) && row.disabledBy() != nil {
		c.idle = append(c.idle, idleConfig{row, item.Place})
	}
	if row.Config != nil && config != nil {
		kept := fields.get("config").index()
		isKept := func(key string) bool { return kept[key] != nil }
		if lost := slices.DeleteFunc(slices.Clone(row.Config.keys), isKept); len(lost) > 0 {
			note := fmt.Sprintf("%s dropped %s (merge: keeps other keys)", config.Place, strings.Join(lost, ", "))
			row.dropped = append(row.dropped, note)
		}
	}
	if !fields.Equal(row.fields) {
		c.touch(row)
	}
	if err := c.define(row, fields); err != nil || !row.Group || config == nil {
		return err
	}
	c.removeChildren(row)
	return c.insert(row, config)
}

func (c *composer) touch(row *Row) {
	for ; row != &c.top; row = row.parent {
		if row.Origin != c.layer.Label && !slices.Contains(row.PatchedBy, c.layer.Label) {
			row.PatchedBy = append(row.PatchedBy, c.layer.Label)
		}
	}
}
