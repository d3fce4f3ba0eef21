// Package yamlnode helps to change a parsed YAML file and write it back.
package yamlnode

import (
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
	if s == "<<" || strings.TrimLeftFunc(s, unicode.IsSpace) != s || strings.ContainsAny(s, "\u2028\u2029") || strings.HasSuffix(s, "\n\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// JoinComments puts the comments that are not blank on a line each.
func JoinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(comment string) bool { return strings.TrimSpace(comment) == "" }), "\n")
}

// Encode writes a document with an indent of two.
func Encode(w io.Writer, root *yaml.Node) error {
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(root), encoder.Close())
}
