package sdk

import (
	"runtime"
	"runtime/metrics"
	"sync"

	"github.com/dsh-go/dsh/runtime/abi"
)

// Exports cannot be closures, so the module's one plugin is package state.
var (
	plugin   servable
	instance *guest
	spare    chan func() // to the goroutine that waits for the next call, if one does
	runnable = []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
)

// servable is a [Plugin] with any type of config.
type servable interface {
	setUp(r *Registry, config []byte) error
	describe(config []byte) (*Registry, abi.Manifest)
}

// outbox holds what the plugin has sent since the last dispatch.
var outbox struct {
	sync.Mutex
	batch []byte
}

func post(frame abi.Frame) {
	outbox.Lock()
	defer outbox.Unlock()
	outbox.batch = frame.Append(outbox.batch)
}

func takeOutbox() (batch []byte) {
	outbox.Lock()
	defer outbox.Unlock()
	batch, outbox.batch = outbox.batch, nil
	return batch
}

// Serve makes p the plugin that this module exports. Call it from init.
func Serve[C any](p Plugin[C]) { plugin = p }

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
		for {
			work()
			if spare != nil {
				return // one is enough
			}
			spare, work = next, nil // lets go of the call's data
			work = <-next
		}
	}()
}

//go:wasmexport dsh_describe
func describe() int32 {
	if plugin == nil {
		panic("call sdk.Serve from init: main never runs in a plugin")
	}
	registry, manifest := plugin.describe(readInput())
	instance = newGuest(registry, post)
	writeOutput(JSON(manifest))
	return 0
}

//go:wasmexport dsh_setup
func setUp() int32 {
	instance = newGuest(new(Registry), post)
	if err := plugin.setUp(instance.registry, readInput()); err != nil {
		panic(err) // It took this config when it described itself.
	}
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
	writeOutput(takeOutbox())
	return 0
}

//go:wasmimport extism:host/env input_length
func inputLength() uint64

// Extism's own imports would move eight bytes a call.

//go:wasmimport dsh:host input_copy
func inputCopy(to *byte)

//go:wasmimport dsh:host output_at
func outputAt(start *byte, length uint32)

func readInput() []byte {
	input := make([]byte, inputLength())
	if len(input) > 0 {
		inputCopy(&input[0])
	}
	return input
}

// writeOutput must be the last thing that an export does: the host reads it afterwards.
func writeOutput(output []byte) {
	if len(output) > 0 {
		outputAt(&output[0], uint32(len(output)))
	}
}
