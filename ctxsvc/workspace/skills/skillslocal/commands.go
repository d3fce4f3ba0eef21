package skillslocal

import (
	"context"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// maxCommandDepth also ends a cycle of links.
const maxCommandDepth = 4

// holdsCommands reports whether each Markdown file below the root is a prompt that a person invokes.
func (r root) holdsCommands() bool { return strings.HasSuffix(r.source, "-commands") }

// entries lists the names in a root. For commands it lists the files of its folders too, as folder/name.
func (r root) entries(ctx context.Context, files fs.FS, policy sandbox.Policy, below string) ([]string, error) {
	target, err := files.Resolve(ctx, "", filepath.Join(r.dir, below))
	if err != nil {
		return nil, err
	}
	entries, err := files.List(ctx, policy, target)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := filepath.Join(below, entry.Name)
		switch {
		case !r.holdsCommands():
			names = append(names, name)
		case strings.HasPrefix(entry.Name, "."):
		case strings.HasSuffix(name, ".md"):
			names = append(names, name)
		case strings.Count(name, "/") < maxCommandDepth:
			nested, _ := r.entries(ctx, files, policy, name) // What is not a folder holds no commands.
			names = append(names, nested...)
		}
	}
	return names, nil
}

// hint is the text of argument-hint. People write it as [file], which YAML reads as a list.
type hint string

func (h *hint) UnmarshalYAML(node *yaml.Node) error {
	words := []string{node.Value}
	for _, item := range node.Content {
		words = append(words, "["+item.Value+"]")
	}
	*h = hint(strings.TrimSpace(strings.Join(words, " ")))
	return nil
}
