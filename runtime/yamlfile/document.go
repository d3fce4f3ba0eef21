package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
	"github.com/dsh-go/dsh/runtime/schema"
)

// maxKeys bounds the decoder, which compares each key of a mapping with every other.
const maxKeys = 10_000

// Document is one version of a file.
type Document struct {
	Values map[string]any // never nil

	path   string
	source []byte
	tree   yaml.Node // zero if the file holds at most comments
}

// Parse reads a document. The path only names it in errors.
func Parse(path string, source []byte) (*Document, error) {
	d := &Document{Values: map[string]any{}, path: path, source: source}
	if len(source) == 0 {
		return d, nil
	}
	// The parser keeps the carriage returns of comments, and would write them back as blank lines.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))))
	err := decoder.Decode(&d.tree)
	switch {
	case errors.Is(err, io.EOF):
		return d, nil
	case err != nil:
		var line int
		line, err = yamlnode.Diagnose(source, err)
		err = fmt.Errorf("line %d: %w", line, err)
	case !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		err = errors.New("it holds more than one YAML document: remove the --- line between them")
	case countKeys(&d.tree) > maxKeys:
		err = fmt.Errorf("it has over %d keys", maxKeys)
	case d.root().Kind == yaml.MappingNode:
		err = d.root().Decode(&d.Values)
	case d.root().Tag != "!!null":
		err = fmt.Errorf("line %d: expected `name: value` entries", d.root().Line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return d, nil
}

func countKeys(node *yaml.Node) (n int) {
	if node.Kind == yaml.MappingNode {
		n = len(node.Content) / 2
	}
	for _, child := range node.Content {
		n += countKeys(child)
	}
	return n
}

func (d *Document) root() *yaml.Node { return d.tree.Content[0] }

// Locate puts the file and line before an error about the value at a path. Each
// of [schema.Violations] gets the line of its own key.
func (d *Document) Locate(err error, at ...any) error {
	violations, ok := errors.AsType[schema.Violations](err)
	if !ok {
		violations = schema.Violations{{Problem: "is invalid: " + err.Error()}}
	}
	located := make([]error, len(violations))
	for i, violation := range violations {
		violation.Path = slices.Concat(at, violation.Path)
		located[i] = fmt.Errorf("%s:%d: %s", d.path, d.line(violation.Path), violation)
	}
	return errors.Join(located...)
}

// line follows path as far as the file has it.
func (d *Document) line(path schema.Path) int {
	if d.tree.IsZero() {
		return 1
	}
	node, line := d.root(), d.root().Line
	for _, step := range path {
		if index, ok := step.(int); ok && node.Kind == yaml.SequenceNode && index < len(node.Content) {
			node, line = node.Content[index], node.Content[index].Line
		} else if i := yamlnode.Find(node, fmt.Sprint(step)); i >= 0 {
			node, line = node.Content[i+1], node.Content[i].Line
		} else {
			break
		}
	}
	return line
}

// render returns the file's text with Values in it, and its comments, order and
// line ends as they were.
func (d *Document) render() ([]byte, error) {
	var out bytes.Buffer
	if d.tree.IsZero() {
		if comments := bytes.TrimSpace(d.source); len(comments) > 0 {
			fmt.Fprintf(&out, "%s\n", bytes.ReplaceAll(comments, []byte("\r"), nil))
		}
		d.tree = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
	}
	if err := assign(d.root(), d.Values); err != nil {
		return nil, err
	}
	entries, err := yamlnode.Rewrite(&d.tree)
	if err != nil {
		return nil, err
	}
	source := append(out.Bytes(), entries...)
	if bytes.Contains(d.source, []byte("\r\n")) {
		source = bytes.ReplaceAll(source, []byte("\n"), []byte("\r\n"))
	}
	_, err = Parse(d.path, source)
	return source, err
}

// assign makes node hold value, touching only the parts that differ.
func assign(node *yaml.Node, value any) error {
	var held any
	if !node.IsZero() && node.Decode(&held) == nil && reflect.DeepEqual(held, value) {
		return nil
	}
	if items, isList := value.([]any); isList && node.Kind == yaml.SequenceNode && len(items) >= len(node.Content) {
		return assignItems(node, items)
	}
	object, ok := value.(map[string]any)
	if !ok || node.Kind != yaml.MappingNode {
		old := *node
		var err error
		if text, isText := value.(string); isText {
			*node = *yamlnode.Text(text)
		} else {
			err = node.Encode(value)
		}
		node.Anchor = old.Anchor
		node.HeadComment, node.LineComment, node.FootComment = old.HeadComment, old.LineComment, old.FootComment
		return err
	}
	if len(node.Content) == 0 {
		node.Style = 0 // What is added to {} gets a line each.
	}
	var entries []*yaml.Node
	var orphaned string // the comment lines around removed keys, which may be about anything
	added := maps.Clone(object)
	for entry := range slices.Chunk(node.Content, 2) {
		key := entry[0]
		if _, kept := object[key.Value]; !kept {
			orphaned = yamlnode.JoinComments(orphaned, key.HeadComment, key.FootComment)
			continue
		}
		key.HeadComment, orphaned = yamlnode.JoinComments(orphaned, key.HeadComment), ""
		entries = append(entries, entry...)
		delete(added, key.Value)
	}
	for _, name := range slices.Sorted(maps.Keys(added)) {
		entries = append(entries, yamlnode.Text(name), new(yaml.Node))
	}
	if node.Content = entries; len(entries) == 0 {
		node.FootComment = yamlnode.JoinComments(orphaned, node.FootComment)
	} else {
		last := entries[len(entries)-2]
		last.FootComment = yamlnode.JoinComments(last.FootComment, orphaned)
	}
	for entry := range slices.Chunk(entries, 2) {
		if err := assign(entry[1], object[entry[0].Value]); err != nil {
			return err
		}
	}
	return nil
}

// assignItems changes or extends a list in place, so that its items keep their comments.
func assignItems(list *yaml.Node, items []any) error {
	for i, item := range items {
		if i == len(list.Content) {
			list.Content = append(list.Content, new(yaml.Node))
		}
		if err := assign(list.Content[i], item); err != nil {
			return err
		}
	}
	return nil
}
