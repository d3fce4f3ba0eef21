package terminal

import (
	"context"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/jobs"
)

// job is a send in the background. Neither silence nor time ends it.
type job struct {
	terminal *Session
	keys     string
	send     *send

	mu     sync.Mutex
	isOver bool
	ending string // ending is the last output, until it is read.
}

func (s *Service) startJob(t *Session, label, keys string) (jobs.Job, error) {
	service, ok := jobs.Key.Get(s.c)
	if !ok {
		return jobs.Job{}, jobs.NoController.Errorf("background jobs are not available here: send in the foreground")
	}
	j := &job{terminal: t, keys: keys}
	return service.Start(jobs.Spec{
		Kind: "terminal", Label: t.ID + ": " + label, Owner: t.owner,
		Begin: j.begin, Run: j.run, Stream: j.stream, Peek: t.Screen,
	})
}

func (j *job) begin(context.Context) (err error) {
	j.send, err = j.terminal.begin(j.keys)
	return err
}

func (j *job) run(ctx context.Context) (string, error) {
	reason, err := j.send.wait(ctx, 0, 0)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.isOver = true
	if err != nil {
		return "", err
	}
	j.ending = j.terminal.reply(reason).String()
	return "wait: " + reason, nil
}

func (j *job) stream() (text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.isOver {
		text, j.ending = j.ending, ""
		return text
	}
	text, truncated := j.terminal.fit(j.terminal.screen.settled())
	if truncated {
		text = truncationNote + "\n" + text
	}
	return text
}
