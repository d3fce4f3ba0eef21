package apidoc

import (
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/runtime/wasm"
)

// Markdown returns the sections of the reference page.
func (api API) Markdown() string {
	var out strings.Builder
	types := newCatalogue()
	startTable(&out, "## Grants", "", "Grant", "The plugin may")
	for _, kind := range api.Grants {
		writeRow(&out, code(kind.Syntax), kind.Meaning())
	}
	startTable(&out, "## Hooks", "A plugin registers a hook with a spec. dsh then sends it requests, and takes its replies.",
		"Hook", "Needs", "Types", "What it does")
	for _, method := range api.ofKind(hook) {
		writeMethod(&out, types, method)
	}
	startTable(&out, "## Methods", "A plugin calls a method while it serves a request. Any items come before the reply.",
		"Method", "Needs", "Types", "What it does")
	for _, method := range append(api.ofKind(call), api.ofKind(stream)...) {
		writeMethod(&out, types, method)
	}
	startTable(&out, "## Session events", "These are the `type` and the `data` of the entries in a session's log.",
		"Type", "Data", "What it means")
	for _, event := range api.Events {
		writeRow(&out, code(event.Type), types.dataOf(event).markdown(), event.Doc)
	}
	out.WriteString("\n## Types\n\nA member with `?` may be left out.\n")
	for _, r := range types.sorted() {
		r.writeMarkdown(&out)
	}
	return out.String()
}

func writeMethod(out *strings.Builder, types *catalogue, method wasm.Binding) {
	var needs, roles []string
	if method.Service != "" {
		needs = append(needs, "service "+code(method.Service))
	}
	if grant := grantOf(method); grant != "" {
		needs = append(needs, "grant "+code(grant))
	}
	for _, role := range types.rolesOf(method) {
		roles = append(roles, role.name+": "+role.shape.markdown())
	}
	names := code(method.Name)
	if method.GoName != "" {
		names += "<br>" + method.GoName
	}
	writeRow(out, names, strings.Join(needs, "<br>"), strings.Join(roles, "<br>"), method.Doc)
}

func (r *record) writeMarkdown(out *strings.Builder) {
	if len(r.fields) == 0 {
		fmt.Fprintf(out, "\n### %s\n\nThe empty object, `{}`.\n", r.name)
		return
	}
	startTable(out, "### "+r.name, "", "Member", "Type", "Meaning")
	for _, f := range r.fields {
		if f.optional {
			f.name += "?"
		}
		writeRow(out, code(f.name), f.shape.markdown(), f.doc)
	}
	if r.open {
		out.WriteString("\nIt may have other members.\n")
	}
}

func (s shape) markdown() string {
	switch {
	case s.enum != nil:
		return code(strings.Join(s.enum, "`, `"))
	case s.form == list:
		return "list of " + s.element.markdown()
	case s.form == dictionary:
		return "map of " + s.element.markdown()
	case s.form == object:
		return fmt.Sprintf("[%s](#%s)", s.name, strings.ToLower(s.name))
	}
	return map[form]string{
		anything: "any JSON", boolean: "boolean", integer: "integer", number: "number", text: "string", binary: "base64",
	}[s.form]
}

func startTable(out *strings.Builder, heading, introduction string, columns ...string) {
	fmt.Fprintf(out, "\n%s\n\n", strings.TrimSpace(heading+"\n\n"+introduction))
	writeRow(out, columns...)
	out.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

func writeRow(out *strings.Builder, cells ...string) {
	for _, cell := range cells {
		out.WriteString(strings.TrimSpace("| "+strings.ReplaceAll(cell, "|", `\|`)) + " ")
	}
	out.WriteString("|\n")
}

func code(name string) string { return "`" + name + "`" }
