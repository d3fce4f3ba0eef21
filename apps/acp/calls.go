package acp

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	maxTitleChars  = 160
	maxResultChars = 50_000
)

// call is a tool call as the editor was shown it.
type call struct {
	acp.SessionUpdateToolCall
	item transcript.Item
}

// toolKinds are the protocol's words for the kinds that it knows.
var toolKinds = map[wire.ToolKind]acp.ToolKind{
	wire.ReadTool:     acp.ToolKindRead,
	wire.EditTool:     acp.ToolKindEdit,
	wire.SearchTool:   acp.ToolKindSearch,
	wire.FetchTool:    acp.ToolKindFetch,
	wire.CommandTool:  acp.ToolKindExecute,
	wire.ScriptTool:   acp.ToolKindExecute,
	wire.WorkflowTool: acp.ToolKindExecute,
	wire.LoopTool:     acp.ToolKindExecute,
	wire.TaskTool:     acp.ToolKindThink,
	wire.PlanTool:     acp.ToolKindSwitchMode,
}

func describe(item transcript.Item, cwd string) call {
	c := call{item: item}
	// A model may use one id in several steps, and the protocol may not.
	c.ToolCallId = acp.ToolCallId(fmt.Sprint(item.Seq, ":", item.ID))
	c.Name, c.Kind, c.Status = &item.Name, acp.ToolKindOther, acp.ToolCallStatusPending
	var err error
	if c.RawInput, err = jsonx.Compact([]byte(item.Input)); err != nil {
		c.RawInput = jsonx.Must(item.Input)
	}
	if kind, ok := toolKinds[item.Call.Kind]; ok {
		c.Kind = kind
	}
	c.Title = text.Line(item.Headline(), maxTitleChars)
	if item.Call.Kind == wire.CommandTool && item.Call.Subject != "" {
		c.Title = text.Line(item.Call.Subject, maxTitleChars)
	}
	if item.Call.Path != "" {
		c.locate(cwd)
	}
	return c
}

// locate adds the call's file, and the change to it that the call asks for.
func (c *call) locate(cwd string) {
	location := acp.ToolCallLocation{Path: c.item.Call.Path}
	if !filepath.IsAbs(location.Path) {
		location.Path = filepath.Join(cwd, location.Path)
	}
	if line := c.item.Call.Line; line > 0 {
		location.Line = &line
	}
	c.Locations = []acp.ToolCallLocation{location}

	switch edit, ok := c.item.Edit(); {
	case ok && edit.Old != nil:
		c.Content = []acp.ToolCallContent{acp.ToolDiffContent(location.Path, edit.New, *edit.Old)}
	case ok:
		c.Content = []acp.ToolCallContent{acp.ToolDiffContent(location.Path, edit.New)}
	}
}

// conclude returns the update that ends the call.
func (c call) conclude(done transcript.Item) acp.SessionUpdate {
	status := acp.ToolCallStatusCompleted
	var content []acp.ToolCallContent
	if done.Failed {
		status = acp.ToolCallStatusFailed
	} else if c.Kind == acp.ToolKindEdit {
		content = c.changes(done.Meta)
	}
	if len(content) == 0 {
		content = []acp.ToolCallContent{code("", text.Clip(done.Text, maxResultChars))}
	}
	return acp.UpdateToolCall(c.ToolCallId, acp.WithUpdateStatus(status), acp.WithUpdateContent(content))
}

// changes shows what a write or an edit really did, from the unified diff that is
// logged with its result. Without one, the arguments have to do.
func (c call) changes(meta any) (content []acp.ToolCallContent) {
	fields, _ := meta.(map[string]any)
	unified, _ := fields["diff"].(string)
	hunks := strings.Split(unified, "\n@@ ")[1:]
	switch {
	case len(hunks) == 0, len(c.Locations) == 0, strings.HasPrefix(hunks[0], "-0,0 "): // The last is a new file.
		return c.Content
	case !strings.HasSuffix(unified, "\n"): // It was cut short.
		return []acp.ToolCallContent{code("diff", unified)}
	}
	for _, hunk := range hunks {
		var before, after strings.Builder
		lines := strings.Split(strings.TrimSuffix(hunk, "\n"), "\n")[1:]
		for i, line := range lines {
			if i+1 == len(lines) || !strings.HasPrefix(lines[i+1], `\`) { // "\ No newline at end of file"
				line += "\n"
			}
			if strings.IndexAny(line, " -") == 0 {
				before.WriteString(line[1:])
			}
			if strings.IndexAny(line, " +") == 0 {
				after.WriteString(line[1:])
			}
		}
		content = append(content, acp.ToolDiffContent(c.Locations[0].Path, after.String(), before.String()))
	}
	return content
}

// code shows content as it is, since editors render text as Markdown.
func code(language, content string) acp.ToolCallContent {
	return acp.ToolContent(acp.TextBlock(fenced(language, content)))
}

// fenced makes content a Markdown code block that nothing in it can close.
func fenced(language, content string) string {
	longest, run := 2, 0
	for _, b := range []byte(content) {
		run++
		if b != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(content, "\n") + "\n" + fence
}
