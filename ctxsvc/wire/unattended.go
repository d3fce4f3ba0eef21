package wire

import "github.com/dsh-go/dsh/runtime/abi"

// AskModel asks a model directly, with no session and no tools. It also needs a grant of tokens.
//
// Service: none. Grant: ask-model.
const AskModel abi.Method[ModelQuestion, ModelAnswer] = "llm.ask"

// ModelQuestion is what a plugin asks a model.
type ModelQuestion struct {
	Prompt    string      `json:"prompt"`
	System    string      `json:"system,omitzero"`
	Earlier   []ModelTurn `json:"earlier,omitzero" doc:"the conversation before the prompt"`
	Model     string      `json:"model,omitzero" doc:"[provider/]model; the user's default if left out"`
	MaxTokens int         `json:"maxTokens,omitzero" min:"1" doc:"the output cap"`
}

// ModelTurn is an earlier prompt with its answer.
type ModelTurn struct {
	Prompt string `json:"prompt"`
	Answer string `json:"answer"`
}

// ModelAnswer is a model's whole reply.
type ModelAnswer struct {
	Text      string      `json:"text"`
	Truncated bool        `json:"truncated,omitzero" doc:"the model reached its output cap"`
	Usage     *ModelUsage `json:"usage,omitzero"`
}

// Approvals.
const (
	// HandleApprovals puts the requests for approval of the plugin's own sessions to it.
	//
	// Service: none. Grant: approvals.
	HandleApprovals abi.Hook[Approver, ApprovalRequest, Verdict] = "approvals.handle"
	// AnswerApproval settles a request that was left for later. It answers false if that is no longer open.
	//
	// Service: none. Grant: approvals.
	AnswerApproval abi.Method[ApprovalAnswer, bool] = "approvals.answer"
)

// Approver says which requests a guest hears.
type Approver struct {
	All    bool  `json:"all,omitzero" doc:"those of every session, not only its own; needs the grant approvals:all too"`
	WaitMs int64 `json:"waitMs,omitzero" min:"1" doc:"how long a request that was left for later stays open; an hour if left out"`
}

// ApprovalRequest is a tool call that waits for approval. A model wrote its reason and arguments.
type ApprovalRequest struct {
	ID        string `json:"id"`
	Session   string `json:"session"`
	Tool      string `json:"tool"`
	Reason    string `json:"reason,omitzero"`
	Arguments string `json:"arguments,omitzero" doc:"JSON"`
	Diff      string `json:"diff,omitzero" doc:"what the call would do to a file"`
}

// Verdict is a guest's first answer to a request: allow, reject, later or pass.
type Verdict string

// The verdicts.
const (
	Allow  Verdict = "allow" // this one call
	Reject Verdict = "reject"
	Later  Verdict = "later" // The request stays open, across swaps, for [AnswerApproval].
	Pass   Verdict = "pass"  // Whoever else can answer is asked.
)

// ApprovalAnswer settles a request.
type ApprovalAnswer struct {
	ID    string `json:"id"`
	Allow bool   `json:"allow"`
}

// AddSchedule calls the plugin at set times while dsh serve is up, never twice at once.
//
// Service: none. Grant: schedule.
const AddSchedule abi.Hook[Schedule, Tick, abi.None] = "schedules.add"

// Schedule says when.
type Schedule struct {
	Name     string `json:"name" minLength:"1" maxLength:"100"`
	Cron     string `json:"cron" doc:"five fields, six with seconds first, or such as @daily and @every 90m"`
	TimeZone string `json:"timeZone,omitzero" doc:"such as Europe/Oslo; the machine's if left out"`
	CatchUp  bool   `json:"catchUp,omitzero" doc:"run once for the times that passed while dsh serve was down"`
}

// Tick is one run of a schedule.
type Tick struct {
	Time int64 `json:"time" doc:"when it was due, in Unix milliseconds"`
}

// Long-lived tasks.
const (
	// RunTask keeps one call of the plugin going while dsh serve is up. A call that fails is made
	// again after a pause, and one that succeeds is the last until the plugin is replaced.
	//
	// Service: none. Grant: background.
	RunTask abi.Hook[Task, abi.None, abi.None] = "tasks.run"
	// TaskStopping answers when the task that calls it must return. It has 3 s to do so.
	//
	// Service: none. Grant: background.
	TaskStopping abi.Method[abi.None, abi.None] = "tasks.stopping"
)

// Task names a long-lived task.
type Task struct {
	Name string `json:"name" minLength:"1" maxLength:"100"`
}

// AddRoute gives the plugin the HTTP requests under /plugins/NAME of dsh serve.
//
// Service: none. Grant: route.
const AddRoute abi.Hook[Route, RouteRequest, HTTPResponse] = "http.route"

// Route says which requests.
type Route struct {
	Path string `json:"path,omitzero" pattern:"^(/[\\w-][\\w.-]*)*$" doc:"such as /hook, which covers what lies below it too; all if left out"`
}

// RouteRequest is a request to a plugin's route. It has no cookies.
type RouteRequest struct {
	Method  string            `json:"method"`
	Path    string            `json:"path" doc:"what follows /plugins/NAME; at least /"`
	Query   string            `json:"query,omitzero" doc:"as it was sent, without the ?"`
	Headers map[string]string `json:"headers" doc:"by lower-case name"`
	Body    []byte            `json:"body,omitzero" doc:"base64"`
}

// A plugin's private directory, which outlives swaps and restarts. Paths are relative to it.
const (
	// ReadData reads a file of the plugin's private directory.
	//
	// Service: none. Grant: data:MIB.
	ReadData abi.Method[string, []byte] = "data.read"
	// ListData lists a directory of the plugin's private directory; "" is the top.
	//
	// Service: none. Grant: data:MIB.
	ListData abi.Method[string, []DirEntry] = "data.list"
	// StatData describes a file or a directory of the plugin's private directory.
	//
	// Service: none. Grant: data:MIB.
	StatData abi.Method[string, FileInfo] = "data.stat"
	// WriteData atomically writes a file of the plugin's private directory, making directories as needed.
	//
	// Service: none. Grant: data:MIB.
	WriteData abi.Method[File, abi.None] = "data.write"
	// AppendData adds to a file of the plugin's private directory, making it if there is none.
	//
	// Service: none. Grant: data:MIB.
	AppendData abi.Method[File, abi.None] = "data.append"
	// WriteDataAt writes a part of a file that exists in the plugin's private directory.
	//
	// Service: none. Grant: data:MIB.
	WriteDataAt abi.Method[FilePart, abi.None] = "data.writeAt"
	// MakeDataDir does what [MakeDir] does, in the plugin's private directory.
	//
	// Service: none. Grant: data:MIB.
	MakeDataDir abi.Method[FileMode, int] = "data.mkdir"
	// ChmodData sets permissions in the plugin's private directory. The owner always keeps the right to read and write.
	//
	// Service: none. Grant: data:MIB.
	ChmodData abi.Method[FileMode, abi.None] = "data.chmod"
	// RemoveData removes a file of the plugin's private directory, or a directory with all that it holds.
	//
	// Service: none. Grant: data:MIB.
	RemoveData abi.Method[string, abi.None] = "data.remove"
)
