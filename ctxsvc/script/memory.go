package script

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The collector runs when the heap has grown by gcPercent. The ballast counts as
	// heap but is never touched, so it costs no resident memory and lets even a small
	// script allocate 16 MB between collections.
	gcPercent    = 50
	ballastBytes = 32 << 20
	// overheadBytes cover thread stacks and the runtime's own tables.
	overheadBytes = 128 << 20
	maxStackBytes = 128 << 20
	// maxWarmBytes is the largest heap with which a worker serves another run.
	maxWarmBytes = 32 << 20
)

// sizeHeap sets the collector up for scripts of memoryMB, and returns the most that
// the process then needs to map.
func (w *worker) sizeHeap() (bytes uint64) {
	debug.SetMaxStack(maxStackBytes)
	debug.SetGCPercent(-1) // the ballast alone is no reason to collect
	w.ballast = make([]byte, ballastBytes)
	live := w.memoryMB << 20
	heap := live + live/8 + ballastBytes
	debug.SetMemoryLimit(int64(heap) + 16<<20)
	return uint64(heap) + overheadBytes
}

func (w *worker) checkMemory() {
	if liveBytes() > w.memoryMB<<20 {
		w.quit(errMemory(w.memoryMB))
	}
}

func (w *worker) bloated() bool { return liveBytes() > min(maxWarmBytes, w.memoryMB<<20/2) }

// liveBytes is what the last collection could not free.
func liveBytes() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64()) - ballastBytes
}
