package compose

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

// Comments returns the changes that carry the comments of a config's text into a patch file, which
// a [Diff] leaves out. The text is that of the value at path, and the changes go after any others.
func Comments(path []string, text string) []Change {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil // Whoever reads the text for its values reports this.
	}
	if len(document.Content) == 0 { // The parser keeps no comment of a text that has nothing else.
		return commentOn(path, remarks(text))
	}
	return slices.Concat(commentOn(path, document.HeadComment, document.FootComment),
		commentsIn(path, document.Content[0]))
}

func commentsIn(path []string, node *yaml.Node) []Change {
	if node.Kind != yaml.MappingNode {
		return commentOn(path, comments(node))
	}
	changes := commentOn(path, node.HeadComment, node.LineComment, node.FootComment)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		at := append(slices.Clip(path), key.Value)
		changes = slices.Concat(changes,
			commentOn(at, key.HeadComment, key.LineComment), commentsIn(at, pair[1]), commentOn(at, key.FootComment))
	}
	return changes
}

func commentOn(path []string, lines ...string) []Change {
	comment := strings.TrimSpace(yamlnode.JoinComments(lines...))
	if comment == "" {
		return nil
	}
	return []Change{{Path: slices.Concat([]string{"merge"}, path), Comment: comment}}
}

// comment writes above a key. If the entry does not state that key, the comment goes above the
// entry and names it, since restating a key would stop it from following the layers below.
func (d *draft) comment(id string, change Change) {
	entry, keys, comment := d.entry(id), change.Path[1:], change.Comment
	above := keyAt(entry, change.Path)
	if above == nil {
		above = keyAt(entry, slices.Concat([]string{"config"}, keys))
	}
	if above == nil {
		above = entry
		if len(keys) > 0 {
			comment = "# " + strings.Join(keys, ".") + ":" + strings.TrimPrefix(comment, "#")
		}
	}
	if !strings.Contains(above.HeadComment+"\n", comment+"\n") {
		above.HeadComment, d.changed = yamlnode.JoinComments(above.HeadComment, comment), true
		unfold(entry)
	}
}

// unfold gives each key a line, since a comment between braces is hard to read.
func unfold(node *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		node.Style &^= yaml.FlowStyle
		for _, child := range node.Content {
			unfold(child)
		}
	}
}

func keyAt(node *yaml.Node, path []string) (key *yaml.Node) {
	for _, name := range path {
		at := yamlnode.Find(node, name)
		if at < 0 {
			return nil
		}
		key, node = node.Content[at], node.Content[at+1]
	}
	return key
}

// remarks returns the comments of a text that has no values.
func remarks(text string) string {
	var kept strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		if _, remark, ok := strings.Cut(line, "#"); ok {
			kept.WriteString("#" + remark + "\n")
		}
	}
	return kept.String()
}
