package bridge

import (
	"context"
	"io"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// watchdog ends a context when a source has been silent for too long.
type watchdog struct {
	source io.Reader
	limit  time.Duration
	timer  *time.Timer
	expire func()
	cancel context.CancelCauseFunc
}

func startWatchdog(ctx context.Context, limit time.Duration, who string) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	expire := func() { cancel(llm.Timeout.Errorf("%s sent nothing for %v", who, limit)) }
	return ctx, &watchdog{limit: limit, timer: time.AfterFunc(limit, expire), expire: expire, cancel: cancel}
}

// watch counts only the time spent waiting for source from now on, so that a slow
// consumer is not taken for a silent source.
func (w *watchdog) watch(source io.Reader) io.Reader {
	w.timer.Stop()
	w.source = source
	return w
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	defer w.timer.Stop()
	return w.source.Read(p)
}

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}
