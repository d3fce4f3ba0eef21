package meter

import (
	"bytes"
	"maps"
	"slices"
)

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
		r.fillTable(0, 0, uint32(len(r.functions))+r.ownImports())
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
		r.pieces.globals = slices.Concat(types, bytes.Repeat([]byte{i32, 1}, ownGlobals))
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
