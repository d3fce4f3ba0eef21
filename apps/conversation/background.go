package conversation

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	// maxEndedWork bounds how much of the work that is over a [Status] lists.
	maxEndedWork  = 30
	maxLabelChars = 300
)

// WorkKind says what does a piece of background work.
type WorkKind string

// The kinds of background work.
const (
	CommandWork  WorkKind = "command"
	SubagentWork WorkKind = "subagent"
	RunWork      WorkKind = "run"
	TerminalWork WorkKind = "terminal"
)

// Work is a command, a subagent, a run or a terminal in the background. It is listed for as long as
// the agent that started it lives.
type Work struct {
	ID     string      `json:"id"`
	Kind   WorkKind    `json:"kind"`
	Label  string      `json:"label"`
	State  jobs.Status `json:"state"`           // A command that exits with an error has failed.
	Detail string      `json:"detail,omitzero"` // how it ended
	Start  int64       `json:"start"`           // Unix milliseconds
	End    int64       `json:"end,omitzero"`
	// Session is a subagent's own, unless another program hosts it.
	Session string `json:"session,omitzero"`
	// Run is the id of a run, whose progress and outcome are in the transcript.
	Run string `json:"run,omitzero"`
	// Seq is the event of the item that a run follows. Only a [Status] has it.
	Seq int `json:"seq,omitzero"`
}

// Background lists a session's work: what is going on and then what is over, the latest first.
func (ctl *Controller) Background(sessionID string) (list []Work) {
	a := ctl.agent(sessionID)
	if a == nil {
		return nil
	}
	if service, ok := jobs.Key.Get(a.Context()); ok {
		for _, job := range service.List(a) {
			list = append(list, workOf(job))
		}
	}
	list = append(list, ctl.subagents.of(a)...)
	list = append(list, terminalsOf(a)...)
	slices.SortStableFunc(list, func(a, b Work) int { return cmp.Compare(b.Start, a.Start) })
	var going, ended []Work
	for _, work := range list {
		if !work.State.Final() {
			going = append(going, work)
		} else if len(ended) < maxEndedWork {
			ended = append(ended, work)
		}
	}
	return append(going, ended...)
}

func workOf(job jobs.Job) Work {
	work := Work{
		ID: job.ID, Label: text.Line(job.Label, maxLabelChars), State: job.Status,
		Detail: text.Line(job.Detail, maxLabelChars), Start: job.StartedAt, End: job.FinishedAt,
	}
	if job.FellShort {
		work.State = jobs.Failed
	}
	switch {
	case job.IsCommand():
		work.Kind = CommandWork
	case job.Kind == "subagent":
		work.Kind, work.Session = SubagentWork, job.Worker
	default:
		work.Kind, work.Run = RunWork, job.Worker
	}
	return work
}

// background adds what the transcript knows of each run.
func (v *View) background() []Work {
	list := v.ctl.Background(v.id)
	for i := range list {
		for _, run := range slices.Backward(v.activity.Runs) {
			// A run that was resumed is there once for each job.
			if run.ID == list[i].Run && run.Start <= list[i].Start {
				v.addRun(&list[i], run)
				break
			}
		}
	}
	return list
}

// addRun says of a job what the card of its run says.
func (v *View) addRun(work *Work, run *transcript.Run) {
	if run.Item >= 0 {
		work.Seq = v.activity.Items[run.Item].Seq
	}
	ended := work.State == jobs.Completed || work.State == jobs.Failed
	if ended && run.FellShort() {
		work.State, work.Detail = jobs.Failed, run.State
	}
}

// WorkOutput returns the latest output of a command, or the result of another job that has
// ended. The model still gets all of it.
func (ctl *Controller) WorkOutput(sessionID, workID string) (string, error) {
	if a := ctl.agent(sessionID); a != nil {
		if t := terminalOf(a, workID); t != nil {
			return t.Screen(), nil
		}
		if service, ok := jobs.Key.Get(a.Context()); ok {
			output, err := service.Peek(a, workID)
			return transcript.AsPrinted(output), err
		}
	}
	return "", errNoWork()
}

// StopWork ends one piece of background work, and leaves the turn and the rest alone. The
// agent learns of it at its next step, and is not woken.
func (ctl *Controller) StopWork(sessionID, workID string) error {
	a := ctl.agent(sessionID)
	if a == nil {
		return errNoWork()
	}
	defer ctl.changed(Change{Session: sessionID})
	if child := ctl.agent(workID); child != nil && child.Owner() == a {
		child.Dispose()
		return nil
	}
	if t := terminalOf(a, workID); t != nil {
		t.Stop("the user closed it")
		return nil
	}
	list := ctl.Background(sessionID)
	at := slices.IndexFunc(list, func(work Work) bool { return work.ID == workID })
	service, ok := jobs.Key.Get(a.Context())
	if at < 0 || !ok {
		return errNoWork()
	}
	if list[at].State != jobs.Running {
		return nil
	}
	job, err := service.Kill(a, workID, "stopped by the user")
	if err != nil || job.Status.Final() {
		return err
	}
	source := llm.Source{Kind: llm.FromPlugin, Plugin: "tool-jobs", Form: "notice"}
	source.Display = &wire.Display{Kind: wire.ShowJob, Subject: job.ID + " [status: killed]: " + list[at].Label}
	return a.Inject(llm.NewText(source, "The user stopped background job "+job.ID+" ("+list[at].Label+")."))
}

func errNoWork() error { return fault.Code("WORK_GONE").Errorf("that work is no longer running") }
