package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// RunWorkflow runs a script for the calling agent and answers once all its children are gone. It fails only if
// no run began.
//
// Service: workflowEngine. Grant: workflowEngine.
const RunWorkflow abi.Stream[WorkflowRequest, WorkflowEvent, WorkflowResult] = "workflowEngine.run"

// WorkflowRequest is a script to run: given here, saved under a name, or that of
// an earlier run.
type WorkflowRequest struct {
	Meta             json.RawMessage `json:"meta,omitzero"`
	Script           string          `json:"script,omitzero"`
	Name             string          `json:"name,omitzero" doc:"a saved workflow, in place of meta and script"`
	Args             json.RawMessage `json:"args,omitzero"`
	SubagentProvider *string         `json:"subagentProvider,omitzero"`
	MaxTotalAgents   *int64          `json:"maxTotalAgents,omitzero" doc:"may lower the engine's cap, never raise it"`
	Resume           string          `json:"resume,omitzero" doc:"the id of a run to carry on, which supplies whatever is left out; only in a person's turn"`
	Tool             string          `json:"tool,omitzero" doc:"the tool that resumes the run when it is given {resume: id}"`
	Record           bool            `json:"record,omitzero" doc:"log the events as the plugin's own instead of sending them; needs the grant sessions"`
	Title            string          `json:"title,omitzero" doc:"what people see the run called; its name by default"`
	Loop             *WorkflowLoop   `json:"loop,omitzero" doc:"gives the script the hooks of a loop"`
}

// WorkflowLoop is what a script that works in rounds is checked with.
type WorkflowLoop struct {
	Verify string `json:"verify,omitzero" doc:"the check command, unless a person gave the run another; needs the grant tool:bash"`
}

// Check is the outcome of a user's check command.
type Check struct {
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	Ending  string `json:"ending" doc:"such as: exit code 1"`
	Output  string `json:"output" doc:"the end of what it printed"`
}

// RegisterJob names a kind of background job that runs a workflow. The plugin is called with each job's
// request, and answers with its output.
//
// Service: workflowEngine. Grant: workflowEngine.
const RegisterJob abi.Hook[string, WorkflowRequest, string] = "workflowEngine.registerJob"

// StartJob starts a job of a kind that the plugin registered, for the calling agent. It answers once the job's
// run has begun, and fails if the job does so first.
//
// Service: workflowEngine. Grant: workflowEngine.
const StartJob abi.Method[Job, StartedJob] = "workflowEngine.startJob"

// StartedJob is a job and its run.
type StartedJob struct {
	JobID string `json:"jobId"`
	RunID string `json:"runId"`
}

// Job is a background job to start.
type Job struct {
	Kind  string          `json:"kind"`
	Label string          `json:"label"`
	Input WorkflowRequest `json:"input"`
}

// WorkflowMeta says what a workflow is. It is for display only.
type WorkflowMeta struct {
	Name        string          `json:"name" doc:"A short kebab-case name."`
	Description string          `json:"description" doc:"One sentence on what the workflow does."`
	WhenToUse   string          `json:"whenToUse,omitzero"`
	Phases      []WorkflowPhase `json:"phases,omitzero" doc:"The planned phases, for display only."`
}

// WorkflowPhase is a planned part of a workflow.
type WorkflowPhase struct {
	Title    string `json:"title"`
	Detail   string `json:"detail,omitzero"`
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
}

// The kinds of [WorkflowEvent].
const (
	WorkflowStart      = "start"
	WorkflowPhaseSet   = "phase"
	WorkflowLog        = "log"
	WorkflowAgentStart = "agent-start"
	WorkflowAgentEnd   = "agent-end"
	WorkflowEnd        = "end"

	WorkflowResume = "resume"       // in place of start, when a run is carried on
	WorkflowReused = "agent-reused" // in place of agent-start and agent-end, for a stored result
	WorkflowRound  = "round"        // a loop finished a round
)

// The ways in which a run, or one of its children, ends.
const (
	Completed = "completed"
	Errored   = "error"  // runs only
	Failed    = "failed" // children only
	Cancelled = "cancelled"
	Halted    = "halted" // runs only: see the reasons
)

// The reasons for which a run halts or a goal is blocked, until a person resumes it.
const (
	HaltBudget      = "token-budget"
	HaltQuota       = "quota"
	HaltAuth        = "auth"
	HaltUnavailable = "unavailable" // the provider kept failing
	HaltStorage     = "storage"     // runs only: the journal cannot be written
)

