package schema

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// target is a subschema, and the schema that # means inside it.
type target struct{ value, base any }

// enter steps into a value. One that has an $id is the base of the references inside it.
func (t target) enter(value any) target {
	keywords, _ := value.(map[string]any)
	if id, _ := keywords["$id"].(string); id != "" && id[0] != '#' {
		return target{value, value}
	}
	return target{value, t.base}
}

// resolve follows a reference within the document. Any other leads to a nil value, so nothing is ever fetched.
func (d *document) resolve(reference, base any) target {
	uri, ok := reference.(string)
	if !ok {
		return target{}
	}
	if d.targets == nil {
		d.targets = map[string]target{}
		d.index(target{d.root, d.root})
	}
	id, fragment, _ := strings.Cut(uri, "#")
	t := target{base, base}
	if id != "" {
		t = d.targets[id]
	}
	pointer, err := url.PathUnescape(fragment)
	if err != nil || t.value == nil {
		return target{}
	}
	if pointer != "" && pointer[0] != '/' {
		return d.targets["#"+pointer]
	}
	for token := range jsontext.Pointer(pointer).Tokens() {
		t = t.enter(step(t.value, token))
	}
	return t
}

// step returns the member or item that a token of a JSON pointer names, or nil.
func step(value any, token string) any {
	switch container := value.(type) {
	case map[string]any:
		return container[token]
	case []any:
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(container) {
			return container[i]
		}
	}
	return nil
}

// index finds the subschemas that have names.
func (d *document) index(t target) {
	switch value := t.value.(type) {
	case []any:
		for _, item := range value {
			d.index(t.enter(item))
		}
	case map[string]any:
		for keyword, prefix := range map[string]string{"$id": "", "$anchor": "#", "$dynamicAnchor": "#"} {
			if name, ok := value[keyword].(string); ok {
				d.targets[prefix+strings.TrimSuffix(name, "#")] = t
			}
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			d.index(t.enter(value[name]))
		}
	}
}
