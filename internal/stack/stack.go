// Package stack saves a new goroutine from growing its stack step by step.
package stack

// Reserve grows the stack to 32 KiB while it is shallow. Growing a deep one looks up each frame in
// the program's tables, again at every doubling. At a start, that maps 4 MB of them for nothing else.
func Reserve() { frame(false) }

// frame takes its room without writing to it.
//
//go:noinline
func frame(use bool) {
	if use {
		var room [24 << 10]byte
		keep(room[:])
	}
}

//go:noinline
func keep([]byte) {}
