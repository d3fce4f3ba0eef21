package turns

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// ObjectSchema returns a tool's schema with a plain object at its root, which is all that the
// vendors take there. Alternatives give up their properties, and go into the description.
// A schema that is fine keeps its bytes, and so the order of its properties.
func ObjectSchema(schema json.RawMessage) json.RawMessage {
	decoded, _ := jsonx.DecodeExact(schema)
	root, _ := decoded.(map[string]any) // Anything else allows any object.
	rules := map[string]any{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "enum", "not"} {
		if rule, ok := root[keyword]; ok {
			rules[keyword] = rule
			delete(root, keyword)
		}
	}
	if len(rules) == 0 && root["type"] == "object" && root["properties"] != nil {
		return schema
	}

	properties := propertiesOfAlternatives(rules)
	own, _ := root["properties"].(map[string]any)
	maps.Copy(properties, own)
	plain := map[string]any{}
	maps.Copy(plain, root)
	plain["type"], plain["properties"] = "object", properties
	if len(rules) > 0 {
		description, _ := root["description"].(string)
		plain["description"] = cmp.Or(description, "The arguments.") +
			" They must also match " + string(jsonx.Must(rules))
	}
	return jsonx.Must(plain)
}

// propertiesOfAlternatives lets each property be what any of the alternatives says.
func propertiesOfAlternatives(rules map[string]any) map[string]any {
	forms := map[string][]any{}
	for _, keyword := range slices.Sorted(maps.Keys(rules)) {
		alternatives, _ := rules[keyword].([]any)
		for _, alternative := range alternatives {
			object, _ := alternative.(map[string]any)
			properties, _ := object["properties"].(map[string]any)
			for name, form := range properties {
				forms[name] = append(forms[name], form)
			}
		}
	}
	properties := map[string]any{}
	for name, all := range forms {
		properties[name] = all[0]
		if len(all) > 1 {
			properties[name] = map[string]any{"anyOf": all}
		}
	}
	return properties
}
