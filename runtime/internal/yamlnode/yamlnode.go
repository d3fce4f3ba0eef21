// Package yamlnode helps to change a parsed YAML file and write it back.
package yamlnode

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Find returns the index of a key in a mapping's content, or -1.
func Find(node *yaml.Node, key string) int {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Text returns a scalar that reads back as s.
func Text(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	// Left to itself, the encoder writes these in ways that read back differently.
	startsWithSpace := strings.TrimLeftFunc(s, unicode.IsSpace) != s
	if s == "<<" || startsWithSpace || strings.ContainsAny(s, "\u2028\u2029") || strings.HasSuffix(s, "\n\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// JoinComments puts the comments that are not blank on a line each.
func JoinComments(comments ...string) string {
	isBlank := func(comment string) bool { return strings.TrimSpace(comment) == "" }
	return strings.Join(slices.DeleteFunc(comments, isBlank), "\n")
}

// Encode writes a document with an indent of two.
func Encode(w io.Writer, root *yaml.Node) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(root), encoder.Close())
}

// Rewrite encodes a document that was parsed from someone's file, unless the result
// would say something else. The encoder cannot write all that the parser reads.
func Rewrite(document *yaml.Node) ([]byte, error) {
	spellNulls(document, false)
	var out bytes.Buffer
	if err := Encode(&out, document); err != nil {
		return nil, err
	}
	var reread yaml.Node
	if err := yaml.Unmarshal(out.Bytes(), &reread); err != nil {
		return nil, err // the change may have removed an anchor that is in use
	}
	if !saysTheSame(document, &reread) {
		return nil, errors.New("it cannot be written back without changing what else it says: edit it by hand")
	}
	return out.Bytes(), nil
}

// spellNulls keeps the encoder from turning the missing value in {key: } into a string.
func spellNulls(node *yaml.Node, inFlow bool) {
	if inFlow && node.Kind == yaml.ScalarNode && node.Value == "" && node.ShortTag() == "!!null" {
		node.Value = "null"
	}
	for _, child := range node.Content {
		spellNulls(child, inFlow || node.Style&yaml.FlowStyle != 0)
	}
}

func saysTheSame(a, b *yaml.Node) bool {
	sameTag := a.Kind == yaml.AliasNode || a.ShortTag() == b.ShortTag()
	return a.Kind == b.Kind && sameTag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, saysTheSame)
}
