package transcript

import (
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// The logs and guests of 0.2.0 declare nothing about how they show. This file says it
// for them. It is the only place that knows a tool or a plugin by name, and never grows.

var undeclaredTools = map[string]wire.ToolDisplay{
	"read":              {Kind: wire.ReadTool, Path: "file_path", Line: "offset"},
	"write":             {Kind: wire.EditTool, Path: "file_path", NewText: "content"},
	"edit":              {Kind: wire.EditTool, Path: "file_path", OldText: "old_string", NewText: "new_string"},
	"glob":              wire.Shows(wire.SearchTool, "pattern"),
	"grep":              wire.Shows(wire.SearchTool, "pattern"),
	"bash":              wire.Shows(wire.CommandTool, "command"),
	"run_code":          wire.Shows(wire.ScriptTool, "description"),
	"workflow":          wire.Shows(wire.WorkflowTool, "meta.description", "name", "resume"),
	"ralph":             wire.Shows(wire.LoopTool, "objective", "resume"),
	"subagent":          wire.Shows(wire.DelegateTool, "description"),
	"todo_write":        wire.Shows(wire.TaskTool),
	"ask_user_question": wire.Shows(wire.AskTool, "questions.0.question"),
	"exit_plan_mode":    wire.Shows(wire.PlanTool, "plan"),

	"str_replace_editor": {Kind: wire.EditTool, Path: "path"},
}

func undeclaredEvent(e session.Event) wire.Display {
	switch e.Type {
	case "tool-workflow/run-start", "tool-workflow/run-resume":
		return wire.Display{Kind: wire.ShowRun}
	case "tool-ralph/run-start", "tool-ralph/run-resume":
		return wire.Display{Kind: wire.ShowLoop, Subject: "Ralph"}
	case "llm/retry", "llm/paused":
		wait, _ := jsonx.Decode[struct {
			DelayMs float64     `json:"delayMs"`
			Failure llm.Failure `json:"failure"`
		}](e.Data)
		return wire.Display{
			Kind:    wire.ShowWait,
			Subject: wait.Failure.Message,
			Code:    string(wait.Failure.Code),
			DelayMs: wait.DelayMs,
		}
	}
	return wire.Display{}
}

func undeclaredMessage(source llm.Source) wire.Display {
	if source.Kind == "goal" {
		return wire.Display{Kind: wire.ShowRound, Subject: string(source.Extra["round"])}
	}
	return wire.Display{}
}
