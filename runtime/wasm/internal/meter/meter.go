// Package meter rewrites a WebAssembly module so that it cannot compute for long
// without calling the host. The module burns fuel from a global that its own
// code cannot name, and calls an import for more.
//
// Compiled WebAssembly cannot be preempted, so without this a loop or a deep
// recursion would stall Go's garbage collector, and with it the whole process.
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

// wazero allocates these outside the memory limit.
const (
	maxTables       = 4
	maxTableEntries = 1 << 20
	maxLocals       = 50_000  // in one function
	maxModuleLocals = 4 << 20 // in all of them
	maxParams       = 1000
	maxResults      = 64
)

const header = "\x00asm\x01\x00\x00\x00"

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

	types, imports, globals uint32 // how many the original has
	locals                  uint64 // in the functions so far
	importsEscape           bool   // an indirect call could reach an import
	stepCost                uint32 // of one pass through the current function
	shortLength             bool   // the last instruction pushed a small constant
}

// Rewrite returns the metered module, without its debugging sections. The imports
// that redirect picks move to [Namespace]. Anything beyond WebAssembly 2.0 is
// refused, since it could not be metered.
func Rewrite(module []byte, redirect func(module, name string) bool) (_ []byte, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case refusal:
			err = failure
		default:
			panic(failure)
		}
	}()
	if !bytes.HasPrefix(module, []byte(header)) {
		return nil, refusal("it is not a core WebAssembly module")
	}
	r := &rewriter{redirect: redirect}
	r.out = append(make([]byte, 0, len(module)+len(module)/3), header...)
	sections := split(module[len(header):])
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
		}
	}
	return r.out, nil
}

// Outline returns a module from [Rewrite] with a trap for each function's body.
func Outline(metered []byte) []byte {
	s := stream{in: metered, at: len(header)}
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

func (r *rewriter) section(id byte, segmentsAreNamed bool) {
	switch id {
	case typeSection:
		r.types = r.extend(1)
		for range r.types {
			r.expect(0x60)
			r.valueTypes(maxParams)
			r.valueTypes(maxResults)
		}
		r.emit(0x60, 0, 1, i32)
	case importSection:
		r.imports = r.extend(1)
		for range r.imports {
			r.importEntry()
		}
		r.emitName(Namespace)
		r.emitName(Refuel)
		r.emitNumber(0, r.types)
	case functionSection:
		r.each(func() { r.number() })
	case tableSection:
		tables := 0
		r.each(func() { tables++; r.table(tables) })
	case globalSection:
		r.globals = r.extend(2)
		for range r.globals {
			r.valueType()
			r.byte()
			r.expression()
		}
		r.emit(bytes.Repeat([]byte{i32, 1, opConst, 0, opEnd}, 2)...) // the fuel, and room for a length
	case exportSection:
		r.each(r.export)
	case startSection:
		r.function()
	case elementSection:
		r.each(r.element)
	case codeSection:
		r.each(func() { r.resized(r.body) })
	case dataSection:
		if segmentsAreNamed || !r.mergeData() {
			r.each(r.data)
		}
	case customSection:
		r.functionNames()
	default:
		r.at = len(r.in)
	}
}

func (r *rewriter) valueTypes(limit uint32) {
	count := r.count()
	if count > limit {
		refuse("a function may have at most %d parameters and %d results", maxParams, maxResults)
	}
	for range count {
		r.valueType()
	}
}

func (r *rewriter) importEntry() {
	r.flush()
	module := string(r.bytes())
	r.drop()
	name := string(r.bytes())
	r.drop()
	if r.redirect(module, name) {
		module = Namespace
	}
	r.emitName(module)
	r.emitName(name)
	if r.byte() != 0 {
		refuse("it imports %.80q from %.80q, which is not a function", name, module)
	}
	r.number()
}

func (r *rewriter) table(ordinal int) {
	r.valueType()
	r.flush()
	bounded, least, most := r.byte(), r.number(), uint32(maxTableEntries)
	if bounded == 1 {
		most = min(most, r.number())
	}
	if bounded > 1 || least > maxTableEntries || ordinal > maxTables {
		refuse("it may have at most %d tables of %d entries", maxTables, maxTableEntries)
	}
	r.drop()
	r.emitNumber(1, least, most)
}

func (r *rewriter) export() {
	r.bytes()
	switch r.byte() {
	case 0:
		r.reference()
	case 3:
		r.global()
	default:
		r.number()
	}
}

func (r *rewriter) element() {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.number()
	if flags&passive == 0 {
		if flags&explicit != 0 {
			r.number()
		}
		r.expression()
	}
	if flags&(passive|explicit) != 0 {
		r.byte()
	}
	if flags&expressions != 0 {
		r.each(r.expression)
	} else {
		r.each(r.reference)
	}
}

// functionNames keeps the names that stack traces show.
func (r *rewriter) functionNames() {
	r.bytes()
	for r.at < len(r.in) {
		if r.flush(); r.byte() != 1 {
			r.bytes()
			r.drop()
			continue
		}
		r.resized(func() { r.each(func() { r.function(); r.bytes() }) })
	}
}

type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }
