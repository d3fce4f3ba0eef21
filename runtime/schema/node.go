package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	maxDepth = 256 // of subschemas and references together
	maxNodes = 20_000
)

// These keywords hold subschemas, which apply to the value itself, to its items or to its members.
var (
	inPlace = []string{
		"$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies",
	}
	ofItems   = []string{"items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"}
	ofMembers = []string{"additionalProperties", "patternProperties", "unevaluatedProperties"}

	// These hold their subschemas by name.
	byName = []string{"properties", "patternProperties", "dependentSchemas", "dependencies"}

	typeNames = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
)

// Node is a schema or subschema whose references are resolved. Nodes can form cycles.
type Node struct {
	Keywords   map[string]any // as they were written
	Types      []string       // empty if any type will do
	Required   []string
	Properties map[string]*Node
	Subschemas map[string][]*Node // by keyword, including $ref
	Never      bool               // the schema is false, which no value fits

	id     string
	linked map[string]any // the keywords that hold subschemas: a node, a list of nodes or a map of them
}

// Read returns the root of any schema. Whatever part it cannot read allows any value.
func Read(raw json.RawMessage) *Node { return read(raw).nodes[0] }

// Closed reports whether an object may have only the names in Properties.
func (n *Node) Closed() bool {
	others := n.Subschemas["additionalProperties"]
	return len(others) == 1 && others[0].Never && n.Keywords["patternProperties"] == nil
}

// forItems returns the subschemas that may apply to an item of a list.
func (n *Node) forItems() (nodes []*Node) {
	for _, keyword := range ofItems {
		nodes = append(nodes, n.Subschemas[keyword]...)
	}
	return nodes
}

// forMember returns the subschemas that may apply to a member of an object.
func (n *Node) forMember(name string) (nodes []*Node) {
	if declared := n.Properties[name]; declared != nil {
		return append([]*Node{declared}, n.Subschemas["patternProperties"]...)
	}
	for _, keyword := range ofMembers {
		nodes = append(nodes, n.Subschemas[keyword]...)
	}
	return nodes
}

// document is a schema that has been read.
type document struct {
	nodes    []*Node // the root is first
	problems Violations

	root    any
	seen    map[uintptr]*Node // by the address of the keywords
	targets map[string]target // by $id, or by # and an anchor
}

func read(raw json.RawMessage) *document {
	d := &document{seen: map[uintptr]*Node{}}
	root, err := jsonx.DecodeExact(raw)
	if err != nil {
		d.problems.add(Path{"schema"}, "is not JSON: %v", err)
		root = true
	}
	d.root = root
	d.node(target{root, root}, Path{"schema"}, 0)
	return d
}

func (d *document) node(t target, at Path, depth int) *Node {
	keywords, isObject := t.value.(map[string]any)
	address := reflect.ValueOf(keywords).Pointer()
	if n := d.seen[address]; n != nil {
		return n
	}
	n := &Node{id: strconv.Itoa(len(d.nodes)), Never: t.value == false}
	d.nodes = append(d.nodes, n)
	switch {
	case depth > maxDepth:
		d.problems.add(at[:1], "is nested more than %d deep", maxDepth)
	case len(d.nodes) > maxNodes:
		d.problems.add(at[:1], "has more than %d parts", maxNodes)
	case isObject:
		d.seen[address] = n
		n.Keywords = keywords
		d.readAssertions(n, at)
		d.readSubschemas(n, t.enter(keywords).base, at, depth+1)
	case t.value != true && t.value != false:
		d.problems.add(at, "must be an object, true or false")
	}
	return n
}

func (d *document) readAssertions(n *Node, at Path) {
	if kind, present := n.Keywords["type"]; present {
		kinds, isList := kind.([]any)
		if !isList {
			kinds = []any{kind}
		}
		names, ok := stringsOf(kinds)
		if ok && !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(typeNames, name) }) {
			n.Types = names
		} else {
			d.problems.add(at.With("type"), "must be one or more of %s", strings.Join(typeNames, ", "))
		}
	}
	// Schemas that were made from OpenAPI allow null in this way.
	if n.Keywords["nullable"] == true && n.Types != nil && !slices.Contains(n.Types, "null") {
		n.Types = append(n.Types, "null")
	}
	if required, present := n.Keywords["required"]; present {
		var ok bool
		if n.Required, ok = stringsOf(required); !ok {
			d.problems.add(at.With("required"), "must be a list of names")
		}
	}
	if values, present := n.Keywords["enum"]; present && !isType(values, "array") {
		d.problems.add(at.With("enum"), "must be a list")
	}
	if minimum, present := n.Keywords["minimum"]; present && !isType(minimum, "number") {
		d.problems.add(at.With("minimum"), "must be a number")
	}
}

func stringsOf(value any) (names []string, ok bool) {
	list, ok := value.([]any)
	for _, item := range list {
		name, isString := item.(string)
		if !isString {
			return nil, false
		}
		names = append(names, name)
	}
	return names, ok
}

func (d *document) readSubschemas(n *Node, base any, at Path, depth int) {
	for _, keyword := range slices.Sorted(maps.Keys(n.Keywords)) {
		value := n.Keywords[keyword]
		if keyword == "$dynamicRef" { // Within one document, it nearly always leads where $ref would.
			keyword = "$ref"
		}
		if !holdsSubschemas(keyword) {
			continue
		}
		if n.Subschemas == nil {
			n.Subschemas, n.linked = map[string][]*Node{}, map[string]any{}
		}
		at := at.With(keyword)
		link := func(t target, at Path) *Node {
			child := d.node(t, at, depth)
			n.Subschemas[keyword] = append(n.Subschemas[keyword], child)
			return child
		}
		list, isList := value.([]any)
		switch {
		case keyword == "$ref":
			if t := d.resolve(value, base); t.value != nil {
				n.linked[keyword] = link(t, at)
			} else {
				d.problems.add(at, "must lead to a part of this schema, and %s does not", jsonx.Must(value))
			}
		case slices.Contains(byName, keyword):
			members, isObject := value.(map[string]any)
			if !isObject {
				d.problems.add(at, "must be an object")
			}
			children := make(map[string]*Node, len(members))
			for _, name := range slices.Sorted(maps.Keys(members)) {
				member := members[name]
				if keyword == "dependencies" && isType(member, "array") {
					member = map[string]any{"required": member}
				}
				children[name] = link(target{member, base}, at.With(name))
			}
			n.linked[keyword] = children
			if keyword == "properties" {
				n.Properties = children
			}
		case isList:
			for i, item := range list {
				link(target{item, base}, at.With(i))
			}
			n.linked[keyword] = n.Subschemas[keyword]
		default:
			n.linked[keyword] = link(target{value, base}, at)
		}
	}
}

func holdsSubschemas(keyword string) bool {
	return keyword == "properties" || keyword == "propertyNames" ||
		slices.Contains(inPlace, keyword) || slices.Contains(ofItems, keyword) || slices.Contains(ofMembers, keyword)
}
