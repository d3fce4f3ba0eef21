// Package workflow defines the engine that runs scripts which coordinate subagents.
package workflow

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service.
const Key cordis.Key[Engine] = "workflowEngine"

// The codes of workflows. Inside a script each is fatal: it passes through
// parallel and pipeline instead of becoming null.
const (
	ScriptParse          fault.Code = "SCRIPT_PARSE"
	MetaInvalid          fault.Code = "META_INVALID"
	InvalidArgument      fault.Code = "INVALID_ARGUMENT"
	UnsupportedOption    fault.Code = "UNSUPPORTED_OPTION"
	UnsupportedSchema    fault.Code = "UNSUPPORTED_SCHEMA"
	AgentCap             fault.Code = "AGENT_CAP"
	ItemCap              fault.Code = "ITEM_CAP"
	AgentStart           fault.Code = "AGENT_START"
	AgentResult          fault.Code = "AGENT_RESULT"
	ResultUnserializable fault.Code = "RESULT_UNSERIALIZABLE"
	Cancelled            fault.Code = "CANCELLED"
)

// Engine runs workflows.
type Engine interface {
	// Run returns once the run has settled and its children are gone. Ending ctx
	// cancels it, with the context's cause as the reason. An error means that no
	// run began, so no statement ran and no event was sent. Unloading the engine
	// refuses new runs and lets the others finish. A budget and a check command
	// come from ctx: see [ByPerson].
	Run(ctx context.Context, request Request) (wire.WorkflowResult, error)
}

// Request is a script and the agent that owns its children.
type Request struct {
	wire.WorkflowRequest
	Parent *agent.Agent
	// File is where a person's script was read from, to be noted in the journal.
	File string
	// Observe, if set, gets the run's events one at a time, from start to end.
	Observe func(Event)
}

// Event is something that happened in a run.
type Event struct {
	Kind string // one of the wire.Workflow kinds
	Meta wire.WorkflowMeta
	wire.WorkflowProgress
}

// Progress returns the notice for a kind of event, such as workflow/agent-start.
// It is scoped to the run's parent.
func Progress(kind string) cordis.Emit[Event] { return cordis.Emit[Event]("workflow/" + kind) }

// Placing is asked as a run begins, with the name of its subagent provider. A plugin answers to
// have the children run on other machines, and an error keeps the run from beginning.
const Placing cordis.Serial[string, Placement] = "workflow/placing"

// Placement sends a run's children elsewhere.
type Placement struct {
	Provider string
	// MaxConcurrent is how many are sent at a time, unless the engine's row has a number.
	MaxConcurrent int
	// Command is the program and the flags with which a person reaches them again.
	Command string
	// SendsFiles is false if the children start in empty directories.
	SendsFiles bool
	// Notice, if it is set, is said as the run begins.
	Notice fault.Message
}
