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
	"maps"
	"slices"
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

func (r *rewriter) section(id byte, segmentsAreNamed bool) {
	switch id {
	case typeSection:
		for range r.addEntries(r.extend(r.ownImports())) {
			r.expect(0x60)
			r.types = append(r.types, signature{r.valueTypes(maxParams), r.valueTypes(maxResults)})
		}
		if r.emit(0x60, 0, 1, i32); r.pieces != nil {
			r.emit(0x60, 1, i32, 0)
		}
	case importSection:
		r.imports = r.addEntries(r.extend(r.ownImports()))
		for range r.imports {
			r.importEntry()
		}
		for i, name := range []string{Refuel, Load}[:r.ownImports()] {
			r.emitName(Namespace)
			r.emitName(name)
			r.emitNumber(0, uint32(len(r.types)+i))
		}
	case functionSection:
		r.each(r.declare)
	case tableSection:
		r.tableEntries()
	case globalSection:
		r.globalEntries()
	case exportSection:
		r.exportEntries()
	case startSection:
		r.function()
	case elementSection:
		r.elementEntries()
	case codeSection:
		r.bodies()
	case dataSection:
		if segmentsAreNamed || !r.mergeData() {
			r.each(r.data)
		}
	case customSection:
		r.functionNames()
	case memorySection:
		if r.count() > 1 {
			refuse("it has more than one memory, which WebAssembly 2.0 does not allow")
		}
		r.at = len(r.in)
	case dataCountSection:
		r.number()
	}
}

// each reads a vector, whose items count towards the module's limit.
func (r *rewriter) each(item func()) {
	for range r.addEntries(r.count()) {
		item()
	}
}

func (r *rewriter) addEntries(n uint32) uint32 {
	if r.entries += int(n); r.entries > maxEntries {
		refuse("it has over %d functions, types, globals, elements and other entries", maxEntries)
	}
	return n
}

func (r *rewriter) valueTypes(limit int) (count int) {
	r.each(func() {
		if count++; count > limit {
			refuse("a function may have at most %d parameters and %d results", maxParams, maxResults)
		}
		r.valueType()
	})
	return count
}

// declare reads the type of the next function.
func (r *rewriter) declare() {
	index := r.number()
	if r.functions = append(r.functions, element(r.types, index)); r.pieces != nil {
		r.pieces.typeOf = append(r.pieces.typeOf, index)
	}
}

// ownImports counts [Refuel] and [Load].
func (r *rewriter) ownImports() uint32 {
	if r.pieces != nil {
		return 2
	}
	return 1
}

func (r *rewriter) bodies() {
	p := r.pieces
	if r.codeStart = r.size(); p != nil {
		p.findBodies(r.in)
	}
	for i := range r.count() {
		if function := r.imports + i; p != nil && p.bodies[function] != nil {
			r.resized(func() { p.stub(function) })
		} else {
			r.resized(func() { r.body(element(r.functions, function)) })
		}
	}
}

func (r *rewriter) tableEntries() {
	for i := range r.addEntries(r.extend(r.ownImports() - 1)) {
		if r.pieces != nil {
			r.pieces.tables = append(r.pieces.tables, r.peek())
		}
		r.table(int(i) + 1)
	}
	if r.pieces != nil {
		r.emitNumber(funcref, 0, uint32(len(r.functions))+r.ownImports())
	}
}

func (r *rewriter) elementEntries() {
	for range r.addEntries(r.extend(r.ownImports() - 1)) {
		r.elements()
	}
	if r.pieces != nil {
		r.pieces.fillTable(0, uint32(len(r.functions))+r.ownImports())
	}
}

func (r *rewriter) exportEntries() {
	if r.pieces == nil {
		r.each(r.export)
		return
	}
	for range r.extend(r.pieces.sharedCount()) {
		r.export()
	}
	r.pieces.eachShared(func(name string, kind byte, index uint32, _ ...byte) {
		r.emitName(name)
		r.emitNumber(uint32(kind), index)
	})
}

func (r *rewriter) globalEntries() {
	r.globals = r.addEntries(r.extend(ownGlobals + uint32(len(r.held))))
	var types []byte
	for range r.globals {
		r.valueType()
		r.byte()
		types = append(types, r.in[r.at-2:r.at]...)
		r.constant()
	}
	if r.pieces != nil {
		r.pieces.globals = append(types, bytes.Repeat([]byte{i32, 1}, ownGlobals)...)
	}
	r.emit(bytes.Repeat([]byte{i32, 1, opConst, 0, opEnd}, ownGlobals)...)
	byGlobal := func(a, b uint32) int { return int(r.held[a]) - int(r.held[b]) }
	for _, function := range slices.SortedFunc(maps.Keys(r.held), byGlobal) {
		r.importsEscape = r.importsEscape || function < r.imports
		r.emit(funcref, 0, opRefFunc)
		r.emitNumber(r.renumbered(function), opEnd)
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
	r.declare()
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

func (r *rewriter) elements() {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.number()
	if flags&passive == 0 {
		if flags&explicit != 0 {
			r.number()
		}
		r.constant()
	}
	if flags&(passive|explicit) != 0 {
		r.byte()
	}
	if flags&expressions != 0 {
		r.each(r.constant)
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
