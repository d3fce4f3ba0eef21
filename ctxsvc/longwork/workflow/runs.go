package workflow

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// RunsKey is the service that knows stored runs. It is for front ends: it checks
// no authority, and guests cannot reach it.
const RunsKey cordis.Key[Runs] = "workflowRuns"

// The codes of stored runs and saved workflows.
const (
	RunNotFound  fault.Code = "RUN_NOT_FOUND"
	RunLocked    fault.Code = "RUN_LOCKED"
	ResumeDenied fault.Code = "RESUME_DENIED"
	NotSaved     fault.Code = "WORKFLOW_NOT_FOUND"
)

// The states of a run that has no stop reason.
const (
	Running     = "running"
	Interrupted = "interrupted" // its process died
	Damaged     = "damaged"     // its journal cannot be read
)

// LoopComplete is the status of the last round of a loop that has met its objective.
const LoopComplete = "complete"

// Runs reads the journals of runs.
type Runs interface {
	// List returns the latest runs first, without their scripts, values and children.
	// An empty cwd stands for every directory, and a limit of 0 for none.
	List(cwd string, limit int) ([]Run, error)
	// Get returns the run with this id, or the only one whose id starts so.
	Get(id string) (Run, error)
	// SetBudget replaces the budget of a run, stopped or running in this process.
	// [NoBudget] removes it.
	SetBudget(id string, tokens int) error
	// Live returns what no event tells of a run, if it is running in this process.
	Live(id string) (Live, bool)
}

// NoBudget is the budget of a run whose budget a person has removed.
const NoBudget = -1

// Live is a run at this moment.
type Live struct {
	Tokens int
	Queued map[string]int // how many children wait for a slot, by phase
}

// Run is what a journal says.
type Run struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Cwd       string `json:"cwd"`
	CreatedAt int64  `json:"createdAt"` // Unix milliseconds
	UpdatedAt int64  `json:"updatedAt"`
	State     string `json:"state"` // a stop reason, or one of the states above
	Halt      string `json:"halt,omitzero"`
	Error     string `json:"error,omitzero"`
	Stored    int    `json:"stored"`          // children whose results a resume can reuse
	Failed    bool   `json:"failed,omitzero"` // it has ended with children that a resume would try again
	Tokens    int    `json:"tokens"`
	Overrides
	Origin
	Callers   []string        `json:"-"` // the sessions that began and resumed it
	LastRound *wire.Round     `json:"lastRound,omitzero"`
	Value     json.RawMessage `json:"value,omitzero"`
	Children  []Child         `json:"children,omitzero"` // in the order in which they finished
}

// Origin is what a run was last started with.
type Origin struct {
	Session string               `json:"session"` // the one that began it
	Model   agent.Options        `json:"model"`
	File    string               `json:"file,omitzero"`
	Request wire.WorkflowRequest `json:"request"`

	// These are from its [Placement], if it had one.
	Command   string `json:"command,omitzero"`
	SentFiles bool   `json:"sentFiles,omitzero"`
}

// Child is a child that finished.
type Child struct {
	ID     string       `json:"childId,omitzero"`
	Label  string       `json:"label,omitzero"`
	Phase  string       `json:"phase,omitzero"`
	Cause  *fault.Error `json:"cause,omitzero"`  // why it gave no result
	Worker string       `json:"worker,omitzero"` // the machine that ran it, if this one did not
}

// Overrides are what only a person can set for a run. A zero field changes nothing.
type Overrides struct {
	TokenBudget int    `json:"tokenBudget,omitzero"` // for the whole run, resumes included
	Verify      string `json:"verify,omitzero"`      // the check command
}

type personKey struct{}

// ByPerson marks ctx as a person's own request to start or resume a run. No
// model and no guest can make such a context.
func ByPerson(ctx context.Context, overrides Overrides) context.Context {
	return context.WithValue(ctx, personKey{}, overrides)
}

// Person returns what [ByPerson] was given.
func Person(ctx context.Context) (overrides Overrides, ok bool) {
	overrides, ok = ctx.Value(personKey{}).(Overrides)
	return overrides, ok
}

// Resume carries a run on for a person, as a background job of a, which is told
// when it ends. The tool that started the run does the work.
func Resume(ctx context.Context, a *agent.Agent, id string, overrides Overrides) (jobID string, err error) {
	runs, hasRuns := RunsKey.Get(a.Context())
	if !hasRuns {
		return "", RunNotFound.Errorf("this profile runs no workflows")
	}
	run, err := runs.Get(id)
	if err != nil {
		return "", err
	}
	if run.State == Running {
		return "", RunLocked.Errorf("run %s is still running", run.ID)
	}
	return StartJob(ctx, a, run.Request.Tool, map[string]any{"resume": run.ID}, overrides)
}

// StartJob calls a tool that runs a workflow, for a person and as a background job of a.
func StartJob(
	ctx context.Context, a *agent.Agent, tool string, arguments map[string]any, overrides Overrides,
) (jobID string, err error) {
	registry, ok := tools.Key.Get(a.Context())
	if !ok {
		return "", RunNotFound.Errorf("this profile runs no workflows")
	}
	all := map[string]any{"run_in_background": true}
	maps.Copy(all, arguments)
	call := tools.NewCall(a, "person", tool, string(jsonx.Must(all)))
	call.ByPerson = true
	result := registry.Run(ByPerson(ctx, overrides), call)
	started, _ := jsonx.Decode[struct {
		JobID string `json:"jobId"`
	}](jsonx.Must(result.Value))
	return started.JobID, result.Err
}
