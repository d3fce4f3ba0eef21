package script

import (
	"errors"
	"sync"
	"time"
)

const (
	tick = 25 * time.Millisecond
	// graceTicks is the number of ticks that a script gets to obey an interrupt.
	// Regular expressions and other built-ins never look for one.
	graceTicks = 8
)

// watch holds one stretch of computing to the limits on time and memory.
func (r *run) watch(limits Limits, stretch func() error) error {
	began, before, ignored := time.Now(), r.busy, 0
	var computing stopwatch
	stopTicking := every(tick, func() {
		r.worker.checkMemory()
		computed := computing.sample(!r.vm.HandingOver())
		if err := limits.overrun(computed, before+time.Since(began)); err != nil {
			r.stop(err)
		}
		if reason := r.stopped(); reason != nil {
			ignored++
			if ignored > graceTicks {
				r.worker.quit(reason)
			}
		}
	})
	err := stretch()
	stopTicking()

	r.worker.checkMemory()
	r.busy += time.Since(began)
	if err := limits.overrun(0, r.busy); err != nil { // many stretches, each shorter than a tick
		r.stop(err)
	}
	if reason := r.stopped(); reason != nil && !errors.Is(err, Timeout) { // that one also says where
		return reason
	}
	return err
}

// every calls fn at intervals until stop has returned. Unlike a ticker it needs no
// goroutine, and most stretches end before the first call.
func every(interval time.Duration, fn func()) (stop func()) {
	var (
		mu      sync.Mutex
		timer   *time.Timer
		stopped bool
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(interval, func() {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			fn()
			timer.Reset(interval)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}

func (l Limits) overrun(stretch, busy time.Duration) error {
	switch {
	case l.StretchMs > 0 && stretch.Milliseconds() >= l.StretchMs:
		return Timeout.Errorf("the script timed out: it computed for %d ms without a pause", l.StretchMs)
	case l.BusyMs > 0 && busy.Milliseconds() >= l.BusyMs:
		return Timeout.Errorf("the script timed out: it computed for %d ms in all", l.BusyMs)
	}
	return nil
}
