// Package meter rewrites a WebAssembly module so that it cannot compute for long
// without calling the host. The module burns fuel from a global that its own
// code cannot name, and calls an import for more.
//
// Compiled WebAssembly cannot be preempted, so without this a loop or a deep
// recursion would stall Go's garbage collector, and with it the whole process.
// It also refuses a module that would cost the host too much memory to load.
package meter

import (
	"bytes"
	"fmt"
)

// A rewritten module imports Refuel, of type () -> i32, from Namespace. It should
// return Tank, or panic to stop the module.
const (
	Namespace = "dsh:host"
	Refuel    = "refuel"
	Tank      = 100_000 // under a millisecond of compiled code
)

// Header begins every module, and is a whole one.
const Header = "\x00asm\x01\x00\x00\x00"

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
	sectionKinds
)

type rewriter struct {
	stream
	redirect func(module, name string) bool
	held     map[uint32]uint32 // for each function that a body refers to, the global that holds the reference
	pieces   *Pieces           // It is nil unless the module is being split.
	inPiece  bool

	// Of the original:
	types, functions []signature
	imports, globals uint32
	entries, locals  int // so far
	weight           Weight
	importsEscape    bool // an indirect call could reach an import

	codeStart   int // in the output
	frame       frame
	stepCost    uint32 // of one pass through the current function
	shortLength bool   // the last instruction pushed a small constant
}

// Rewrite returns the metered module, without its debugging sections. The imports
// that redirect picks move to [Namespace]. Anything beyond WebAssembly 2.0 is
// refused, since it could not be metered.
func Rewrite(module []byte, redirect func(module, name string) bool) (_ []byte, _ Weight, err error) {
	defer catchRefusal(&err)
	if !bytes.HasPrefix(module, []byte(Header)) {
		refuse("it is not a core WebAssembly module")
	}
	r := &rewriter{redirect: redirect, held: map[uint32]uint32{}}
	if r.module(module); len(r.held) > 0 { // the globals come before the code that shows which are needed
		r = &rewriter{redirect: redirect, held: r.held}
		r.module(module)
	}
	return r.out, r.weight, nil
}

func (r *rewriter) module(module []byte) {
	sections := split(module[len(Header):])
	size := len(module) + len(module)/3
	if r.pieces != nil {
		size = len(module) - len(sections[codeSection])/2
	}
	r.out = append(make([]byte, 0, size), Header...)
	for _, id := range []byte{typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
		exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection, customSection} {
		content := sections[id]
		if content == nil && (id == typeSection || id == importSection || id == globalSection) {
			content = []byte{0}
		}
		if content != nil {
			r.in, r.at, r.copied = content, 0, 0
			r.emit(id)
			r.measured(func() { r.section(id, sections[dataCountSection] != nil) })
			if id == typeSection && r.pieces != nil {
				r.pieces.typeSection = r.out[len(Header):]
			}
		}
	}
}

// Outline returns a module from [Rewrite] with a trap for each function's body.
func Outline(metered []byte) []byte {
	s := stream{in: metered, at: len(Header)}
	for s.at < len(s.in) {
		if s.byte() != codeSection {
			s.bytes()
			continue
		}
		s.resized(func() {
			functions := s.extend(0)
			s.at = len(s.in)
			s.drop()
			s.emit(bytes.Repeat([]byte{3, 0, 0, opEnd}, int(functions))...)
		})
	}
	s.flush()
	return s.out
}

// split returns the sections by id. The only custom one that it keeps is the names.
func split(module []byte) (sections [sectionKinds][]byte) {
	for s := (stream{in: module}); s.at < len(s.in); {
		switch id, content := s.byte(), s.bytes(); {
		case id == customSection:
			if bytes.HasPrefix(content, []byte("\x04name")) {
				sections[id] = content
			}
		case id >= sectionKinds || sections[id] != nil:
			refuse("section %d is unknown or repeated", id)
		default:
			sections[id] = content
		}
	}
	return sections
}

type refusal string

func (r refusal) Error() string { return string(r) }

func catchRefusal(err *error) {
	switch failure := recover().(type) {
	case nil:
	case refusal:
		*err = failure
	default:
		panic(failure)
	}
}

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }
