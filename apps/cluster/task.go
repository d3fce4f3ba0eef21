package cluster

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// The names by which Temporal knows the work. A change that older workers cannot follow needs new ones.
const (
	childWorkflow = "dsh-child"
	childActivity = "dsh-attempt"
	childFailure  = "ChildFailed"
)

const (
	maxAttempts = 10
	// longestChild is there because Temporal asks for a limit. Heartbeats are what finds a dead worker.
	longestChild = 30 * 24 * time.Hour
)

// task is the input of a child's workflow. It names no remote, no program and no key.
type task struct {
	Label   string        `json:"label,omitzero"`
	Request parcel        `json:"request"` // It holds a [subagent.Request].
	Model   agent.Options `json:"model"`   // This and what follows are the parent's.
	Depth   int           `json:"depth,omitzero"`
	Mode    sandbox.Mode  `json:"mode"`
	Offline bool          `json:"offline,omitzero"`
	Files   *files        `json:"files,omitzero"` // It is nil without an exchange.

	HeartbeatTimeoutMs int `json:"heartbeatTimeoutMs"`
}

// files says where in the exchange a child's files are.
type files struct {
	Repository string            `json:"repository"` // Children with the same one share a worker's copy.
	Refs       refDir            `json:"refs"`
	Base       string            `json:"base"`
	Head       string            `json:"head,omitzero"`  // what the child's HEAD is, if not Base
	Named      map[string]string `json:"named,omitzero"` // the hashes of refs in the prompt, such as heads/main
	Top        string            `json:"top"`            // the repository's path on the coordinator
	Below      string            `json:"below"`          // the parent's directory, from there
}

// heartbeat is what a worker says of a child every second. Heartbeats are not part of the history.
type heartbeat struct {
	Tokens int    `json:"tokens"` // of every attempt so far
	Calls  int    `json:"calls"`
	Tool   string `json:"tool,omitzero"`   // that of the latest call
	Paused string `json:"paused,omitzero"` // the provider whose rate limit it waits for
}

// outcome is the result of a child's workflow, or the details of its failure.
type outcome struct {
	Worker     string              `json:"worker"`
	StopReason subagent.StopReason `json:"stopReason"`
	Tokens     int                 `json:"tokens"`
	Report     parcel              `json:"report"` // It holds a [report].
}

// report is what a child has said and done.
type report struct {
	Result subagent.Result `json:"result"`
	// Logs has the exports of the child's session, and then those of its descendants.
	Logs []string `json:"logs,omitzero"`
	// LogsLeft names the child's session on the worker, if they were too large to send.
	LogsLeft string `json:"logsLeft,omitzero"`
}

// runChild is a child's workflow. Its history has the same few events however long the child works.
// It fails unless the child completes, because only the id of a workflow that failed can be used again.
func runChild(ctx workflow.Context, t task) (ended outcome, _ error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             t.Label,
		StartToCloseTimeout: longestChild,
		HeartbeatTimeout:    time.Duration(t.HeartbeatTimeoutMs) * time.Millisecond,
		WaitForCancellation: true, // A child that is stopped still sends its log and its unfinished work.
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: maxAttempts, MaximumInterval: 10 * time.Second},
	})
	if err := workflow.ExecuteActivity(ctx, childActivity, t).Get(ctx, &ended); err != nil {
		return outcome{}, err
	}
	if ended.StopReason != subagent.Completed {
		message := "the child ended as " + string(ended.StopReason)
		return outcome{}, temporal.NewNonRetryableApplicationError(message, childFailure, nil, ended)
	}
	return ended, nil
}

func workflowID(taskID string) string { return "dsh-" + taskID }

// sessionID names a child's log in the user's store. Whoever attaches to the workflow finds the same one.
func sessionID(runID string) string { return "session-" + runID }
