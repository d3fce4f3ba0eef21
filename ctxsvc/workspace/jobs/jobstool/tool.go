// Package jobstool gives models the tools that control background jobs, and tells
// them when one ends.
package jobstool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const guidance = "You are told when a background job ends, so do not poll or sleep. If you need its result to go on, " +
	"call job_output with wait. Before your final answer, read the jobs that matter and kill the rest."

const maxLabel = 200

type config struct {
	WaitTimeoutMs       int    `json:"waitTimeoutMs,omitzero" min:"1" doc:"milliseconds that job_output waits by default"`
	MaxWaitTimeoutMs    int    `json:"maxWaitTimeoutMs,omitzero" min:"1" doc:"the most milliseconds that a model can ask it to wait"`
	CompletionDelivery  string `json:"completionDelivery,omitzero" enum:"wakeup,quiet" doc:"whether the end of a job starts a turn of an idle owner"`
	MaxConsecutiveWakes int    `json:"maxConsecutiveWakes,omitzero" min:"0" doc:"how many turns jobs may start between two messages from a person"`
}

type controls struct {
	config
	jobs jobs.Service
}

// Plugin registers job_output, job_list and job_kill.
func Plugin() plugin.Definition {
	defaults := config{
		WaitTimeoutMs:       30_000,
		MaxWaitTimeoutMs:    600_000,
		CompletionDelivery:  "wakeup",
		MaxConsecutiveWakes: 3,
	}
	return plugin.Define("tool-jobs", defaults, func(c *cordis.Context, config config) error {
		t, n := &controls{config, jobs.Key.Use(c)}, &notices{config: config}
		advice := prompt.Section{Name: "tool:jobs", Order: 106, Tool: "job_output", Text: guidance}
		return errors.Join(
			tools.Key.Use(c).Register(c,
				tools.Define(tools.Tool{Name: "job_output", Display: wire.Shows(wire.ReadTool, "job_id"),
					ReadOnly: true, Description: "Read a background job's status, and its output since you last did.",
				}, t.output, renderOutput),
				tools.Define(tools.Tool{Name: "job_list", Display: wire.Shows(wire.ReadTool),
					ReadOnly: true, Description: "List your background jobs, running and finished.",
				}, t.list, renderList),
				tools.Define(tools.Tool{Name: "job_kill", Display: wire.Shows(wire.TaskTool, "job_id"),
					Description: "Ask a background job to stop, without waiting for it.",
				}, t.kill, renderKill),
			),
			prompt.Key.Use(c).Section(c, advice),
			n.listen(c),
			t.jobs.Attach(c, n.notify),
		)
	}, tools.Key, prompt.Key, jobs.Key)
}

type outputArgs struct {
	JobID     string   `json:"job_id"`
	Wait      bool     `json:"wait,omitzero" doc:"First wait for it to end, up to timeout_ms."`
	TimeoutMs *float64 `json:"timeout_ms,omitzero"`
}

type output struct {
	Text string   `json:"text"`
	Job  jobs.Job `json:"job"`
}

func (t *controls) output(ctx context.Context, call *tools.Call, args outputArgs) (output, error) {
	if args.Wait {
		limit := *cmp.Or(args.TimeoutMs, new(float64(t.WaitTimeoutMs)))
		if limit <= 0 {
			return output{}, tools.InvalidArgs.Errorf("invalid timeout_ms: it must be positive, not %v", limit)
		}
		timeout := time.Duration(min(limit, float64(t.MaxWaitTimeoutMs))) * time.Millisecond
		waiting, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if _, err := t.jobs.Wait(waiting, call.Agent, args.JobID); err != nil {
			return output{}, err
		}
		// A cancelled call must not take output that nobody will see.
		if err := ctx.Err(); err != nil {
			return output{}, err
		}
	}
	printed, job, err := t.jobs.Read(call.Agent, args.JobID)
	return output{printed, job}, err
}

func renderOutput(_ outputArgs, o output) string {
	return strings.TrimSuffix(cmp.Or(o.Text, "(no new output)"), "\n") + "\n" + status(o.Job)
}

func status(job jobs.Job) string {
	if job.Detail == "" {
		return fmt.Sprintf("[status: %s]", job.Status)
	}
	return fmt.Sprintf("[status: %s, %s]", job.Status, text.Line(job.Detail, 2000))
}

func (t *controls) list(_ context.Context, call *tools.Call, _ struct{}) ([]jobs.Job, error) {
	return t.jobs.List(call.Agent), nil
}

func renderList(_ struct{}, list []jobs.Job) string {
	var lines []string
	for _, job := range list {
		label := text.Line(job.Label, maxLabel)
		lines = append(lines, fmt.Sprintf("%s [%s] %s — %s", job.ID, job.Kind, job.Status, label))
	}
	return cmp.Or(strings.Join(lines, "\n"), "(no background jobs)")
}

type killArgs struct {
	JobID  string `json:"job_id"`
	Reason string `json:"reason,omitzero"`
}

type killed struct {
	Outcome string   `json:"outcome" enum:"cancellation-requested,already-finished"`
	Job     jobs.Job `json:"job"`
}

func (t *controls) kill(_ context.Context, call *tools.Call, args killArgs) (killed, error) {
	job, err := t.jobs.Kill(call.Agent, args.JobID, args.Reason)
	if job.Status.Final() {
		return killed{"already-finished", job}, err
	}
	return killed{"cancellation-requested", job}, err
}

func renderKill(_ killArgs, k killed) string {
	if k.Job.Status.Final() {
		return fmt.Sprintf("job %s had already finished %s", k.Job.ID, status(k.Job))
	}
	return "requested cancellation of job " + k.Job.ID
}
