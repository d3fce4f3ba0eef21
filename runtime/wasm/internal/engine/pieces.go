package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm/internal/meter"
)

// functionsPerPiece is for those that are prepared ahead. Fewer would spend more time on
// modules, and more would keep the guest waiting longer for its first.
const functionsPerPiece = 32

// lazyCode holds the functions that were left out of an interpreted module.
type lazyCode struct {
	pieces  *meter.Pieces
	runtime wazero.Runtime
	pieceOf map[uint32]*piece // by function
	called  []uint32          // those that were not expected, in order
	workers sync.WaitGroup
}

// piece is some functions that are loaded together.
type piece struct {
	prepare func() (wazero.CompiledModule, error)
	into    api.Module // the instance that has it
}

func (l *lazyCode) newPiece(ctx context.Context, functions []uint32) *piece {
	p := &piece{prepare: sync.OnceValues(func() (_ wazero.CompiledModule, err error) {
		defer cordis.Recover(&err)
		module, err := l.pieces.Module(functions)
		if err != nil {
			return nil, err
		}
		return l.runtime.CompileModule(ctx, module)
	})}
	for _, function := range functions {
		l.pieceOf[function] = p
	}
	return p
}

// prepareAhead has other processors work through the expected functions, in order, while the guest runs.
func (s *Sandbox) prepareAhead(expected []uint32) {
	l := s.lazy
	// An extism.CompiledPlugin begins with its runtime, and has no way to get at it.
	l.runtime = (*struct{ wazero.Runtime })(unsafe.Pointer(s.compiled)).Runtime
	l.pieceOf = map[uint32]*piece{}
	var ahead []*piece
	for functions := range slices.Chunk(expected, functionsPerPiece) {
		ahead = append(ahead, l.newPiece(s.ctx, functions))
	}
	var taken atomic.Int64
	for range workers() {
		l.workers.Go(func() {
			for i := taken.Add(1); i <= int64(len(ahead)); i = taken.Add(1) {
				_, _ = ahead[i-1].prepare() // The call that needs the piece gets the error.
			}
		})
	}
}

// loadFunction adds one of the functions that were left out.
func (s *Sandbox) loadFunction(ctx context.Context, function uint32) error {
	l, guest := s.lazy, s.guest()
	p := l.pieceOf[function]
	if p == nil {
		p, l.called = l.newPiece(ctx, []uint32{function}), append(l.called, function)
	}
	if p.into == guest {
		return nil
	}
	module, err := p.prepare()
	if err != nil {
		return err
	}
	ctx = experimental.WithImportResolver(ctx, func(string) api.Module { return guest })
	if _, err := l.runtime.InstantiateModule(ctx, module, s.devices().WithName("").WithStartFunctions()); err != nil {
		return err
	}
	p.into = guest
	return nil
}

// Unexpected lists the functions that a lazily interpreted module has had to wait for, in order.
func (s *Sandbox) Unexpected() []uint32 {
	if s.lazy == nil {
		return nil
	}
	return s.lazy.called
}
