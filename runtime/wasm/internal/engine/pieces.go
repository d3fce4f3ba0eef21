package engine

import (
	"context"
	"unsafe"

	"github.com/tetratelabs/wazero"
)

// loadFunction adds one of the functions that were left out of an interpreted module.
func (s *Sandbox) loadFunction(ctx context.Context, function uint32) error {
	if s.loaded.Bit(int(function)) == 1 {
		return nil
	}
	piece, err := s.pieces.Module(function, s.guest().Name())
	if err != nil {
		return err
	}
	// An extism.CompiledPlugin begins with its runtime, and has no way to get at it.
	runtime := (*struct{ wazero.Runtime })(unsafe.Pointer(s.compiled)).Runtime
	_, err = runtime.InstantiateWithConfig(ctx, piece, s.devices().WithName("").WithStartFunctions())
	if err == nil {
		s.loaded.SetBit(&s.loaded, int(function), 1)
	}
	return err
}

// Loaded returns the set of the functions that have been added.
func (s *Sandbox) Loaded() []byte { return s.loaded.Bytes() }
