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
	findLookalikes([]*Node{s.root}, value, nil, &found)
	return found.Err()
}

// withBranches returns the nodes and every subschema that may apply to the same value, each once.
func withBranches(nodes []*Node) (all []*Node) {
	seen := map[*Node]bool{}
	var add func(nodes []*Node)
	add = func(nodes []*Node) {
		for _, n := range nodes {
			if seen[n] {
				continue
			}
			seen[n] = true
			all = append(all, n)
			for _, keyword := range inPlace {
				add(n.Subschemas[keyword])
			}
		}
	}
	add(nodes)
	return all
}

// findLookalikes takes every schema that a reader might hold the value to.
func findLookalikes(nodes []*Node, value any, at Path, found *Violations) {
	if len(nodes) == 0 {
		return
	}
	switch value := value.(type) {
	case []any:
		var items []*Node
		for _, n := range withBranches(nodes) {
			items = append(items, n.forItems()...)
		}
		for i, item := range value {
			findLookalikes(items, item, append(at, i), found)
		}
	case map[string]any:
		nodes = withBranches(nodes)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if meant, ok := lookalike(nodes, name); ok {
				found.add(append(at, name), "is not a known key, and differs from %s only in case", meant)
				continue
			}
			var members []*Node
			for _, n := range nodes {
				members = append(members, n.forMember(name)...)
			}
			findLookalikes(members, value[name], append(at, name), found)
		}
	}
}

// lookalike returns the declared name that an undeclared one could be taken for.
func lookalike(nodes []*Node, name string) (declared string, found bool) {
	if slices.ContainsFunc(nodes, func(n *Node) bool { return n.Properties[name] != nil }) {
		return "", false
	}
	for _, n := range nodes {
		for declared := range n.Properties {
			if strings.EqualFold(declared, name) {
				return declared, true
			}
		}
	}
	return "", false
}
