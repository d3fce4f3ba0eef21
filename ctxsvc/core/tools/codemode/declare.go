package codemode

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const guidance = `# Writing programs for run_code

The code is the body of an async function, in JavaScript or TypeScript. Types are stripped and not checked.

- Call a tool as ` + "`await tools.name(args)`" + `. It gives a value of the type declared below, not text.
- A call that fails or is denied throws a ToolCallError. Catch it to go on. What earlier calls did is never undone.
- Calls start in the order that you make them. Under Promise.all, those that only read overlap. Await every call: any still running when the program ends is cancelled.
- You see only what the program prints with console.log and what it returns, which must be plain JSON. Filter and summarise in the program.
- Nothing carries over between programs. There are no imports, timers, files, network or environment, except through the tools.

`

// declarations words the tools:sdk section, anew only when the tools have changed.
type declarations struct {
	mu    sync.Mutex
	tools []*tools.Tool
	text  string
}

func (d *declarations) of(callable []*tools.Tool) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.text != "" && slices.Equal(d.tools, callable) {
		return d.text
	}
	var b strings.Builder
	b.WriteString(guidance + "```ts\n")
	b.WriteString("declare class ToolCallError extends Error { toolName: string; code?: string }\n\n")
	b.WriteString("declare const tools: {\n")
	for _, tool := range callable {
		args, _ := jsonx.Decode[shape](tool.Parameters) // the registry has checked both
		value, _ := jsonx.Decode[shape](tool.Output)
		b.WriteString(comment("  ", tool.Description))
		b.WriteString("  " + key(tool.Name) + "(args: " + args.typeScript("  ") + ")")
		b.WriteString(": Promise<" + value.typeScript("  ") + ">\n")
	}
	d.tools, d.text = callable, b.String()+"}\n```"
	return d.text
}

// shape is a schema within the registry's subset.
type shape struct {
	Type        string            `json:"type"`
	Description string            `json:"description"`
	Default     json.RawMessage   `json:"default"`
	Properties  map[string]shape  `json:"properties"`
	Required    []string          `json:"required"`
	Open        *bool             `json:"additionalProperties"`
	Items       *shape            `json:"items"`
	Const       json.RawMessage   `json:"const"`
	Enum        []json.RawMessage `json:"enum"`
	OneOf       []shape           `json:"oneOf"`
}

func (s shape) typeScript(indent string) string {
	var choices []string
	for _, value := range s.Enum {
		choices = append(choices, string(value))
	}
	for _, branch := range s.OneOf {
		choices = append(choices, branch.note()+branch.typeScript(indent))
	}
	switch {
	case s.Const != nil:
		return string(s.Const)
	case choices != nil:
		return strings.Join(choices, " | ")
	case s.Type == "object":
		return s.object(indent)
	case s.Type == "array" && s.Items != nil:
		return "Array<" + s.Items.note() + s.Items.typeScript(indent) + ">"
	case s.Type == "array":
		return "unknown[]"
	case s.Type == "integer":
		return "number"
	case s.Type == "":
		return "unknown"
	}
	return s.Type
}

func (s shape) object(indent string) string {
	if len(s.Properties) == 0 {
		if s.Open != nil && !*s.Open {
			return "{}"
		}
		return "Record<string, unknown>"
	}
	var b strings.Builder
	inner := indent + "  "
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property, colon := s.Properties[name], "?: "
		if slices.Contains(s.Required, name) {
			colon = ": "
		}
		if property.Default != nil {
			property.Description += " Default: " + string(property.Default)
		}
		b.WriteString(comment(inner, property.Description))
		b.WriteString(inner + key(name) + colon + property.typeScript(inner) + "\n")
	}
	return "{\n" + b.String() + indent + "}"
}

// note is the description of a schema that has no line of its own.
func (s shape) note() string {
	if s.Description == "" {
		return ""
	}
	return "/* " + strings.ReplaceAll(strings.Join(strings.Fields(s.Description), " "), "*/", "* /") + " */ "
}

// comment uses line comments, which a glob such as **/* cannot end.
func comment(indent, description string) string {
	var b strings.Builder
	endsLine := func(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }
	for _, line := range strings.FieldsFunc(description, endsLine) {
		b.WriteString(indent + "// " + strings.TrimSpace(line) + "\n")
	}
	return b.String()
}

func key(name string) string {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$", "0123456789"
	if name != "" && name != "new" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+digits) == "" {
		return name
	}
	return string(jsonx.Must(name))
}
