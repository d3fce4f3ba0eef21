package web

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	restTicks   = 5       // without a change to any session
	trimmedStep = 1 << 20 // how much has to be allocated before trimming is worth it again
)

// trimmer gives memory back to the system while nothing is going on. Left alone, Go keeps
// room for twice the live heap, and for minutes the garbage of a session that was read once.
type trimmer struct {
	quietTicks atomic.Int32
	allocated  uint64 // at the last trim
}

func (t *trimmer) noteWork() { t.quietTicks.Store(0) }

// trimAtRest is called at each tick.
func (t *trimmer) trimAtRest() {
	if t.quietTicks.Add(1)%restTicks != 0 {
		return
	}
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if allocated := sample[0].Value.Uint64(); allocated > t.allocated+trimmedStep {
		t.allocated = allocated
		runtime.GC() // pools are emptied only by a second collection
		debug.FreeOSMemory()
	}
}
