package script

import (
	"syscall"
	"time"
)

// stopwatch measures how long one stretch has computed, from a sample at each tick.
// Time spent waiting for the host or for a processor does not count.
type stopwatch struct {
	computed time.Duration
	sampled  time.Time     // zero until the first tick, which most stretches never reach
	used     time.Duration // the processor time at that moment
}

// sample adds the time since the last sample, if the script is computing now.
func (s *stopwatch) sample(computing bool) time.Duration {
	now, used := time.Now(), processorTime()
	interval := tick
	if !s.sampled.IsZero() {
		// The collector runs beside the script, so processor time can outrun the clock.
		interval = min(now.Sub(s.sampled), used-s.used)
	}
	if computing {
		s.computed += interval
	}
	s.sampled, s.used = now, used
	return s.computed
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
