//go:build race

package script

// mappedPerByte leaves room for the race detector's shadow of the heap.
const mappedPerByte = 4
