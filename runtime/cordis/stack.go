package cordis

// ReserveStack grows a new goroutine's stack to 32 KiB while it is shallow, for one that will call
// through plugins. Growing a deep stack looks up each frame in the program's tables, again at every
// doubling. At a start, that maps megabytes of them for nothing else.
func ReserveStack() { largeFrame(false) }

// largeFrame takes its room without writing to it.
//
//go:noinline
func largeFrame(use bool) {
	if use {
		var room [24 << 10]byte
		keep(room[:])
	}
}

//go:noinline
func keep([]byte) {}
