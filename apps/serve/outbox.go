package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// outbox stands between agents and a client that reads at its own pace. A write
// waits only while the backlog is full, and for a bounded time.
type outbox struct {
	ctx          context.Context
	end          context.CancelCauseFunc
	w            io.Writer
	limit        int
	stallTimeout time.Duration

	mu       sync.Mutex
	backlog  bytes.Buffer
	sending  bool
	progress chan struct{} // closed when more has been sent, or all of it
}

func newOutbox(ctx context.Context, end context.CancelCauseFunc, w io.Writer, limits Limits) *outbox {
	return &outbox{ctx: ctx, end: end, w: w, limit: limits.MaxBacklogBytes,
		stallTimeout: time.Duration(limits.StallTimeoutMs) * time.Millisecond, progress: make(chan struct{})}
}

func (o *outbox) Write(frame []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.await(o.ctx, o.stallTimeout, func() bool { return o.backlog.Len() < o.limit }) {
		unread := o.backlog.Len()
		o.end(fmt.Errorf("the client has stopped reading: %d bytes have waited for %s", unread, o.stallTimeout))
		return 0, context.Cause(o.ctx)
	}
	if !o.sending {
		o.sending = true
		go o.send()
	}
	return o.backlog.Write(frame)
}

func (o *outbox) send() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.sending {
		piece := bytes.Clone(o.backlog.Next(64 << 10))
		o.mu.Unlock()
		if _, err := o.w.Write(piece); err != nil {
			o.end(fmt.Errorf("cannot write to the client: %w", err))
		}
		o.mu.Lock()
		close(o.progress)
		o.sending, o.progress = o.backlog.Len() > 0, make(chan struct{})
	}
}

// drain waits until everything has been sent.
func (o *outbox) drain(timeout time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.await(context.Background(), timeout, func() bool { return !o.sending })
}

// await reports whether done came true in time. The caller holds the lock.
func (o *outbox) await(ctx context.Context, timeout time.Duration, done func() bool) bool {
	if done() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !done() && ctx.Err() == nil {
		progress := o.progress
		o.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		o.mu.Lock()
	}
	return done()
}
