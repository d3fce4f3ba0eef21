package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero/api"
)

const maxVarBytes = 1 << 20

// exchange is the state of the call that a sandbox is running. Blocks lie in
// Extism's memory, which is apart from the guest's own.
type exchange struct {
	deadline  time.Time
	input     []byte
	blocks    []block // those that the guest has allocated, in order
	inputCopy uint64  // its block, once the guest has asked for one
	output    block
	outputIn  api.Memory // nil if there is no output
	reported  string     // by error_set
}

type block struct{ start, end uint64 }

func (s *Sandbox) findBlock(start uint64) (int, bool) {
	byStart := func(b block, start uint64) int { return cmp.Compare(b.start, start) }
	return slices.BinarySearchFunc(s.blocks, start, byStart)
}

func (s *Sandbox) alloc(p *extism.CurrentPlugin, size uint64) (start uint64) {
	if size >= min(s.memories.limit, 1<<31) {
		s.memories.exhausted = true
	} else if start = must(p.Alloc(size)); start != 0 {
		at, _ := s.findBlock(start)
		s.blocks = slices.Insert(s.blocks, at, block{start, start + size})
	}
	return start
}

func (s *Sandbox) free(p *extism.CurrentPlugin, start uint64) {
	if at, found := s.findBlock(start); found {
		s.blocks = slices.Delete(s.blocks, at, at+1)
		must(0, p.Free(start))
	}
}

// put hands the guest a block.
func (s *Sandbox) put(p *extism.CurrentPlugin, content string) (start uint64) {
	if start = s.alloc(p, uint64(len(content))); start != 0 {
		p.Memory().WriteString(uint32(start), content)
	}
	return start
}

// take reads a block that the guest hands over.
func (s *Sandbox) take(p *extism.CurrentPlugin, start uint64) string {
	defer s.free(p, start)
	return must(p.ReadString(start))
}

func (s *Sandbox) setOutput(memory api.Memory, start, size uint64) {
	s.outputIn, s.output = memory, block{start, start + size}
}

func (s *Sandbox) takeOutput() []byte {
	if s.outputIn == nil {
		return nil
	}
	output, _ := s.outputIn.Read(uint32(s.output.start), uint32(s.output.end-s.output.start))
	return slices.Clone(output)
}

func (s *Sandbox) writable(start, size uint64) uint32 {
	if at, _ := s.findBlock(start + 1); at == 0 || start+size > s.blocks[at-1].end || start+size < start {
		panic(errors.New("it wrote outside the blocks that it had allocated"))
	}
	return uint32(start)
}

func (s *Sandbox) setVar(name, value string) {
	if old, found := s.vars[name]; found {
		s.varBytes -= len(name) + len(old)
		delete(s.vars, name)
	}
	if value == "" {
		return
	}
	if s.varBytes += len(name) + len(value); s.varBytes > maxVarBytes {
		panic(fmt.Errorf("its variables hold over %d MiB", maxVarBytes>>20))
	}
	s.vars[name] = value
}
