package shelltool

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// peekBytes is how much of a job's output a person can look at.
const peekBytes = 16 << 10

// job is a command in the background.
type job struct {
	fellShort atomic.Bool

	shell   shell.Service
	request shell.Request
	process shell.Process
	latest  subprocess.Tail

	mu     sync.Mutex
	ending []string // ending holds the notes that follow the last output.
}

func (j *job) begin(ctx context.Context) (err error) {
	j.latest.Limit = peekBytes
	j.request.Echo = &j.latest
	j.process, err = j.shell.Start(ctx, j.request)
	return err
}

func (j *job) run(ctx context.Context) (string, error) {
	result, err := j.process.Wait()
	if err != nil {
		return "", err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ending = notes(result)
	switch {
	case result.Aborted:
		return detail(result), ctx.Err()
	case result.Sandbox.RunnerFailed:
		return "", sandbox.Unavailable.Errorf("runnerFailed: the sandbox is unavailable, so the command did not run")
	}
	j.fellShort.Store(result.Signal != nil || *result.ExitCode != 0)
	return detail(result), nil
}

func (j *job) stream() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	text := lines(streams(j.process.Read()), j.ending...)
	j.ending = nil
	return text
}
