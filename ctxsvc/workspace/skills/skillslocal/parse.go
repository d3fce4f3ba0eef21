package skillslocal

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/internal/text"
)

// maxValues bounds the decoding of front matter, which compares each key with every other.
const maxValues = 1000

var errTooManyValues = fmt.Errorf("its front matter has more than %d keys and values", maxValues)

type frontMatter struct {
	Name          string         `yaml:"name"`
	Description   string         `yaml:"description"`
	WhenToUse     any            `yaml:"whenToUse"`
	Metadata      any            `yaml:"metadata"`
	NotForModels  flag           `yaml:"disable-model-invocation"`
	UserInvocable flag           `yaml:"user-invocable"`
	ArgumentHint  hint           `yaml:"argument-hint"`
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

// parse reads a skill. One that does not name itself is named after its folder or file.
func parse(content, ownName string) (*skills.Skill, error) {
	header, body, err := split(strings.ReplaceAll(content, "\r", "\n"))
	if err != nil {
		return nil, err
	}
	front, err := decode(header)
	if err != nil && !errors.Is(err, errTooManyValues) {
		front, err = decode(repair(header))
	}
	if err != nil {
		return nil, err
	}
	// Passing over these would expose a skill that its author meant to hold back.
	for _, misspelt := range []string{"disableModelInvocation", "modelInvocable", "userInvocable"} {
		if _, present := front.Others[misspelt]; present {
			return nil, fmt.Errorf("%s is not a key: use disable-model-invocation or user-invocable", misspelt)
		}
	}
	name := cmp.Or(skills.NameFrom(front.Name), skills.NameFrom(ownName))
	description := cmp.Or(strings.TrimSpace(front.Description), summary(body))
	if description == "" {
		return nil, errors.New("it has neither a description nor any instructions")
	}
	// Other agents give these two other shapes, which is no reason to lose the skill.
	whenToUse, _ := front.WhenToUse.(string)
	metadata, _ := front.Metadata.(map[string]any)
	return &skills.Skill{
		Name: name, Description: description, WhenToUse: whenToUse, Metadata: metadata,
		NotForModels: bool(front.NotForModels), NotForUsers: !bool(front.UserInvocable),
		Usage: string(front.ArgumentHint), Content: strings.TrimSpace(body),
	}, skills.CheckName(name)
}

func decode(header string) (frontMatter, error) {
	front := frontMatter{UserInvocable: true}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(header), &document); err != nil {
		return front, err
	}
	if countValues(&document) > maxValues {
		return front, errTooManyValues
	}
	if err := document.Decode(&front); err != nil {
		return front, errors.New(text.Line(err.Error(), 500))
	}
	return front, nil
}

// summary returns the first paragraph of a body, after any headings above it.
func summary(body string) string {
	var lines []string
	inParagraph := false
	for line := range strings.Lines(body) {
		words := strings.TrimSpace(strings.TrimLeft(line, "#"))
		isProse := words != "" && line[0] != '#'
		if inParagraph && !isProse {
			break
		}
		if inParagraph = isProse; words != "" {
			lines = append(lines, words)
		}
	}
	return strings.Join(lines, " ")
}

func countValues(node *yaml.Node) int {
	count := 1
	for _, child := range node.Content {
		count += countValues(child)
	}
	return count
}

// split leaves the opening fence in the header, so that errors have the file's line numbers.
func split(content string) (header, body string, _ error) {
	opened, at := false, 0
	for line := range strings.Lines(content) {
		switch trimmed := strings.TrimRight(line, " \t\n"); {
		case trimmed == "---" && opened:
			return content[:at], content[at+len(line):], nil
		case trimmed == "---":
			opened = true
		case trimmed != "" && !opened:
			return "", content, checkBare(content)
		}
		at += len(line)
	}
	if opened {
		return "", "", errors.New("its front matter has no closing line of ---")
	}
	return "", "", nil
}

// checkBare refuses a file whose front matter is out of place, if that holds the skill back.
func checkBare(content string) error {
	if strings.Contains("\n"+content, "\ndisable-model-invocation:") {
		return errors.New("disable-model-invocation counts only in front matter, between two lines of --- at the top")
	}
	return nil
}
