// Package jobs defines background work that an agent starts, goes on without,
// and is told about when it ends.
package jobs

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Key is the service.
const Key cordis.Key[Service] = "jobs"

// Changed announces, in the owner's scope, that a job began or changed status.
const Changed cordis.Emit[Change] = "jobs/change"

// Change is a job's new state.
type Change struct {
	Owner *agent.Agent
	Job   Job
}

// The codes of jobs.
const (
	NotFound     fault.Code = "JOB_NOT_FOUND"
	LimitReached fault.Code = "JOB_LIMIT_REACHED"
	NoController fault.Code = "JOB_TOOLS_UNAVAILABLE"
)

// Status is how far a job has got.
type Status string

// The statuses. The last three are final.
const (
	Running   Status = "running"
	Stopping  Status = "stopping"
	Completed Status = "completed"
	Killed    Status = "killed"
	Failed    Status = "failed"
)

// Final reports whether the job has ended.
func (s Status) Final() bool { return s != Running && s != Stopping }

// Job is a snapshot of a job.
type Job struct {
	ID         string `json:"id"` // <kind>-<n>
	Kind       string `json:"kind"`
	Label      string `json:"label"`
	Status     Status `json:"status" enum:"running,stopping,completed,killed,failed"`
	Detail     string `json:"detail,omitzero"` // Detail says how it ended.
	StartedAt  int64  `json:"startedAt"`       // Unix milliseconds
	FinishedAt int64  `json:"finishedAt,omitzero"`
	// Worker is the id of the session or run that does the work, if there is one.
	Worker string `json:"-"`
	// FellShort says that it completed without success, as a command does that exits with an error.
	FellShort bool `json:"-"`
}

// IsCommand reports whether the job follows a command, and is not work that was delegated.
func (j Job) IsCommand() bool { return j.Kind == "bash" || j.Kind == "terminal" }

// Spec describes a job to start.
type Spec struct {
	Kind  string
	Label string
	Owner *agent.Agent
	// WorkKind is what the job counts as for its owner, from the start until the completion notice
	// is queued. The default is [agent.JobWork].
	WorkKind agent.WorkKind
	// Begin, if set, is called by Start once the job has a slot. If it fails, so
	// does Start, and there is no job.
	Begin func(ctx context.Context) error
	// Run does the work, and must return soon after ctx ends: the job was killed
	// or its owner is being disposed. An error fails the job, or means that it was
	// killed if ctx has ended.
	Run func(ctx context.Context) (output string, err error)
	// Stream, if set, returns the output since it was last called. What Run
	// returns is then the job's detail, such as "exit code: 1".
	Stream func() string
	// Peek, if set, returns the latest output, and takes nothing from Stream.
	Peek func() string
	// Worker, if set, is called after Begin for [Job.Worker].
	Worker func() string
	// FellShort, if set, is called once the job has completed, for [Job.FellShort].
	FellShort func() bool
}

// Notifier queues the notice of a job that has ended unobserved. It runs in the
// owner's critical section, just before the job stops counting as outstanding.
type Notifier func(tx *session.Tx, owner *agent.Agent, job Job) error

// Service runs jobs. Each is reachable only through its owner and ends with it;
// it outlives the plugin that started it.
type Service interface {
	// Start refuses, before any work begins, if no controller serves the owner or
	// the owner has too many jobs.
	Start(spec Spec) (Job, error)
	// List returns the owner's jobs, oldest first.
	List(owner *agent.Agent) []Job
	// Read returns a stream's new output, or else the final output once there is one.
	Read(owner *agent.Agent, id string) (output string, job Job, err error)
	// Peek is Read for a person: it returns the latest output, and leaves it for the owner.
	Peek(owner *agent.Agent, id string) (output string, err error)
	// Wait returns when the job or ctx ends. The latter is no error.
	Wait(ctx context.Context, owner *agent.Agent, id string) (Job, error)
	// Kill asks a job to stop. The snapshot is final only if it had already ended.
	Kill(owner *agent.Agent, id, reason string) (Job, error)
	// Attach declares, as an effect of c, that the agents in c's scope have tools
	// to control jobs, and how they are told of one that ends.
	Attach(c *cordis.Context, notify Notifier) error
}
