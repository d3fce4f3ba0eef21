package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/runtime/internal/yamlnode"
)

// draft is a patch file that is being changed.
type draft struct {
	list    *yaml.Node
	changed bool
}

// rewrite applies changes to the text of a patch file, which has been parsed.
func rewrite(source []byte, id string, changes []Change) ([]byte, error) {
	// The parser would write the carriage returns of comments back as blank lines.
	plain := strings.ReplaceAll(string(source), "\r\n", "\n")
	document, preamble, err := listDocument(plain)
	if err != nil {
		return nil, err
	}
	d := draft{list: document.Content[0]}
	for _, change := range changes {
		if change.Comment != "" {
			d.comment(id, change)
		} else if change.Value == "" {
			d.unset(id, change.Path)
		} else if err := d.set(id, change); err != nil {
			return nil, err
		}
	}
	if !d.changed {
		return source, nil
	}
	out := bytes.NewBufferString(preamble)
	if len(d.list.Content) == 0 { // An empty list is left out, since [] would break whatever is appended next.
		out.WriteString(strings.TrimLeft(comments(document)+"\n", "\n"))
	} else {
		d.list.Style = 0
		document.FootComment, d.list.FootComment = yamlnode.JoinComments(d.list.FootComment, document.FootComment), ""
		entries, err := yamlnode.Rewrite(document)
		if err != nil {
			return nil, err
		}
		out.Write(entries)
	}
	if len(plain) < len(source) {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), nil
	}
	return out.Bytes(), nil
}

// listDocument finds the entries. A file with none gives its comments as the preamble.
func listDocument(source string) (document *yaml.Node, preamble string, err error) {
	lines := strings.Split(source, "\n")
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		document = new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, "", err
		}
		if entries := document.Content[0].Content; len(entries) > 0 {
			keepBlankLines(entries[1:], lines)
			return document, "", nil
		}
	}
	return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.SequenceNode}}}, remarks(source), nil
}

// keepBlankLines puts back the line between two entries, which the parser drops.
func keepBlankLines(entries []*yaml.Node, lines []string) {
	for _, entry := range entries {
		above := entry.Line - 2
		if entry.HeadComment != "" {
			above -= 1 + strings.Count(entry.HeadComment, "\n")
		}
		if above >= 0 && above < len(lines) && lines[above] == "" {
			entry.HeadComment = "\n" + entry.HeadComment
		}
	}
}

func (d *draft) set(id string, change Change) error {
	var parsed yaml.Node
	err := yaml.Unmarshal([]byte(change.Value), &parsed)
	if err != nil || len(parsed.Content) == 0 || len(change.Path) == 0 {
		return fmt.Errorf("%.80q is not a YAML value for %q: put text in double quotes",
			change.Value, strings.Join(change.Path, "."))
	}
	node := d.entry(id)
	if parsed.Content[0].ShortTag() != "!!null" && statesInConfig(node, change.Path) {
		change.Path = slices.Concat([]string{"config"}, change.Path[1:])
	}
	for i, name := range change.Path {
		if yamlnode.Find(node, name) < 0 {
			node.Content = append(node.Content, yamlnode.Text(name), new(yaml.Node))
		}
		at := yamlnode.Find(node, name)
		key, value := node.Content[at], node.Content[at+1]
		if i == len(change.Path)-1 {
			replace(key, value, parsed.Content[0])
		} else if value.Kind != yaml.MappingNode || len(value.Content) == 0 {
			replace(key, value, &yaml.Node{Kind: yaml.MappingNode})
		}
		node = value
	}
	d.changed = true
	return nil
}

// statesInConfig reports whether a scalar that is to be merged is one that the entry's own config
// has the last word on. It is then changed where it stands, beside its comment.
func statesInConfig(entry *yaml.Node, path []string) bool {
	if path[0] != "merge" || yamlnode.Find(entry, "merge") >= 0 {
		return false
	}
	node := entry
	for _, key := range slices.Concat([]string{"config"}, path[1:]) {
		at := yamlnode.Find(node, key)
		if at < 0 {
			return false
		}
		node = node.Content[at+1]
	}
	return node.Kind == yaml.ScalarNode
}

// entry returns the entry that has the last word on a row, adding one if need be.
func (d *draft) entry(id string) *yaml.Node {
	for _, entry := range slices.Backward(d.list.Content) {
		if !anyNode(entry, func(n *yaml.Node) bool { return n.Alias != nil || hasID(n, id) }) {
			continue
		}
		// Changing a node that has an anchor would change its aliases too.
		if patches(entry, id) && !anyNode(entry, func(n *yaml.Node) bool { return n.Alias != nil || n.Anchor != "" }) {
			return entry
		}
		break
	}
	entry := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{yamlnode.Text("id"), yamlnode.Text(id)}}
	d.list.Content = append(d.list.Content, entry)
	return entry
}

// unset removes a path from each of the row's entries, and then those that say nothing.
func (d *draft) unset(id string, path []string) {
	var kept []*yaml.Node
	var orphaned string
	for _, entry := range d.list.Content {
		if patches(entry, id) && (len(path) == 0 || remove(entry, path, &entry.HeadComment)) {
			if d.changed = true; len(path) == 0 || len(entry.Content) == 2 {
				orphaned = yamlnode.JoinComments(orphaned, strings.TrimSpace(comments(entry)))
				continue
			}
		}
		if orphaned != "" {
			entry.HeadComment, orphaned = yamlnode.JoinComments(orphaned, entry.HeadComment), ""
		}
		kept = append(kept, entry)
	}
	d.list.Content, d.list.FootComment = kept, yamlnode.JoinComments(orphaned, d.list.FootComment)
}

// remove deletes a key and the mappings that this empties, and saves their comments.
func remove(node *yaml.Node, path []string, saved *string) (removed bool) {
	at := yamlnode.Find(node, path[0])
	if at < 0 || len(path) > 1 && (node.Content[at+1].Anchor != "" || !remove(node.Content[at+1], path[1:], saved)) {
		return false
	}
	// An empty config still replaces the one below it.
	if len(path) == 1 || len(node.Content[at+1].Content) == 0 && path[0] != "config" {
		*saved = yamlnode.JoinComments(*saved, comments(node.Content[at]), comments(node.Content[at+1]))
		node.Content = slices.Delete(node.Content, at, at+2)
	}
	return true
}

// replace overwrites a value. Comments that lose their place move above its key.
func replace(key, value, with *yaml.Node) {
	if value.Kind == yaml.ScalarNode && with.Kind == yaml.ScalarNode {
		with.LineComment, value.LineComment = value.LineComment, ""
	}
	key.HeadComment, key.LineComment = yamlnode.JoinComments(key.HeadComment, key.LineComment, comments(value)), ""
	*value = *with
}

func hasID(node *yaml.Node, id string) bool {
	at := yamlnode.Find(node, "id")
	return at >= 0 && node.Content[at+1].Value == id
}

func patches(entry *yaml.Node, id string) bool {
	return hasID(entry, id) && yamlnode.Find(entry, "insert") < 0
}

func anyNode(node *yaml.Node, test func(*yaml.Node) bool) bool {
	return test(node) || slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return anyNode(child, test) })
}

func comments(node *yaml.Node) string {
	lines := []string{node.HeadComment, node.LineComment}
	for _, child := range node.Content {
		lines = append(lines, comments(child))
	}
	return yamlnode.JoinComments(append(lines, node.FootComment)...)
}
