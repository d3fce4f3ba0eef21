package script

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	roomyBytes = 32 << 20
	largeBytes = 48 << 20

	// overheadBytes cover thread stacks and the runtime's own tables.
	overheadBytes = 128 << 20
	maxStackBytes = 128 << 20
	// maxWarmBytes is the largest heap with which a worker serves another run.
	maxWarmBytes = 32 << 20
)

// sizeHeap sets the runtime up for scripts of memoryMB, and returns the most that the
// process then needs to map.
func (w *worker) sizeHeap() (bytes uint64) {
	w.pace(0)
	debug.SetMaxStack(maxStackBytes)
	live := w.memoryMB << 20
	heap := live + live/8
	debug.SetMemoryLimit(int64(heap) + 16<<20)
	return uint64(heap) + overheadBytes
}

// checkMemory ends a worker that is over its limit, and keeps the collector in step.
func (w *worker) checkMemory() {
	live := liveBytes()
	// A collection takes all that is allocated meanwhile for live, which is much if the machine is busy.
	for tries := 3; tries > 0 && live > w.memoryMB<<20; tries-- {
		runtime.GC()
		live = liveBytes()
	}
	if live > w.memoryMB<<20 {
		w.quit(errMemory(w.memoryMB))
	}
	w.pace(live)
}

func (w *worker) pace(live int) {
	if percent := gcPercent(live); percent != w.gcPercent { // setting it stops the world
		w.gcPercent = percent
		debug.SetGCPercent(percent)
	}
}

// gcPercent is how far a heap may grow before it is collected. A small one may reach
// roomyBytes, since Go's default would collect it constantly, and a middling one may grow
// by half. A large one may double, or a runaway would spend its time being collected.
func gcPercent(live int) int {
	if live > largeBytes {
		return 100
	}
	const smallest = 4 << 20 // Go scales its least heap by the percentage too
	return min(max(100*(roomyBytes-live)/max(live, 1), 50), 100*roomyBytes/smallest)
}

func (w *worker) bloated() bool { return liveBytes() > min(maxWarmBytes, w.memoryMB<<20/2) }

// liveBytes is what the last collection could not free.
func liveBytes() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
