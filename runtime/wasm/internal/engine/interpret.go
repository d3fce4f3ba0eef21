package engine

import (
	"context"
	"runtime"

	"github.com/tetratelabs/wazero"

	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

const (
	// The interpreter keeps some 60 bytes for each. A Go guest has about a million.
	maxInterpretedSteps = 3_000_000
	// It allows 2,000 frames, and a value takes up to 16 bytes of a stack that is copied as it grows.
	stackPerValue = 2000 * 16 * 2

	largeModule = 1 << 20
	heapPerByte = 20 // of a Go guest that is loaded lazily, with the garbage
)

// Interpret puts a module in the sandbox without the wait for a compiler. It
// leaves the sandbox empty if the interpreter might need too much memory.
func (s *Sandbox) Interpret(ctx context.Context, read func() ([]byte, error)) error {
	module, err := read()
	if err != nil {
		return unloadable(err)
	}
	makeRoom(module) // The last reload left some 100 MB behind, and the collector would let several pile up.
	metered, weight, err := meter.Rewrite(module, redirected)
	if err == nil && weight.Steps <= maxInterpretedSteps && uint64(weight.Frame)*stackPerValue <= s.memories.limit {
		makeRoom(metered) // The interpreter can reuse what rewriting took.
		err = s.prepare(ctx, metered, wazero.NewRuntimeConfigInterpreter(), nil)
		s.interpreted = err == nil
	}
	if err != nil {
		return unloadable(err)
	}
	return nil
}

// InterpretLazily is [Sandbox.Interpret] for a module that is known to be sound. It loads
// each function when that is first called. The expected ones are those that an earlier run
// found [Sandbox.Unexpected].
func (s *Sandbox) InterpretLazily(ctx context.Context, read func() ([]byte, error), expected []uint32) error {
	module, err := read()
	if err != nil {
		return unloadable(err)
	}
	if len(module) >= largeModule {
		preferHugePages(heapPerByte * len(module))
		runtime.GC()
	}
	module, pieces, err := meter.Split(module, redirected)
	if err != nil {
		return unloadable(err)
	}
	if pieces != nil {
		s.lazy = &lazyCode{pieces: pieces}
	}
	if err := s.prepare(ctx, module, wazero.NewRuntimeConfigInterpreter(), nil); err != nil {
		return unloadable(err)
	}
	if pieces != nil {
		s.prepareAhead(expected)
	}
	s.interpreted = true
	return nil
}

func makeRoom(module []byte) {
	if len(module) >= largeModule {
		runtime.GC()
	}
}

// Interpreted reports whether [Sandbox.Interpret] took the module.
func (s *Sandbox) Interpreted() bool { return s.interpreted }
