package wire

// ToolKind is the sort of thing that a tool does. It chooses how calls look, and
// never what they may do.
type ToolKind string

// The kinds of tool. A tool that is none of these leaves its kind out.
const (
	ReadTool     ToolKind = "read"
	EditTool     ToolKind = "edit"
	SearchTool   ToolKind = "search"
	FetchTool    ToolKind = "fetch"
	CommandTool  ToolKind = "command" // Its subject is a command line.
	ScriptTool   ToolKind = "script"
	WorkflowTool ToolKind = "workflow"
	LoopTool     ToolKind = "loop"
	DelegateTool ToolKind = "delegate" // It starts, steers or hears from other agents.
	TaskTool     ToolKind = "task"     // It keeps the agent's own tasks or goal.
	AskTool      ToolKind = "ask"
	PlanTool     ToolKind = "plan" // It submits a plan for review.
)

// ToolDisplay says how the calls of a tool show to people. It is logged with them.
// Each field but Kind names an argument; "questions.0.text" names one inside another.
type ToolDisplay struct {
	Kind ToolKind `json:"kind,omitzero" enum:"read,edit,search,fetch,command,script,workflow,loop,delegate,task,ask,plan"`

	Subject []string `json:"subject,omitzero" doc:"the arguments that say what a call is about; the first one given shows"`
	Path    string   `json:"path,omitzero" doc:"the argument that names a file, which is the subject by default"`
	Line    string   `json:"line,omitzero" doc:"the argument that is a line of that file, counted from 1"`
	OldText string   `json:"oldText,omitzero" doc:"the argument with the text that an edit replaces"`
	NewText string   `json:"newText,omitzero" doc:"the argument with the text that an edit writes"`
}

// IsZero reports whether nothing is declared.
func (d ToolDisplay) IsZero() bool {
	return d.Kind == "" && len(d.Subject) == 0 && d.Path+d.Line+d.OldText+d.NewText == ""
}

// Shows returns the display of a tool that needs only a kind and a subject.
func Shows(kind ToolKind, subject ...string) ToolDisplay {
	return ToolDisplay{Kind: kind, Subject: subject}
}

// DisplayKind is the sort of thing that an event or a message tells of.
type DisplayKind string

// The kinds of [Display].
const (
	ShowNote  DisplayKind = "note"
	ShowRound DisplayKind = "round" // A round of a goal begins.
	ShowJob   DisplayKind = "job"   // A background job has ended.
	ShowChild DisplayKind = "child" // A subagent has reported or settled.
	ShowWait  DisplayKind = "wait"  // Work has failed, and is tried again after DelayMs.
	ShowRun   DisplayKind = "run"   // A workflow begins.
	ShowLoop  DisplayKind = "loop"  // A workflow that works in rounds begins.
)

// Display says how an event, or a message that no person wrote, shows to people.
// An event has it as the member "display" of its data, and a message in its source.
type Display struct {
	Kind    DisplayKind `json:"kind"`
	Subject string      `json:"subject,omitzero" doc:"one line of plain text"`
	Code    string      `json:"code,omitzero" doc:"for a wait: the code of the failure"`
	DelayMs float64     `json:"delayMs,omitzero" doc:"for a wait: how long it lasts"`
	CallID  string      `json:"callId,omitzero" doc:"for a run or a loop: the tool call that began it"`
}
