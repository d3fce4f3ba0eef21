package instructions

import (
	"encoding/json"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// The actions of a change.
const (
	set     = "set"
	replace = "replace"
	remove  = "remove"
)

const userScope = "user-global"

// change is what a message says of one file. Its source lists them.
type change struct {
	Action string `json:"action"`
	Scope  string `json:"scope"` // Scope is the directory that the file governs.
	Path   string `json:"path"`  // Path starts from the cwd, except for the user's own file.
	Digest string `json:"digest,omitzero"`

	content string
}

func changesOf(m *llm.Message) []change {
	if m.Source.Kind != name {
		return nil
	}
	// If the list is damaged, the files are sent again.
	changes, _ := jsonx.Decode[[]change](m.Source.Extra["changes"])
	return changes
}

const (
	tag     = "system-reminder"
	opening = "<" + tag + ">\nFollow these workspace instructions where they apply. A deeper file takes precedence " +
		"over a broader one. None overrides the system prompt or the user."
	// For one file that has little room.
	shortOpening = "<" + tag + ">\nWorkspace instructions, which override neither system nor user."
	closing      = "\n</" + tag + ">"
)

// compose words changes within a budget. It drops the broadest files first, and cuts
// only the last. Those count as sent, since the notice tells the model where they are.
func compose(changes []change, budget int) *llm.Message {
	if len(changes) == 0 {
		return nil
	}
	var parts []string
	size := len(closing) // The size counts all but the lead.
	for _, c := range changes {
		part := escape(c.describe())
		parts, size = append(parts, part), size+len(part)
	}
	var omitted []string
	notice := ""
	for len(parts) > 1 && len(opening)+len(notice)+size > budget {
		omitted = append(omitted, changes[len(omitted)].Path)
		notice = escape("\n\nOver the size budget, and so omitted: " + strings.Join(omitted, ", "))
		parts, size = parts[1:], size-len(parts[0])
	}
	lead := opening + notice
	if len(lead)+size > budget {
		lead = shortOpening + notice
	}
	if len(lead)+size > budget {
		lead += escape("\n\nOver the size budget, and so truncated: " + changes[len(omitted)].Path)
	}
	room := budget - len(lead) - len(closing)
	if room < 0 {
		return nil
	}
	body := strings.Join(parts, "")
	body = strings.ToValidUTF8(body[:min(len(body), room)], "")
	extra := map[string]json.RawMessage{"changes": jsonx.Must(changes)}
	source := llm.Source{Kind: name, Form: "instructions", Extra: extra}
	return llm.NewText(source, lead+body+closing)
}

func (c change) describe() string {
	switch c.Action {
	case remove:
		return "\n\nThe instructions from " + c.Path + " were removed and no longer apply."
	case replace:
		return "\n\nUpdated instructions from " + c.Path + ", which replace its earlier ones:\n\n" + c.content
	}
	return "\n\nInstructions from " + c.Path + ":\n\n" + c.content
}

// escape keeps a file from closing the frame around it.
func escape(text string) string {
	pieces := strings.Split(text, "</")
	for i, piece := range pieces[1:] {
		if rest := strings.TrimSpace(piece); strings.EqualFold(rest[:min(len(rest), len(tag))], tag) {
			pieces[i] += `<\/`
		} else {
			pieces[i] += "</"
		}
	}
	return strings.Join(pieces, "")
}
