// Package compose turns profiles, bundles and patch files into a list of plugin
// rows. It mounts nothing and never changes its inputs.
package compose

import (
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
}

// ParseLayer reads the text of a patch file. One with no entries patches nothing.
func ParseLayer(label, file string, data []byte) (Layer, error) {
	root, err := parse(file, data)
	if err != nil || root == nil {
		return Layer{Label: label}, err
	}
	if root.kind != list {
		return Layer{}, root.Errorf("a patch file must be a list: start each entry with -")
	}
	return Layer{Label: label, items: root.items}, nil
}

// FileLayer is the fallback layer that gives a dropped-in plugin an optional row.
func FileLayer(file, name string) Layer {
	at := Place{File: file}
	text := &Value{Place: at, text: string(jsonx.Must(name))}
	row := &Value{Place: at, kind: mapping, keys: []string{"id", "name", "optional"}, items: []*Value{text, text, {Place: at, text: "true"}}}
	insert := &Value{Place: at, kind: mapping, keys: []string{"insert"}, items: []*Value{{Place: at, kind: list, items: []*Value{row}}}}
	return Layer{Label: file, Fallback: true, items: []*Value{insert}}
}

// Tree is the outcome of a composition.
type Tree struct {
	Rows     []*Row
	Warnings []string // items that were skipped or have no effect
}

type composer struct {
	top      Row // its children are the top-level rows
	rows     map[string]*Row
	schema   *schema.Schema
	layer    Layer
	warnings []string
	idle     []idleConfig
}

// idleConfig is config that was given to a row which was disabled at the time.
type idleConfig struct {
	row *Row
	at  Place
}

// Compose applies layers, lowest first, to an empty list.
func Compose(layers ...Layer) (*Tree, error) {
	c := composer{rows: map[string]*Row{}, schema: schema.For[Fields]()}
	for _, c.layer = range layers {
		for _, item := range c.layer.items {
			if err := c.apply(item); err != nil {
				return nil, err
			}
		}
	}
	for _, idle := range c.idle {
		if idle.row.Disabled.is("true") {
			c.warn(idle.at, "row %s stays disabled, so this config has no effect: add `disabled: false`", idle.row.ID)
		}
	}
	return &Tree{c.top.Children, c.warnings}, nil
}

func (c *composer) warn(at Place, format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf("[%s] %s", at, fmt.Sprintf(format, args...)))
}

func (c *composer) apply(item *Value) error {
	fields, err := c.decode(item, "insert", "merge")
	if err != nil {
		return err
	}
	row, insert := c.rows[fields.ID], item.get("insert")
	if insert != nil && len(item.with("id", nil).keys) > 1 {
		c.warn(item.Place, "only id counts beside insert: the other fields are ignored")
	}
	switch {
	case fields.ID == "" && insert == nil:
		c.warn(item.Place, "skipped an entry with neither id nor insert")
	case fields.ID == "":
		return c.insert(&c.top, insert)
	case row == nil:
		c.warn(item.Place, "skipped: no row has the id %q (--dump-config lists them; a new row goes under insert)", fields.ID)
	case insert != nil && !row.Group:
		c.warn(item.Place, "skipped: row %s is not a group, so nothing can be inserted into it", row.ID)
	case insert != nil:
		c.touch(row)
		return c.insert(row, insert)
	case fields.Name != "" && shortName(fields.Name) != row.Plugin():
		c.warn(item.Place, "skipped: row %s is named %s, not %s (to change a plugin, disable the row and insert another)", row.ID, row.Name, fields.Name)
	default:
		return c.patch(row, item)
	}
	return nil
}

func (c *composer) insert(parent *Row, rows *Value) error {
	if rows.null() {
		return nil
	}
	if rows.kind != list {
		return rows.Errorf("this must be a list of rows: start each with -")
	}
	for _, item := range rows.items {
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
			if other.Plugin() != row.Plugin() {
				c.warn(row.Place, "not loaded: the id %s belongs to the row at %s; rename the file", row.ID, other.Place)
			}
			continue
		case other.Fallback:
			c.remove(other)
		default:
			return row.Place.Errorf("the id %q is already used at %s: give one of the rows another id", row.ID, other.Place)
		}
		c.rows[row.ID], parent.Children = row, append(parent.Children, row)
		if row.Group {
			if err := c.insert(row, item.get("config")); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *composer) define(row *Row, fields *Value) error {
	decoded, err := c.decode(fields)
	if err != nil {
		return err
	}
	if decoded.Name == "" {
		return fields.Errorf("the row needs a name, which says what plugin to mount")
	}
	if decoded.Group && decoded.Name != GroupName {
		return fields.get("group").Errorf("only a row named %s can be a group", GroupName)
	}
	row.Fields, row.fields, row.Config, row.Disabled = decoded, fields, nil, fields.get("disabled")
	if row.Group = row.Name == GroupName; !row.Group && !fields.get("config").null() {
		row.Config = fields.get("config")
	}
	return nil
}

func (c *composer) remove(row *Row) {
	for len(row.Children) > 0 {
		c.remove(row.Children[0])
	}
	delete(c.rows, row.ID)
	row.parent.Children = slices.DeleteFunc(row.parent.Children, func(sibling *Row) bool { return sibling == row })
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
	if (config != nil || merge != nil) && row.Disabled.is("true") {
		c.idle = append(c.idle, idleConfig{row, item.Place})
	}
	if row.Config != nil {
		lost := slices.DeleteFunc(slices.Clone(row.Config.keys), func(key string) bool { return fields.get("config").get(key) != nil })
		if config != nil && len(lost) > 0 {
			row.dropped = append(row.dropped, fmt.Sprintf("%s dropped %s (merge: keeps other keys)", config.Place, strings.Join(lost, ", ")))
		}
	}
	if !fields.Equal(row.fields) {
		c.touch(row)
	}
	if err := c.define(row, fields); err != nil || !row.Group || config == nil {
		return err
	}
	for len(row.Children) > 0 {
		c.remove(row.Children[0])
	}
	return c.insert(row, config)
}

func (c *composer) touch(row *Row) {
	for ; row != &c.top; row = row.parent {
		if row.Origin != c.layer.Label && !slices.Contains(row.PatchedBy, c.layer.Label) {
			row.PatchedBy = append(row.PatchedBy, c.layer.Label)
		}
	}
}
