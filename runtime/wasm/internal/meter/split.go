package meter

import (
	"fmt"
	"slices"
)

// Load is the import of a split module, of type (i32) -> (), that asks for a function. The host
// must instantiate a [Pieces.Module] with that function beside it, unless it has already.
const Load = "load"

// smallBody is the size up to which a module of its own would cost more than the function.
const smallBody = 160

// Pieces are the functions that have been left out of a module. A Go guest runs less than half
// of its code, and the interpreter spends time and 56 bytes on each instruction that it loads.
//
// All calls to and from them go through a table of every function. That holds a stub for each,
// until the function's own module takes its slot.
type Pieces struct {
	r           *rewriter
	typeSection []byte
	typeOf      []uint32 // by function, numbered as in the original
	bodies      [][]byte // likewise; nil for one that has not been left out
	tables      []byte   // the type of each of the original's
	globals     []byte   // the type and mutability of each
}

// Split is [Rewrite] for a module that is known to be sound, since the rest is checked only
// when it is needed. The pieces are nil if the module's functions cannot do without its segments.
func Split(module []byte, redirect func(module, name string) bool) (_ []byte, _ *Pieces, err error) {
	defer catchRefusal(&err)
	sections := split(module[len(Header):])
	has := func(id byte) bool { return sections[id] != nil }
	if has(dataCountSection) || has(startSection) || !has(tableSection) || !has(memorySection) ||
		!has(elementSection) || !has(exportSection) {
		metered, _, err := Rewrite(module, redirect)
		return metered, nil, err
	}
	p := new(Pieces)
	p.r = &rewriter{redirect: redirect, pieces: p}
	p.r.module(module)
	return p.r.out, p, nil
}

// Module returns the module that holds these functions, and imports all else from the split module.
// Several goroutines may call it at once.
func (p *Pieces) Module(functions []uint32) (_ []byte, err error) {
	defer catchRefusal(&err)
	r := *p.r
	r.stream = stream{out: slices.Concat([]byte(Header), p.typeSection)}
	r.codeStart, r.frame, r.inPiece = 0, frame{}, true
	section := func(id byte, write func()) {
		r.emit(id)
		r.measured(write)
	}
	section(importSection, func() {
		r.emitNumber(p.sharedCount())
		p.eachShared(func(name string, kind byte, _ uint32, description ...byte) {
			r.emitName("base")
			r.emitName(name)
			r.emit(append([]byte{kind}, description...)...)
		})
	})
	forEach := func(id byte, write func(i, function uint32)) {
		section(id, func() {
			r.emitNumber(uint32(len(functions)))
			for i, function := range functions {
				write(uint32(i), function)
			}
		})
	}
	forEach(functionSection, func(_, function uint32) { r.emitNumber(p.typeOf[function]) })
	forEach(elementSection, func(i, function uint32) { r.fillTable(r.renumbered(function), i, 1) })
	forEach(codeSection, func(_, function uint32) {
		r.in, r.at, r.copied = p.bodies[function], 0, 0
		r.measured(func() { r.body(r.functions[function]) })
	})
	return r.out, nil
}

// table is the index of the one that holds every function.
func (p *Pieces) table() uint32 { return uint32(len(p.tables)) }

// eachShared visits the tables, the memory and the globals in order.
func (p *Pieces) eachShared(visit func(name string, kind byte, index uint32, description ...byte)) {
	const table, memory, global = 1, 2, 3
	for i, holds := range append(slices.Clip(p.tables), funcref) {
		visit(fmt.Sprint("dsh:table", i), table, uint32(i), holds, 0, 0)
	}
	visit("dsh:memory", memory, 0, 0, 0)
	for i := range uint32(len(p.globals) / 2) {
		visit(fmt.Sprint("dsh:global", i), global, i, p.globals[2*i:2*i+2]...)
	}
}

func (p *Pieces) sharedCount() uint32 { return uint32(len(p.tables) + 2 + len(p.globals)/2) }

// fillTable writes a segment that puts a run of the module's functions in the table, from a slot on.
func (r *rewriter) fillTable(slot, first, count uint32) {
	const explicitTable = 2
	r.emitNumber(explicitTable, r.pieces.table())
	r.emitConst(slot)
	r.emitNumber(opEnd, 0, count)
	for i := range count {
		r.emitNumber(first + i)
	}
}

// findBodies is given the code section before any of it is rewritten, since a call may come before its callee.
func (p *Pieces) findBodies(code []byte) {
	s := stream{in: code}
	p.bodies = make([][]byte, p.r.imports)
	for range s.count() {
		if body := s.bytes(); len(body) > smallBody {
			p.bodies = append(p.bodies, body)
		} else {
			p.bodies = append(p.bodies, nil)
		}
	}
}

// stub stands in for a body, which it skips.
func (p *Pieces) stub(function uint32) {
	const opLocalGet = 0x20
	r := p.r
	r.flush()
	r.at = len(r.in)
	r.drop()
	r.emit(0) // It has no locals.
	r.emitConst(function)
	r.emitNumber(opCall, r.imports+1)
	for param := range uint32(r.functions[function].params) {
		r.emitNumber(opLocalGet, param)
	}
	r.callThroughTable(r.renumbered(function), p.typeOf[function])
	r.emit(opEnd)
}

func (r *rewriter) callThroughTable(slot, typeIndex uint32) {
	r.emitConst(slot)
	r.emitNumber(opCallIndirect, typeIndex, r.pieces.table())
}