// The reasons for which a resume starts a child that has run before.
const (
	RerunFailed   = "failed"
	RerunOutdated = "outdated" // a call that the script awaited on the way to it has run since
)

// WorkflowEvent is something that happened in a run.
type WorkflowEvent struct {
	Kind string          `json:"kind" enum:"start,resume,phase,log,agent-start,agent-end,agent-reused,round,end"`
	Data json.RawMessage `json:"data" doc:"a WorkflowProgress"`
}

// WorkflowProgress holds the fields that an event's kind uses.
type WorkflowProgress struct {
	RunID         string       `json:"runId"`
	Name          string       `json:"name,omitzero"`          // start
	Seq           int          `json:"seq,omitzero"`           // agent-start, agent-end
	Label         string       `json:"label,omitzero"`         // agent-start, agent-end
	Phase         string       `json:"phase,omitzero"`         // phase, agent-start, agent-end
	ChildID       string       `json:"childId,omitzero"`       // agent-start, agent-end
	Rerun         string       `json:"rerun,omitzero"`         // agent-start, agent-end: why a stored result was not reused
	Outcome       string       `json:"outcome,omitzero"`       // agent-end
	Cause         *fault.Error `json:"cause,omitzero"`         // agent-end, if it failed
	Message       string       `json:"message,omitzero"`       // log
	StopReason    string       `json:"stopReason,omitzero"`    // end
	Error         string       `json:"error,omitzero"`         // end
	AgentsStarted int          `json:"agentsStarted,omitzero"` // end
	AgentsReused  int          `json:"agentsReused,omitzero"`  // end
	Halt          string       `json:"halt,omitzero"`          // end
	Resumable     bool         `json:"resumable,omitzero"`     // end
	Tokens        int          `json:"tokens,omitzero"`        // resume, agent-end, end: the run's total so far
	TokenBudget   int          `json:"tokenBudget,omitzero"`   // start, resume, agent-end, end
	Verify        string       `json:"verify,omitzero"`        // start, resume
	MaxAgents     int64        `json:"maxAgents,omitzero"`     // start, resume
	Round         *Round       `json:"round,omitzero"`         // round
	Changes       *Changes     `json:"changes,omitzero"`       // log, with Seq and Label, if it is about an isolated child's work

	Worker string         `json:"worker,omitzero"` // log, with Seq and Label, when another machine has taken a child
	Notice *fault.Message `json:"notice,omitzero"` // log, if dsh says it and a person should see it
}

// Round is what came of one round of a loop.
type Round struct {
	Number int             `json:"number"`
	Report json.RawMessage `json:"report"`
	Check  *Check          `json:"check,omitzero" doc:"if the round claimed completion and the user gave a check command"`
	Status string          `json:"status,omitzero" doc:"why the loop ends here, if it does"`
}

// WorkflowResult is how a run ended.
type WorkflowResult struct {
	RunID         string          `json:"runId"`
	StopReason    string          `json:"stopReason" enum:"completed,error,cancelled,halted"`
	Value         json.RawMessage `json:"value" doc:"null unless the script returned"`
	Error         string          `json:"error,omitzero"`
	AgentsStarted int             `json:"agentsStarted"`
	Failures      []ChildFailure  `json:"failures,omitzero" doc:"why children gave null, one entry for each code"`
	Name          string          `json:"name,omitzero"`
	AgentsReused  int             `json:"agentsReused,omitzero" doc:"how many of agentsStarted had a stored result"`
	Halt          string          `json:"halt,omitzero" enum:"token-budget,quota,auth,unavailable,storage"`
	Resumable     bool            `json:"resumable,omitzero" doc:"the run has a journal"`
	Tokens        int             `json:"tokens,omitzero"`
	Returned      bool            `json:"returned,omitzero" doc:"the script returned; the run still fails if it called fail() or the check failed"`
	Check         *Check          `json:"check,omitzero" doc:"of the user's check command, which runs once a script that is no loop has returned"`
	Unmerged      []Changes       `json:"unmerged,omitzero" doc:"the work of isolated children that is left on branches"`
}

// ChildFailure counts the children that failed with one code, and shows the first.
type ChildFailure struct {
	Count int         `json:"count"`
	Label string      `json:"label"`
	Cause fault.Error `json:"cause"`
}
