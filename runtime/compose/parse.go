package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	expressionTag = "!!js"
	maxValues     = 200_000 // in one file, counting each use of an alias
	maxDepth      = 100
)

// parse reads a YAML file's one document, or returns nil if it has none.
func parse(file string, data []byte) (*Value, error) {
	var root *Value
	reader := valueReader{file: file}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(file, data, err)
		}
		value, err := reader.read(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case value.null():
		case root != nil:
			return nil, value.Errorf("a second YAML document starts here: remove the --- above it")
		default:
			root = value
		}
	}
}

func syntaxError(file string, data []byte, err error) error {
	at, problem := Place{file, 1}, strings.TrimPrefix(err.Error(), "yaml: ")
	if n, _ := fmt.Sscanf(problem, "line %d:", &at.Line); n == 1 {
		_, problem, _ = strings.Cut(problem, ": ")
	}
	remedy := "check the indentation, brackets and quotes at or just below this line"
	if strings.Contains(problem, "cannot start any token") || strings.Contains(problem, "tab") {
		remedy = "indent with spaces, not tabs, and quote a value that starts with @ or `"
	}
	for i, line := range strings.Split(string(data), "\n") {
		if strings.TrimRight(line, " \r") == "[]" {
			at.Line, remedy = i+1, "remove this [] line, which ends the list before the entries below it"
		}
	}
	return at.Errorf("not valid YAML (%s): %s", problem, remedy)
}

type valueReader struct {
	file   string
	values int
}

func (r *valueReader) read(node *yaml.Node, depth int) (*Value, error) {
	v := &Value{Place: Place{r.file, node.Line}}
	if r.values++; r.values > maxValues || depth > maxDepth {
		return nil, v.Errorf("the file holds more than %d values or nests deeper than %d", maxValues, maxDepth)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.read(node.Alias, depth+1)
	case yaml.ScalarNode:
		return v, v.readScalar(node)
	}
	if tag := node.ShortTag(); tag != "!!map" && tag != "!!seq" {
		return nil, v.Errorf("the tag %s cannot stand on a list or mapping: quote the expression", tag)
	}
	if node.Kind == yaml.MappingNode {
		return r.readMapping(v, node, depth)
	}
	v.kind = list
	for _, child := range node.Content {
		item, err := r.read(child, depth+1)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
	}
	return v, nil
}

func (v *Value) readScalar(node *yaml.Node) error {
	var decoded any = node.Value
	switch tag := node.ShortTag(); tag {
	case expressionTag:
		v.kind, v.text = expression, node.Value
		return nil
	case "!!str", "!!timestamp":
	case "!!null":
		decoded = nil
	case "!!bool", "!!int", "!!float":
		if err := node.Decode(&decoded); err != nil {
			return v.Errorf("%w", err)
		}
	default:
		return v.Errorf("unknown tag %s: the only one is %s", tag, expressionTag)
	}
	data, err := jsonx.Marshal(decoded)
	if err != nil {
		return v.Errorf("%s is not a finite number", node.Value)
	}
	v.text = string(data)
	return nil
}

func (r *valueReader) readMapping(v *Value, node *yaml.Node, depth int) (*Value, error) {
	v.kind = mapping
	lines := map[string]int{}
	add := func(key string, item *Value) {
		v.keys, v.items, lines[key] = append(v.keys, key), append(v.items, item), item.Line
	}
	var inherited []*Value
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		item, err := r.read(node.Content[i+1], depth+1)
		if err != nil {
			return nil, err
		}
		item.Line = key.Line
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, item.Errorf("a key must be plain text: quote a value that holds braces or brackets")
		case repeated:
			return nil, item.Errorf("%s is already set on line %d: remove one, or start the second entry with -", key.Value, first)
		case key.ShortTag() != "!!merge":
			add(key.Value, item)
		case item.kind == list:
			inherited = append(inherited, item.items...)
		default:
			inherited = append(inherited, item)
		}
	}
	for _, source := range inherited {
		for i, key := range source.keys {
			if _, own := lines[key]; !own {
				add(key, source.items[i])
			}
		}
	}
	return v, nil
}
