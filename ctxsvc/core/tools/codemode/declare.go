package codemode

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const guidance = `# Writing programs for run_code

The code is the body of an async function, in JavaScript or TypeScript. Types are stripped and not checked.

- Call a tool as ` + "`await tools.name(args)`" + `. It gives a value of the type declared below, not text. An integer of 2^53 or more is a BigInt, which you can pass on or return.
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
		b.WriteString(comment("  ", tool.Description))
		fmt.Fprintf(&b, "  %s(args: %s): Promise<%s>\n", key(tool.Name), typeOf(tool.Parameters), typeOf(tool.Output))
	}
	d.tools, d.text = callable, b.String()+"}\n```"
	return d.text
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
