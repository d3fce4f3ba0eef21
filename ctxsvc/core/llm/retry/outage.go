package retry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

const (
	// An outage is over once answers have halved the gap between requests this often.
	answersToRecover = 6
	// An outage is forgotten once no request has met it for this long.
	staleAfter = time.Minute
	// Waits that end this close together are shown as one.
	sameWait = time.Second
)

// outage is the pause that all requests to one failing provider share. When the pause
// ends they go one at a time, so that one failure renews it for all. Each answer lets
// the next request go at once, and halves the gap between the others.
type outage struct {
	provider string

	mu      sync.Mutex
	changed chan struct{} // It is closed and replaced to wake those who wait.
	waiting int
	over    bool
	verdict error // It ends every wait, once the policy has given up.

	failure *llm.Failure
	since   time.Time // The first failure after the last answer came then.
	pauses  int       // There have been this many since then.
	until   time.Time // The pause ends then.
	gap     time.Duration
	next    time.Time // The gap after the last request ends then.
	answers int
	shown   map[string]time.Time // It has the end of the last wait that each top-level session shows.
}

func newOutage(provider string) *outage {
	return &outage{provider: provider, changed: make(chan struct{}), shown: map[string]time.Time{}}
}

// wake needs the lock.
func (o *outage) wake() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// isOver reports whether a new request can ignore the outage.
func (o *outage) isOver() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	stale := o.failure != nil && o.waiting == 0 && time.Since(later(o.until, o.next)) > staleAfter
	return o.over || stale
}

// fail begins or extends the pause, and returns its end. If that is past what the
// policy allows, it returns the error that every waiting request now fails with.
func (o *outage) fail(policy llm.RetryPolicy, failure *llm.Failure) (until time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	if o.pauses == 0 {
		o.since = now
	}
	// Requests that were under way when the pause began say nothing new about its length.
	if o.pauses == 0 || !now.Before(o.until) {
		o.pauses++
		o.until = later(o.until, now.Add(policy.Delay(failure, o.pauses)))
	}
	o.until = later(o.until, now.Add(llm.Milliseconds(float64(failure.RetryAfterMs))))
	o.failure, o.answers = failure, 0
	o.gap, o.next = llm.Milliseconds(policy.Backoff.InitialDelayMs), time.Time{}
	if !policy.Outlasts(o.until.Sub(o.since)) {
		o.over, o.verdict = true, gaveUp(failure, o.since, o.until)
	}
	o.wake()
	return o.until, o.verdict
}

// answered notes that a reply has begun.
func (o *outage) answered() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Now().Before(o.until) { // Another request has failed since this one went.
		return
	}
	o.pauses, o.gap, o.next = 0, o.gap/2, time.Time{}
	o.answers++
	o.over = o.over || o.answers >= answersToRecover
	o.wake()
}

// admit waits for a request's turn. It calls paused whenever it finds a pause in force.
func (o *outage) admit(ctx context.Context, paused func(until time.Time, failure *llm.Failure)) error {
	for {
		o.mu.Lock()
		now, until, failure := time.Now(), o.until, o.failure
		due, changed, verdict := later(o.until, o.next), o.changed, o.verdict
		free := o.over || !now.Before(due)
		if free {
			o.next = now.Add(o.gap)
		}
		o.mu.Unlock()
		if free {
			return verdict
		}
		if now.Before(until) {
			paused(until, failure)
		}
		if err := o.sleep(ctx, due, changed); err != nil {
			return err
		}
	}
}

// sitOut waits until a time, unless the policy gives up first.
func (o *outage) sitOut(ctx context.Context, until time.Time) error {
	for {
		o.mu.Lock()
		changed, verdict := o.changed, o.verdict
		o.mu.Unlock()
		if verdict != nil || !time.Now().Before(until) {
			return verdict
		}
		if err := o.sleep(ctx, until, changed); err != nil {
			return err
		}
	}
}

// sleep returns at a time or on a change. Cancelling the last wait ends the outage,
// so that a person who stops the work and mends the settings is not held up.
func (o *outage) sleep(ctx context.Context, until time.Time, changed <-chan struct{}) error {
	o.mu.Lock()
	o.waiting++
	o.mu.Unlock()
	select {
	case <-time.After(time.Until(until)):
	case <-changed:
	case <-ctx.Done():
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting--
	if ctx.Err() != nil && o.waiting == 0 {
		o.over = true
	}
	return context.Cause(ctx)
}

// isNews reports whether a session has yet to show a wait, and notes that it will.
func (o *outage) isNews(sessionID string, until time.Time) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if until.Sub(o.shown[sessionID]) < sameWait {
		return false
	}
	o.shown[sessionID] = until
	return true
}

// gaveUp is failure, with why no retry follows it.
func gaveUp(failure *llm.Failure, since, next time.Time) *llm.Failure {
	final := *failure
	final.Message += fmt.Sprintf(" (gave up after %v: waiting %v more would exceed retryPolicy.maxWaitMs)",
		time.Since(since).Round(time.Second), time.Until(next).Round(time.Second))
	return &final
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
