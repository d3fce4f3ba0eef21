package conversation

import (
	"context"
	"slices"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Task is a line and all the work that it led to. Its methods read the log when they
// are called, so they include what stopping or closing the conversation has added.
type Task struct {
	Output string // of a command

	log  *session.Session
	from int
}

// Run sends a line, and waits until no turn, goal round or background subagent is
// left. The task is valid even after an error. When ctx ends, the work goes on.
// A command's output goes to printOutput, unless that is nil, before the wait.
func (conv *Conversation) Run(
	ctx context.Context, line string, printOutput func(string) error, images ...Image,
) (Task, error) {
	log := conv.agent.Session()
	task := Task{log: log, from: len(log.Events())}
	var err error
	if task.Output, err = conv.Send(ctx, line, images...); err != nil {
		return task, err
	}
	if task.Output != "" && printOutput != nil {
		if err := printOutput(task.Output); err != nil {
			return task, err
		}
	}
	return task, conv.agent.WhenSettled(ctx)
}

// Events returns what has been logged since the line was sent.
func (t Task) Events() []session.Event { return t.log.Events()[t.from:] }

// Ending returns how the task's last turn ended, or nil if none did.
func (t Task) Ending() *session.Ending {
	for _, e := range slices.Backward(t.Events()) {
		if session.TurnEnd.Is(e) {
			ended, _ := session.TurnEnd.Read(e)
			return &ended.Reason
		}
	}
	return nil
}

// Loop returns the last loop that was started or resumed since the line was sent, or nil.
func (t Task) Loop() *transcript.Run {
	var activity transcript.Activity
	events := t.log.Events()
	activity.CatchUp(events[:t.from])
	earlier := len(activity.Runs)
	activity.CatchUp(events)
	for _, run := range slices.Backward(activity.Runs[earlier:]) {
		if run.Loop {
			return run
		}
	}
	return nil
}

// Answer returns the model's last words.
func (t Task) Answer() string {
	for _, e := range slices.Backward(t.Events()) {
		if !session.AssistantMessage.Is(e) {
			continue
		}
		if reply, err := session.AssistantMessage.Read(e); err == nil && reply.Message.Text() != "" {
			return reply.Message.Text()
		}
	}
	return ""
}
