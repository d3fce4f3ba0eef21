package duty

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dsh-go/dsh/runtime/cordis"
)

const (
	minPause = 250 * time.Millisecond
	maxPause = time.Minute // A task that has lasted so long starts again from minPause.
	// StopGrace is how long a task that has been asked to stop may go on.
	StopGrace = 3 * time.Second
)

// Task is work that is meant to go on for good.
type Task func(ctx context.Context, shift Shift) error

// Shift is one run of a task. Its context ends [StopGrace] after Stopping is closed.
type Shift struct {
	Stopping <-chan struct{}
	// Relieve asks this run to stop, so that another can begin. It may be called after the run has returned.
	Relieve func()
}

// AddTask keeps one run of a task going, as an effect of c. A run that fails is followed by
// another after a pause. One that succeeds is the last until it is relieved.
func AddTask(c *cordis.Context, plugin, name string, task Task) error {
	job := &Job{Plugin: plugin, Name: "task " + name}
	job.run = func(ctx context.Context) { keepGoing(ctx, c.Logger(), job.Name, task) }
	return add(c, job)
}

func keepGoing(ctx context.Context, logger *slog.Logger, name string, task Task) {
	pause := minPause
	for ctx.Err() == nil {
		shift, relieve := context.WithCancel(ctx)
		began := time.Now()
		err := runShift(shift, relieve, task)
		if time.Since(began) > maxPause {
			pause = minPause
		}
		switch {
		case shift.Err() != nil:
		case err == nil:
			<-shift.Done()
		default:
			logger.Error(fmt.Sprintf("its %s failed, and starts again in %v: %v", name, pause, err))
			sleep(shift, pause)
			pause = min(2*pause, maxPause)
		}
		if shift.Err() != nil {
			pause = minPause
		}
		relieve()
	}
}

func runShift(shift context.Context, relieve func(), task Task) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(shift))
	defer cancel()
	defer context.AfterFunc(shift, func() { time.AfterFunc(StopGrace, cancel) })()
	return task(ctx, Shift{shift.Done(), relieve})
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
