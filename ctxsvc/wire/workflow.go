package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
)

// RunWorkflow runs a script for the calling agent and answers once all its
// children are gone. It fails only if no run began. It needs the service
// workflowEngine.
const RunWorkflow abi.Stream[WorkflowRequest, WorkflowEvent, WorkflowResult] = "workflowEngine.run"

// WorkflowRequest is a script to run.
type WorkflowRequest struct {
	Meta             json.RawMessage `json:"meta"`
	Script           string          `json:"script"`
	Args             json.RawMessage `json:"args,omitzero"`
	SubagentProvider *string         `json:"subagentProvider,omitzero"`
	MaxTotalAgents   *int64          `json:"maxTotalAgents,omitzero" doc:"may lower the engine's cap, never raise it"`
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
)

// The ways in which a run, or one of its children, ends.
const (
	Completed = "completed"
	Errored   = "error"  // runs only
	Failed    = "failed" // children only
	Cancelled = "cancelled"
)

// WorkflowEvent is something that happened in a run.
type WorkflowEvent struct {
	Kind string          `json:"kind" enum:"start,phase,log,agent-start,agent-end,end"`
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
	Outcome       string       `json:"outcome,omitzero"`       // agent-end
	Cause         *fault.Error `json:"cause,omitzero"`         // agent-end, if it failed
	Message       string       `json:"message,omitzero"`       // log
	StopReason    string       `json:"stopReason,omitzero"`    // end
	Error         string       `json:"error,omitzero"`         // end
	AgentsStarted int          `json:"agentsStarted,omitzero"` // end
}

// WorkflowResult is how a run ended.
type WorkflowResult struct {
	RunID         string          `json:"runId"`
	StopReason    string          `json:"stopReason" enum:"completed,error,cancelled"`
	Value         json.RawMessage `json:"value" doc:"null unless the run completed"`
	Error         string          `json:"error,omitzero"`
	AgentsStarted int             `json:"agentsStarted"`
	Failures      []ChildFailure  `json:"failures,omitzero" doc:"why children gave null, one entry for each code"`
}

// ChildFailure counts the children that failed with one code, and shows the first.
type ChildFailure struct {
	Count int         `json:"count"`
	Label string      `json:"label"`
	Cause fault.Error `json:"cause"`
}
