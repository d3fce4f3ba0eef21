package compose

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/schema"
)

// groupName is the name of a row whose config is a list of rows.
const groupName = "cordis:group"

// Fields are the parts of a row that hold no expressions.
type Fields struct {
	ID       string         `json:"id,omitzero"`
	Name     string         `json:"name,omitzero"`
	Group    bool           `json:"group,omitzero"`
	Inject   []string       `json:"inject,omitzero"`
	Isolate  map[string]any `json:"isolate,omitzero"` // service to true, for a private realm, or a label
	Optional bool           `json:"optional,omitzero"`
	Grants   []string       `json:"grants,omitzero"`
	Limits   Limits         `json:"limits,omitzero"`
}

// Limits bound a WASM plugin. Zero means the default.
type Limits struct {
	MemoryMb int `json:"memoryMb,omitzero" min:"1"`
	TimeMs   int `json:"timeMs,omitzero" min:"1"`
}

// Row is one mounting of a plugin, or a group of rows.
type Row struct {
	Fields
	Config    *Value // nil for a group
	Disabled  *Value
	Children  []*Row
	Place     Place    // where it was inserted
	Origin    string   // the layer that inserted it
	PatchedBy []string // the layers that then changed it or a descendant
	Fallback  bool     // it came from a [Layer] marked so
	Orphan    bool     // it was patched, but never inserted

	fields  *Value
	parent  *Row
	skipped []string // the warnings about an orphan's entries
	dropped []string // notes on config keys that a replacement did not restate
}

// Plugin returns the row's name without the reference's package prefix.
func (r *Row) Plugin() string { return shortName(r.Name) }

func shortName(name string) string { return strings.TrimPrefix(name, "@deepseek-ai/dsh-") }

// PlaceOf returns where a field of the row was last set.
func (r *Row) PlaceOf(field string) Place { return r.fields.locate(schema.Path{field}) }

// OptionalByDefault reports whether the row is optional only because it is a dropped-in file's.
func (r *Row) OptionalByDefault() bool {
	return r.Fallback && r.Optional && r.PlaceOf("optional") == r.Place
}

// disabledBy returns the row, or the group around it, that is switched off for certain.
func (r *Row) disabledBy() *Row {
	for r != nil && !r.Disabled.is("true") {
		r = r.parent
	}
	return r
}

// ConfigError is a refusal of a row's config. Its text gives the file and the line.
type ConfigError struct {
	Row    string
	Cause  error // It has no place, and so suits a form.
	placed error
}

func (e *ConfigError) Error() string { return e.placed.Error() }
func (e *ConfigError) Unwrap() error { return e.placed }

// Blame places an error about the row's config.
func (r *Row) Blame(err error) error {
	if r.Config == nil {
		return &ConfigError{r.ID, err, r.Place.Errorf("config of row %s: %w", r.ID, err)}
	}
	return &ConfigError{r.ID, err, r.Config.Blame("config of row "+r.ID, err)}
}

// decode checks a row or a patch item and reads its plain fields.
func (c *composer) decode(item *Value, alsoAllowed ...string) (fields Fields, err error) {
	if item.kind != mapping {
		return fields, item.Errorf("each entry must be a mapping, such as `- id: tool-ralph`")
	}
	disabled := item.get("disabled")
	if !disabled.null() && disabled.kind != expression && !disabled.is("true") && !disabled.is("false") {
		return fields, disabled.Errorf("disabled must be true, false or a !!js expression")
	}
	special := append([]string{"config", "disabled"}, alsoAllowed...)
	common := []string{"group", "inject", "isolate", "optional", "grants", "limits"}
	known := slices.Concat([]string{"id", "name"}, special, common)
	plain := &Value{Place: item.Place, kind: mapping}
	for i, key := range item.keys {
		if !slices.Contains(known, key) {
			return fields, item.items[i].Errorf("%s is not a field of a row (known: %s): "+
				"a plugin's own keys go under config", key, strings.Join(known, ", "))
		}
		if !slices.Contains(special, key) && !item.items[i].null() {
			plain.keys, plain.items = append(plain.keys, key), append(plain.items, item.items[i])
		}
	}
	raw, err := plain.JSON(nil)
	if err != nil {
		return fields, err
	}
	if err := c.schema.Decode(raw, &fields); err != nil {
		return fields, item.Blame("row", err)
	}
	for _, service := range slices.Sorted(maps.Keys(fields.Isolate)) {
		switch fields.Isolate[service].(type) {
		case bool, string:
		default:
			violation := schema.Violations{{Path: schema.Path{"isolate", service}, Problem: "must be true or a label"}}
			return fields, item.Blame("row", violation)
		}
	}
	return fields, nil
}

// anonymousID names a row that has no id after its content, so that it keeps
// running through a reload that leaves it alone.
func (c *composer) anonymousID(row *Row) string {
	unevaluated := func(source string, _ Place) (json.RawMessage, error) { return jsonx.Must(source), nil }
	content, _ := row.fields.JSON(unevaluated)
	id := fmt.Sprintf("%s#%.3x", row.Plugin(), sha256.Sum256(content))
	if c.twins[id]++; c.twins[id] > 1 {
		return fmt.Sprintf("%s-%d", id, c.twins[id])
	}
	return id
}
