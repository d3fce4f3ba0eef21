package compose

import (
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

// Dump writes the rows as one YAML list, with expressions as they were written
// and a comment above each run of rows that share a history.
func (t *Tree) Dump(w io.Writer) error {
	root, previous := &yaml.Node{Kind: yaml.SequenceNode}, ""
	for _, row := range t.Rows {
		node, history := row.node(), row.Origin
		if len(row.PatchedBy) > 0 {
			history += ", patched by " + strings.Join(row.PatchedBy, ", ")
		}
		if history != previous {
			node.HeadComment, previous = comment("== "+history), history
		}
		root.Content = append(root.Content, node)
	}
	return yamlnode.Encode(w, root)
}

func comment(s string) string { return "# " + text.Line(s, 4096) }

func (r *Row) node() *yaml.Node {
	if r.Group {
		node, children := r.fields.with("config", nil).node(), &yaml.Node{Kind: yaml.SequenceNode}
		for _, child := range r.Children {
			children.Content = append(children.Content, child.node())
		}
		node.Content = append(node.Content, yamlnode.Text("config"), children)
		return node
	}
	node := r.fields.node()
	if at := slices.Index(r.fields.keys, "config"); len(r.dropped) > 0 && at >= 0 {
		node.Content[2*at].HeadComment = comment(strings.Join(r.dropped, "; "))
	}
	return node
}

func (v *Value) node() *yaml.Node {
	switch {
	case v.kind == expression:
		node := yamlnode.Text(v.text)
		node.Tag = expressionTag
		return node
	case v.kind == scalar && v.text[0] == '"':
		s, _ := jsonx.Decode[string]([]byte(v.text))
		return yamlnode.Text(s)
	case v.kind == scalar:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.text}
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	if v.kind == mapping {
		node.Kind = yaml.MappingNode
	}
	for i, item := range v.items {
		if v.kind == mapping {
			node.Content = append(node.Content, yamlnode.Text(v.keys[i]))
		}
		node.Content = append(node.Content, item.node())
	}
	return node
}
