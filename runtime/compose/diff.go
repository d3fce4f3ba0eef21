package compose

import (
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

// YAML returns v as a person would write it, with its expressions as they were written.
func (v *Value) YAML() string {
	if v.null() {
		return ""
	}
	var text strings.Builder
	_ = yamlnode.Encode(&text, v.node()) // Neither the node nor the writer can fail.
	return text.String()
}

// At returns the value at a path of keys, or nil.
func (v *Value) At(path ...string) *Value {
	for _, key := range path {
		v = v.get(key)
	}
	return v
}

// Difference is one key that a person changed in the text of a config.
type Difference struct {
	Path  []string // empty for a config that is not a mapping
	Value *Value   // nil if the key was removed
}

// Diff compares two texts of a config, key by key.
func Diff(before, after string) ([]Difference, error) {
	old, err := parse("config", []byte(before))
	if err != nil {
		return nil, err
	}
	edited, err := parse("config", []byte(after))
	if err != nil {
		return nil, err
	}
	empty := &Value{kind: mapping}
	if old == nil {
		old = empty
	}
	if edited == nil {
		edited = empty
	}
	return diff(nil, old, edited), nil
}

func diff(path []string, old, edited *Value) (found []Difference) {
	switch {
	case old.Equal(edited):
		return nil
	case edited.null():
		return []Difference{{Path: path}}
	case old == nil || old.kind != mapping || edited.kind != mapping:
		return []Difference{{path, edited}}
	}
	for _, key := range edited.keys {
		found = append(found, diff(append(slices.Clip(path), key), old.get(key), edited.get(key))...)
	}
	for _, key := range old.keys {
		if edited.get(key) == nil {
			found = append(found, Difference{Path: append(slices.Clip(path), key)})
		}
	}
	return found
}

// Changes returns the edit of a patch file that makes the differences in a row's config. It
// restates no other key, so those go on following the layers below.
func Changes(file string, row *Row, differences []Difference) (changes []Change) {
	for _, d := range differences {
		merged, stated := slices.Concat([]string{"merge"}, d.Path), slices.Concat([]string{"config"}, d.Path)
		was := row.Config.At(d.Path...)
		switch {
		case len(d.Path) == 0:
			changes = append(changes, Change{Path: merged}, Change{Path: stated, Value: d.Value.YAML()})
		case d.Value != nil:
			changes = append(changes, Change{Path: merged, Value: d.Value.YAML()})
		case was != nil && was.File == file && row.Origin != file:
			changes = append(changes, Change{Path: merged}, Change{Path: stated})
		default:
			changes = append(changes, Change{Path: merged, Value: "null"})
		}
	}
	return changes
}
