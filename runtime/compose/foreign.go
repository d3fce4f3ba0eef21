package compose

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

// Foreign is a patch that someone else wrote, taken apart into the rows of their own
// plugins and everything else, which needs the user's trust.
type Foreign struct {
	// Rows mount the author's plugins. Their ID is empty if the patch gave none.
	Rows []*Row
	// Excess describes, in full, each part that reaches beyond those plugins' confinement.
	Excess []string

	others  []*Row   // rows of plugins that are not the author's
	entries []*Value // entries for rows that the patch did not insert
}

// ReadForeign takes a patch apart, which may be in several layers. Its entries for its own rows are
// folded into those rows, so that none can reach another's row that turns out to have the same id.
func ReadForeign(layers []Layer, isOwn func(name string) bool) (*Foreign, error) {
	tree, err := Compose(layers...)
	if err != nil {
		return nil, err
	}
	f, ids := new(Foreign), map[string]bool{}
	for _, row := range tree.All() {
		ids[row.ID] = true
	}
	for _, row := range tree.Rows {
		f.sort(row, isOwn)
	}
	var items []*Value
	for _, layer := range layers {
		items = append(items, layer.items...)
	}
	for _, item := range items {
		if id := item.get("id").string(); id != "" && !ids[id] {
			f.entries = append(f.entries, item)
			f.Excess = append(f.Excess, fmt.Sprintf("changes the row %s: %s", id, item.with("id", nil).line()))
		}
	}
	return f, nil
}

func (f *Foreign) sort(row *Row, isOwn func(string) bool) {
	switch {
	case row.Group && row.Disabled.null() && len(row.Inject)+len(row.Isolate) == 0:
		for _, child := range row.Children { // Such a group only keeps its rows together.
			f.sort(child, isOwn)
		}
	case row.Group || !isOwn(row.Name):
		f.others = append(f.others, row)
		f.Excess = append(f.Excess, "adds a row for a plugin that is not its own: "+oneLine(row.node()))
	default:
		row.ID = row.fields.get("id").string()
		f.Rows = append(f.Rows, row)
		for _, source := range row.fields.expressions() {
			f.Excess = append(f.Excess, "runs JavaScript with your environment: "+string(jsonx.Must(source)))
		}
		if limits := row.fields.get("limits"); !limits.null() {
			f.Excess = append(f.Excess, "sets its own limits: "+limits.line())
		}
	}
}

// Patch writes the rows out, with the ID and Name that they have now, and with no grants.
// Unless the patch is trusted, its excess is left out.
func (f *Foreign) Patch(trusted bool) ([]byte, error) {
	rows := &yaml.Node{Kind: yaml.SequenceNode}
	for _, row := range f.Rows {
		fields := row.fields.with("grants", nil).with("optional", nil)
		fields = fields.with("id", &Value{text: string(jsonx.Must(row.ID))})
		fields = fields.with("name", &Value{text: string(jsonx.Must(row.Name))})
		if !trusted {
			fields = fields.with("limits", nil).WithoutExpressions()
		}
		rows.Content = append(rows.Content, fields.node())
	}
	insert := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{yamlnode.Text("insert"), rows}}
	root := &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{insert}}
	if trusted {
		for _, row := range f.others {
			rows.Content = append(rows.Content, row.node())
		}
		for _, entry := range f.entries {
			root.Content = append(root.Content, entry.node())
		}
	}
	if len(rows.Content) == 0 && len(root.Content) == 1 {
		return nil, errors.New("its patch mounts no plugin of its own")
	}
	var text bytes.Buffer
	err := yamlnode.Encode(&text, root)
	return text.Bytes(), err
}

func (v *Value) expressions() (sources []string) {
	if v.kind == expression {
		return []string{v.text}
	}
	for _, item := range v.items {
		sources = append(sources, item.expressions()...)
	}
	return sources
}

// WithoutExpressions returns v as it would be if no expression in it had a value.
func (v *Value) WithoutExpressions() *Value {
	if v == nil || v.kind == expression {
		return nil
	}
	plain := &Value{Place: v.Place, kind: v.kind, text: v.text}
	for i, item := range v.items {
		if item = item.WithoutExpressions(); item == nil {
			continue
		}
		plain.items = append(plain.items, item)
		if v.kind == mapping {
			plain.keys = append(plain.keys, v.keys[i])
		}
	}
	return plain
}

func (v *Value) line() string { return oneLine(v.node()) }

// oneLine quotes each string that has a line break, so that nothing in it can pass for other text.
func oneLine(node *yaml.Node) string {
	for nodes := []*yaml.Node{node}; len(nodes) > 0; nodes = slices.Concat(nodes[1:], nodes[0].Content) {
		switch next := nodes[0]; {
		case next.Kind != yaml.ScalarNode:
			next.Style, next.HeadComment = yaml.FlowStyle, ""
		case strings.ContainsAny(next.Value, "\n\r\u0085\u2028\u2029"):
			next.Style, next.HeadComment = yaml.DoubleQuotedStyle, ""
		default:
			next.HeadComment = ""
		}
	}
	var text bytes.Buffer
	_ = yamlnode.Encode(&text, node) // It was read from YAML.
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", " ")
}
