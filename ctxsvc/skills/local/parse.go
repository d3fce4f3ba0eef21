package local

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/ctxsvc/skills"
	"github.com/dsh-go/dsh/internal/text"
)

// maxValues bounds the decoding of front matter, which compares each key with every other.
const maxValues = 1000

type frontMatter struct {
	Name          string         `yaml:"name"`
	Description   string         `yaml:"description"`
	WhenToUse     any            `yaml:"whenToUse"`
	Metadata      any            `yaml:"metadata"`
	NotForModels  flag           `yaml:"disable-model-invocation"`
	UserInvocable flag           `yaml:"user-invocable"`
	Others        map[string]any `yaml:",inline"`
}

// flag is a boolean that may also be quoted.
type flag bool

func (f *flag) UnmarshalYAML(node *yaml.Node) error {
	switch strings.ToLower(node.Value) {
	case "true", "yes", "on", "1":
		*f = true
	case "false", "no", "off", "0":
		*f = false
	default:
		return fmt.Errorf("line %d: %q is neither true nor false", node.Line, node.Value)
	}
	return nil
}

func parse(content string) (*skills.Skill, error) {
	header, body, ok := split(strings.ReplaceAll(content, "\r", "\n"))
	if !ok {
		return nil, errors.New("it must begin with YAML front matter between two lines of ---")
	}
	front := frontMatter{UserInvocable: true}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(header), &document); err != nil {
		return nil, err
	}
	if countValues(&document) > maxValues {
		return nil, fmt.Errorf("its front matter has more than %d keys and values", maxValues)
	}
	if err := document.Decode(&front); err != nil {
		return nil, errors.New(text.Line(err.Error(), 500))
	}
	// Passing over these would expose a skill that its author meant to hold back.
	for _, misspelt := range []string{"disableModelInvocation", "modelInvocable", "userInvocable"} {
		if _, present := front.Others[misspelt]; present {
			return nil, fmt.Errorf("%s is not a key: use disable-model-invocation or user-invocable", misspelt)
		}
	}
	if front.Name == "" || strings.TrimSpace(front.Description) == "" {
		return nil, errors.New("its front matter needs a name and a description")
	}
	// Other agents give these two other shapes, which is no reason to lose the skill.
	whenToUse, _ := front.WhenToUse.(string)
	metadata, _ := front.Metadata.(map[string]any)
	return &skills.Skill{
		Name: front.Name, Description: front.Description, WhenToUse: whenToUse, Metadata: metadata,
		NotForModels: bool(front.NotForModels), NotForUsers: !bool(front.UserInvocable), Content: strings.TrimSpace(body),
	}, skills.CheckName(front.Name)
}

func countValues(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countValues(child)
	}
	return count
}

// split leaves the opening fence in the header, so that errors have the file's line numbers.
func split(content string) (header, body string, ok bool) {
	opened, at := false, 0
	for line := range strings.Lines(content) {
		switch trimmed := strings.TrimRight(line, " \t\n"); {
		case trimmed == "---" && opened:
			return content[:at], content[at+len(line):], true
		case trimmed == "---":
			opened = true
		case trimmed != "" && !opened:
			return "", "", false
		}
		at += len(line)
	}
	return "", "", false
}
