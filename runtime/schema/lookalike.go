package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// Lookalikes returns nil, or [Violations] for the undeclared names in raw that
// differ from a declared one only in case. encoding/json takes one for the other and
// most decoders do not, so two readers of such a value could see different things.
func (s *Schema) Lookalikes(raw json.RawMessage) error {
	value, _ := jsonx.Decode[any](raw) // what is not JSON is for Validate to report
	var found Violations
	findLookalikes(s.alternatives(), value, nil, &found)
	return found.Err()
}

// alternatives returns s itself, or the branches of its oneOf. There are none of nil.
func (s *Schema) alternatives() (all []*Schema) {
	if s == nil {
		return nil
	}
	if s.oneOf == nil {
		return []*Schema{s}
	}
	for _, branch := range s.oneOf {
		all = append(all, branch.alternatives()...)
	}
	return all
}

// findLookalikes takes every schema that a reader might hold the value to.
func findLookalikes(schemas []*Schema, value any, at Path, found *Violations) {
	if len(schemas) == 0 {
		return
	}
	switch value := value.(type) {
	case []any:
		var items []*Schema
		for _, s := range schemas {
			items = append(items, s.items.alternatives()...)
		}
		for i, item := range value {
			findLookalikes(items, item, append(at, i), found)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			var declared []*Schema
			for _, s := range schemas {
				declared = append(declared, s.properties[name].alternatives()...)
			}
			if declared != nil {
				findLookalikes(declared, value[name], append(at, name), found)
			} else if meant, ok := lookalike(schemas, name); ok {
				found.add(append(at, name), "is not a known key, and differs from %s only in case", meant)
			}
		}
	}
}

func lookalike(schemas []*Schema, name string) (declared string, found bool) {
	for _, s := range schemas {
		for declared := range s.properties {
			if strings.EqualFold(declared, name) {
				return declared, true
			}
		}
	}
	return "", false
}
