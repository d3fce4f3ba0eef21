package transcript

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const maxSubjectChars = 300

// Call is what a tool's declaration makes of the arguments of one call.
type Call struct {
	Kind    wire.ToolKind `json:"kind,omitzero"`
	Subject string        `json:"subject,omitzero"` // It is one inert line.
	Path    string        `json:"path,omitzero"`    // It may be relative to the session's directory.
	Line    int64         `json:"line,omitzero"`

	oldText, newText string // They name the arguments that [Item.Edit] reads.
}

// ToolItem returns the item of a call that has no result yet. Arguments that are
// missing or wrong show as nothing, since the tool reports them.
func ToolItem(id, name, input string, declared wire.ToolDisplay) Item {
	if declared.IsZero() {
		declared = undeclaredTools[name]
	}
	args := parseArguments(input)
	call := Call{
		Kind:    declared.Kind,
		Path:    argument[string](args, declared.Path),
		Line:    max(0, argument[int64](args, declared.Line)),
		oldText: declared.OldText,
		newText: declared.NewText,
	}
	subject := call.Path
	for _, name := range declared.Subject {
		if value := argument[string](args, name); value != "" {
			subject = value
			break
		}
	}
	if subject == "" && declared.Path == "" {
		subject = firstText(input)
	}
	call.Subject = text.Line(text.Clip(subject, 2*maxSubjectChars), maxSubjectChars)
	return Item{Kind: Tool, ID: id, Name: name, Input: input, Call: call, Pending: true}
}

// Edit is a change to a file, as a call's arguments state it.
type Edit struct {
	Old *string // It is nil if the whole file is written.
	New string
}

// Edit returns the change that a call asks for, if its tool declared where to find it.
func (item Item) Edit() (Edit, bool) {
	if item.Call.Path == "" || item.Call.newText == "" {
		return Edit{}, false
	}
	args := parseArguments(item.Input)
	return Edit{Old: argument[*string](args, item.Call.oldText), New: argument[string](args, item.Call.newText)}, true
}

type arguments = map[string]json.RawMessage

func parseArguments(input string) arguments {
	args, _ := jsonx.Decode[arguments]([]byte(input))
	return args
}

// argument returns the value at a dotted path, or zero if there is none of that type.
func argument[T any](args arguments, path string) (value T) {
	if path == "" {
		return value
	}
	steps := strings.Split(path, ".")
	raw := args[steps[0]]
	for _, step := range steps[1:] {
		raw = member(raw, step)
	}
	value, _ = jsonx.Decode[T](raw)
	return value
}

func member(container json.RawMessage, name string) json.RawMessage {
	list, _ := jsonx.Decode[[]json.RawMessage](container)
	if index, err := strconv.Atoi(name); err == nil && index >= 0 && index < len(list) {
		return list[index]
	}
	object, _ := jsonx.Decode[arguments](container)
	return object[name]
}

// firstText returns the first argument that is a string, in the order written.
func firstText(input string) string {
	decoder := jsontext.NewDecoder(strings.NewReader(input))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return ""
	}
	for decoder.PeekKind() == '"' {
		if err := decoder.SkipValue(); err != nil { // This skips the name.
			return ""
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return ""
		}
		if s, _ := jsonx.Decode[string](value); s != "" {
			return s
		}
	}
	return ""
}
