package sdk

import (
	"encoding/binary"
	"runtime"
	"runtime/metrics"

	"github.com/dsh-go/dsh/runtime/abi"
)

// Exports cannot be closures, so the module's one plugin is package state.
var (
	describePlugin func(config []byte) (*Registry, abi.Manifest)
	instance       *guest
	spare          chan func() // to the goroutine that waits for the next call, if one does
	runnable       = []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
)

// Serve makes p the plugin that this module exports. Call it from init.
func Serve[C any](p Plugin[C]) { describePlugin = p.describe }

// spawn runs work in a goroutine. It reuses one, because growing a new one's
// stack takes longer than serving a small call.
func spawn(work func()) {
	if spare != nil {
		spare <- work
		spare = nil
		return
	}
	go func() {
		next := make(chan func(), 1)
		for work(); spare == nil; work() {
			spare, work = next, nil
			work = <-next
		}
	}()
}

//go:wasmexport dsh_describe
func describe() int32 {
	if describePlugin == nil {
		panic("call sdk.Serve from init: main never runs in a plugin")
	}
	registry, manifest := describePlugin(readInput())
	instance = newGuest(registry)
	writeOutput(JSON(manifest))
	return 0
}

//go:wasmexport dsh_dispatch
func dispatch() int32 {
	frames, err := abi.Parse(readInput())
	if err != nil {
		panic(err)
	}
	for _, frame := range frames {
		instance.receive(frame)
	}
	// Nothing runs once this returns, so let every handler go as far as it can.
	for more := true; more; more = runnable[0].Value.Uint64() > 0 {
		runtime.Gosched()
		metrics.Read(runnable)
	}
	writeOutput(instance.flush())
	return 0
}

//go:wasmimport extism:host/env input_length
func inputLength() uint64

//go:wasmimport extism:host/env input_load_u8
func inputLoadU8(offset uint64) uint32

//go:wasmimport extism:host/env input_load_u64
func inputLoadU64(offset uint64) uint64

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env store_u64
func storeU64(offset, value uint64)

//go:wasmimport extism:host/env output_set
func outputSet(offset, length uint64)

// readInput and writeOutput move whole words, which Extism does far faster than bytes.
func readInput() []byte {
	n := inputLength()
	input := make([]byte, n)
	for at := uint64(0); n >= 8 && at < n; at += 8 {
		at = min(at, n-8) // the last word overlaps the one before
		binary.LittleEndian.PutUint64(input[at:], inputLoadU64(at))
	}
	for at := uint64(0); n < 8 && at < n; at++ {
		input[at] = byte(inputLoadU8(at))
	}
	return input
}

func writeOutput(output []byte) {
	n := uint64(len(output))
	if n == 0 {
		return
	}
	output = append(output, make([]byte, 7)...)
	offset := alloc(n + 7)
	if offset == 0 {
		panic("out of memory for the plugin's output")
	}
	for at := uint64(0); at < n; at += 8 {
		storeU64(offset+at, binary.LittleEndian.Uint64(output[at:]))
	}
	outputSet(offset, n)
}
