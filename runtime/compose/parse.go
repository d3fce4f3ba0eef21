package compose

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

const (
	expressionTag = "!!js"

	// The limits of one file. Bytes and values count each use of an alias.
	maxBytes   = 1 << 20
	maxValues  = 100_000
	maxDepth   = 100
	maxEntries = 2000

	maxErrors = 50 // One composition reports no more than this.
)

// parse reads a YAML file's one document, or returns nil if it has none.
func parse(file string, data []byte) (*Value, error) {
	if len(data) > maxBytes {
		return nil, Place{File: file}.Errorf("the file is larger than the limit of %d MiB", maxBytes>>20)
	}
	var root *Value
	reader := valueReader{file: file}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			line, err := yamlnode.Diagnose(data, err)
			return nil, Place{file, line}.Errorf("%w", err)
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

type valueReader struct {
	file          string
	values, bytes int
}

func (r *valueReader) read(node *yaml.Node, depth int) (*Value, error) {
	v := &Value{Place: Place{r.file, node.Line}}
	r.values++
	r.bytes += len(node.Value)
	if r.values > maxValues || r.bytes > maxBytes || depth > maxDepth {
		return nil, v.Errorf("with its aliases written out, "+
			"the file is past the limit of %d values, %d MiB or %d levels", maxValues, maxBytes>>20, maxDepth)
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
	case "!!str", "!!timestamp", "!!merge":
	case "!!null":
		decoded = nil
	case "!!bool", "!!int", "!!float":
		if decimal, err := strconv.ParseInt(node.Value, 10, 64); err == nil && tag == "!!int" {
			decoded = decimal // The library would read 010 as eight.
		} else if err := node.Decode(&decoded); err != nil {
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
		r.bytes += len(key)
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
		case key.Tag == expressionTag:
			return nil, item.Errorf("quote an expression that holds a colon and a space")
		case repeated:
			return nil, item.Errorf("%s is already set on line %d: remove one, or start the second entry with -",
				key.Value, first)
		case key.ShortTag() != "!!merge":
			add(key.Value, item)
		case item.kind == list:
			inherited = append(inherited, item.items...)
		default:
			inherited = append(inherited, item)
		}
	}
	for _, source := range inherited {
		if source.kind != mapping {
			return nil, source.Errorf("<< takes a mapping, or a list of them, such as *defaults")
		}
		for i, key := range source.keys {
			if _, own := lines[key]; !own {
				add(key, source.items[i])
			}
		}
	}
	return v, nil
}
