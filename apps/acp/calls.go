package acp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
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

// arguments are those of the shipped tools that say what a call is about.
type arguments struct {
	FilePath    string `json:"file_path"`
	Offset      *int64 `json:"offset"`
	OldString   string `json:"old_string"`
	NewString   string `json:"new_string"`
	Content     string `json:"content"`
	Pattern     string `json:"pattern"`
	Command     string `json:"command"`
	Description string `json:"description"`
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
	args, _ := jsonx.Decode[arguments](c.RawInput) // the tool reports those that are wrong
	path := args.FilePath
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, path)
	}
	title := item.Name + " " + cmp.Or(args.FilePath, args.Pattern, args.Description)
	switch item.Name {
	case "read":
		c.Kind = acp.ToolKindRead
	case "edit":
		c.Kind, c.Content = acp.ToolKindEdit, []acp.ToolCallContent{acp.ToolDiffContent(path, args.NewString, args.OldString)}
	case "write":
		c.Kind, c.Content = acp.ToolKindEdit, []acp.ToolCallContent{acp.ToolDiffContent(path, args.Content)}
	case "grep", "glob":
		c.Kind = acp.ToolKindSearch
	case "bash":
		c.Kind, title = acp.ToolKindExecute, cmp.Or(args.Command, title)
	case "run_code", "workflow":
		c.Kind = acp.ToolKindExecute
	case "todo_write":
		c.Kind = acp.ToolKindThink
	case "exit_plan_mode":
		c.Kind = acp.ToolKindSwitchMode
	}
	if args.FilePath != "" {
		c.Locations = []acp.ToolCallLocation{{Path: path}}
		if args.Offset != nil && *args.Offset > 0 {
			c.Locations[0].Line = args.Offset
		}
	}
	c.Title = text.Line(strings.TrimSpace(title), maxTitleChars)
	return c
}

// conclude returns the update that ends the call.
func (c call) conclude(done transcript.Item) acp.SessionUpdate {
	status, content := acp.ToolCallStatusCompleted, []acp.ToolCallContent{code("", text.Clip(done.Text, maxResultChars))}
	if done.Failed {
		status = acp.ToolCallStatusFailed
	} else if c.Kind == acp.ToolKindEdit {
		content = c.changes(done.Meta)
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
	case len(hunks) == 0, len(c.Locations) == 0, strings.HasPrefix(hunks[0], "-0,0 "): // the last is a new file
		return c.Content
	case !strings.HasSuffix(unified, "\n"): // it was cut short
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
