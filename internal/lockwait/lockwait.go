// Package lockwait waits for a lock that another process holds, and says so.
package lockwait

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	poll = 2 * time.Millisecond
	// quiet is how long a wait may be no more than ordinary contention. Until then it is
	// neither reported nor cancelled, so a process that is ending still stores its last.
	quiet = time.Second
	// sameWait is the longest gap between two refusals of one wait. SQLite may take ten
	// seconds over a single one.
	sameWait = 15 * time.Second
)

// Waiter waits for one thing. Waits that follow each other closely share one limit
// and one warning, so that a queue of callers does not sit out the limit once each.
type Waiter struct {
	What   string   // for people to read
	Files  []string // those that the lock may be on
	Limit  time.Duration
	Logger *slog.Logger

	mu          sync.Mutex
	since, last time.Time // the first and latest refusals
	warned      bool
}

// Wait calls try, which must not block for long, until it is not refused. It gives up
// after the limit, or if ctx ends.
func (w *Waiter) Wait(ctx context.Context, try func() (refused bool)) error {
	for try() {
		if err := w.refused(ctx); err != nil {
			return err
		}
		time.Sleep(poll)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = time.Time{}
	return nil
}

func (w *Waiter) refused(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	if now.Sub(w.last) > sameWait {
		w.since, w.warned = now, false
	}
	w.last = now
	waited := now.Sub(w.since)
	switch {
	case waited >= w.Limit, waited >= quiet && ctx.Err() != nil:
		waited = waited.Round(time.Second)
		return fmt.Errorf("%s is locked by %s; gave up after %s", w.What, Holder(w.Files...), waited)
	case waited >= quiet && !w.warned:
		w.warned = true
		holder := Holder(w.Files...)
		w.Logger.Warn(fmt.Sprintf("waiting up to %s for %s, which is locked by %s", w.Limit, w.What, holder))
	}
	return nil
}
