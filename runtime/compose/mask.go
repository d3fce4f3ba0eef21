package compose

import (
	"slices"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// Hidden stands for a value that [Value.Masked] does not show.
const Hidden = "(hidden)"

// Masked returns v with [Hidden] in place of each secret scalar. An item of a list has the list's
// path. Expressions stay, since they only say where a secret is.
func (v *Value) Masked(isSecret func(path []string, isString bool) bool) *Value {
	return v.masked(nil, isSecret)
}

func (v *Value) masked(path []string, isSecret func([]string, bool) bool) *Value {
	if v.null() || v.is(`""`) || v.kind == expression {
		return v
	}
	masked := &Value{Place: v.Place, kind: v.kind, text: v.text, keys: v.keys}
	if v.kind == scalar && isSecret(path, v.text[0] == '"') {
		masked.text = string(jsonx.Must(Hidden))
	}
	for i, item := range v.items {
		at := path
		if v.kind == mapping {
			at = append(slices.Clip(path), v.keys[i])
		}
		masked.items = append(masked.items, item.masked(at, isSecret))
	}
	return masked
}

// HasHidden reports whether any part of v is [Hidden], which must not be saved in place of the secret.
func (v *Value) HasHidden() bool {
	return v != nil && (v.is(string(jsonx.Must(Hidden))) || slices.ContainsFunc(v.items, (*Value).HasHidden))
}

// Set returns v with the value that a YAML text has at a path of keys. An empty text removes the key.
func (v *Value) Set(path []string, yaml string) (*Value, error) {
	if len(path) == 0 {
		return parse("value", []byte(yaml))
	}
	item, err := v.get(path[0]).Set(path[1:], yaml)
	if err != nil {
		return nil, err
	}
	if v == nil || v.kind != mapping {
		v = &Value{kind: mapping}
	}
	return v.with(path[0], item), nil
}
