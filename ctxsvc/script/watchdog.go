package script

import (
	"runtime/metrics"
	"sync"
	"time"
)

const (
	tick = 25 * time.Millisecond
	// patience is the number of ticks that a script gets to obey an interrupt.
	// Regular expressions and other built-ins never look for one.
	patience = 8
)

// watch enforces the limits on one stretch of a run, until the returned
// function is called.
func (r *run) watch() (finish func()) {
	var (
		mu       sync.Mutex
		timer    *time.Timer
		finished bool
		ignored  int
	)
	began, before, limits := time.Now(), r.busy, r.limits
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(tick, func() {
		mu.Lock()
		defer mu.Unlock()
		if finished {
			return
		}
		r.checkMemory()
		if err := limits.overrun(time.Since(began), before); err != nil {
			r.stop(err)
		}
		if err := r.stopped(); err != nil {
			if ignored++; ignored > patience {
				r.worker.quit(err)
			}
		}
		timer.Reset(tick)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		finished = true
		timer.Stop()
		r.checkMemory()
		r.busy += time.Since(began)
		if err := (Limits{BusyMs: limits.BusyMs}).overrun(0, r.busy); err != nil { // many stretches, each shorter than a tick
			r.stop(err)
		}
	}
}

func (l Limits) overrun(stretch, before time.Duration) error {
	switch {
	case l.StretchMs > 0 && stretch.Milliseconds() >= l.StretchMs:
		return Timeout.Errorf("the script timed out: it computed for %d ms without a pause", l.StretchMs)
	case l.BusyMs > 0 && (before+stretch).Milliseconds() >= l.BusyMs:
		return Timeout.Errorf("the script timed out: it computed for %d ms in all", l.BusyMs)
	}
	return nil
}

func (r *run) checkMemory() {
	if liveBytes() > r.worker.memoryMB<<20 {
		r.worker.quit(errMemory(r.worker.memoryMB))
	}
}

// liveBytes is what the last collection could not free.
func liveBytes() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64()) - ballastBytes
}
