package meter

const (
	i32     = 0x7f
	funcref = 0x70

	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opCall         = 0x10
	opCallIndirect = 0x11
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opConst        = 0x41
	opLess         = 0x48
	opSubtract     = 0x6b
	opShiftRight   = 0x76
	opRefFunc      = 0xd2
	noResult       = 0x40
)

// body charges for the whole function on entry and on each turn of a loop, since
// no more than that can run in between.
func (r *rewriter) body(function signature) {
	size := len(r.in) - r.at
	r.frame = frame{locals: function.params, blocks: r.frame.blocks[:0]}
	r.frame.pass(function)
	for range r.count() {
		r.frame.locals += int(r.number())
		r.frame.push(0)
		r.valueType()
	}
	if r.locals += r.frame.locals; r.locals > maxModuleLocals {
		refuse("it has over %d locals", maxModuleLocals)
	}
	r.stepCost = uint32(1 + (size+r.frame.locals)/bytesPerUnit)
	if r.pieces == nil { // A sound module does not recurse for long without a loop.
		r.charge(r.stepCost)
	}
	for r.at < len(r.in) {
		if r.pieces != nil && r.shorten() {
			continue
		}
		r.instruction()
		if r.frame.instructions++; r.size()-r.codeStart > maxCodeBytes {
			refuse("it has over %d MiB of code", maxCodeBytes>>20)
		}
	}
	r.weight.Steps += r.frame.steps()
	r.weight.Frame = max(r.weight.Frame, r.frame.largest)
}

// constant reads an initial value or an offset.
func (r *rewriter) constant() {
	if r.peek() == opRefFunc {
		r.byte()
		r.reference()
	} else {
		r.instruction()
	}
	r.expect(opEnd)
	r.frame = frame{}
}

// instruction must agree with wazero on where each instruction ends, so it
// refuses every encoding that is open to two readings.
func (r *rewriter) instruction() {
	start, shortLength := r.at, r.shortLength
	r.shortLength = false
	switch op := r.byte(); op {
	case 0x00, 0x01, 0x0f, 0xd1: // unreachable, nop, return, ref.is_null
	case opBlock:
		r.frame.open(r.blockType())
	case opLoop:
		r.frame.open(r.blockType())
		r.charge(r.stepCost)
	case opIf:
		r.frame.push(-1)
		r.frame.open(r.blockType())
	case opElse:
		r.frame.otherwise()
	case opEnd:
		r.frame.end()
	case 0x0c, 0x22, 0x25, 0x40: // br, local.tee, table.get, memory.grow
		r.number()
	case 0x0d: // br_if
		r.number()
		r.frame.push(-1)
		r.frame.branch(1)
	case 0x0e: // br_table
		targets := int(r.count()) + 1
		for range targets {
			r.number()
		}
		r.frame.branch(targets)
	case opCall:
		callee := r.number()
		r.frame.call(element(r.functions, callee))
		if r.at = start; callee < r.imports {
			r.charge(importCost)
		}
		if p := r.pieces; p != nil && (r.inPiece || p.bodies[callee] != nil) {
			r.flush()
			r.byte()
			r.number()
			r.drop()
			r.callThroughTable(r.renumbered(callee), p.typeOf[callee])
		} else {
			r.byte()
			r.function()
		}
	case opCallIndirect:
		if r.importsEscape {
			r.before(start, func() { r.charge(importCost) })
		}
		r.frame.push(-1)
		r.frame.call(element(r.types, r.number()))
		r.number()
	case 0x1a: // drop
		r.frame.push(-1)
	case 0x1b: // select
		r.frame.push(-2)
	case 0x1c: // select with a type
		r.expect(1)
		r.valueType()
		r.frame.push(-2)
	case 0x20, 0x3f: // local.get, memory.size
		r.number()
		r.frame.push(1)
	case 0x21, 0x26: // local.set, table.set
		r.number()
		r.frame.push(-1)
	case opGlobalGet:
		r.global()
		r.frame.push(1)
	case opGlobalSet:
		r.global()
		r.frame.push(-1)
	case opConst, 0x42: // i64.const
		n := r.signed()
		r.shortLength = n >= 0 && n <= bytesPerUnit
		r.frame.push(1)
	case 0x43: // f32.const
		r.take(4)
		r.frame.push(1)
	case 0x44: // f64.const
		r.take(8)
		r.frame.push(1)
	case 0xd0: // ref.null
		r.valueType()
		r.frame.push(1)
	case opRefFunc:
		r.before(start, r.flush)
		r.readHeldReference(r.number())
		r.frame.push(1)
	case 0xfc:
		if r.bulk() && !shortLength {
			r.before(start, r.chargeLength)
		}
	case 0xfd:
		r.vector()
	default:
		r.plain(op)
	}
}

// plain reads a load, a store or arithmetic.
func (r *rewriter) plain(op byte) {
	switch {
	case op >= 0x28 && op <= 0x35: // loads
		r.address()
	case op >= 0x36 && op <= 0x3e: // stores
		r.address()
		r.frame.push(-2)
	case op < 0x45 || op > 0xc4:
		refuse("it uses the instruction %#x, which is not in WebAssembly 2.0", op)
	case isBinary(op):
		r.frame.push(-1)
	}
}

// readHeldReference replaces the ref.func that has just been read with a global
// that holds its result. Compiled, each ref.func allocates memory for good.
func (r *rewriter) readHeldReference(function uint32) {
	if r.pieces != nil {
		const opTableGet = 0x25
		r.drop()
		r.emitConst(r.renumbered(function))
		r.emitNumber(opTableGet, r.pieces.table())
		return
	}
	global, held := r.held[function]
	if !held {
		r.addEntries(1)
		global = r.globals + ownGlobals + uint32(len(r.held))
		r.held[function] = global
	}
	r.drop()
	r.emitNumber(opGlobalGet, global)
}

// bulk reports whether the instruction's work depends on a length on the stack.
func (r *rewriter) bulk() bool {
	switch op := r.byte(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 9, 13, 15: // data.drop, elem.drop, table.grow
		r.number()
	case 16: // table.size
		r.number()
		r.frame.push(1)
	case 8, 10, 12, 14: // memory.init and copy, table.init and copy
		r.number()
		fallthrough
	case 11, 17: // memory.fill, table.fill
		r.number()
		r.frame.push(-3)
		return true
	default:
		refuse("it uses the instruction 0xfc %#x, which is not in WebAssembly 2.0", op)
	}
	return false
}

func (r *rewriter) vector() {
	switch op := r.byte(); {
	case op >= 0x80:
		r.expect(1)
	case op <= 11 || op == 92 || op == 93: // loads and stores
		r.address()
	case op == 12: // const
		r.take(16)
		r.frame.push(1)
	case op == 13: // shuffle
		r.take(16)
	case op >= 21 && op <= 34: // a lane
		r.byte()
	case op >= 84 && op <= 91: // load or store a lane
		r.address()
		r.byte()
	}
}

func (r *rewriter) address() {
	if alignment := r.number(); alignment > 4 {
		refuse("it has a memory access that is not in WebAssembly 2.0")
	}
	r.number()
}

func (r *rewriter) valueType() {
	if t := r.byte(); !isValueType(t) {
		refuse("it uses the type %#x, which is not in WebAssembly 2.0", t)
	}
}

func isValueType(t byte) bool { return t >= 0x7b && t <= i32 || t == funcref || t == 0x6f }

func (r *rewriter) blockType() signature {
	first := r.peek()
	switch index := r.signed(); {
	case index >= 0:
		return element(r.types, uint32(index))
	case first == noResult:
		return signature{}
	case !isValueType(first):
		refuse("it has a block whose type is not in WebAssembly 2.0")
	}
	return signature{results: 1}
}

// global refuses an index that only the rewriting would make valid.
func (r *rewriter) global() {
	if index := r.number(); index >= r.globals {
		refuse("it uses global %d, which it does not have", index)
	}
}

// element refuses an index that only the rewriting would make valid.
func element(signatures []signature, index uint32) signature {
	if int(index) >= len(signatures) {
		refuse("it uses type or function %d, which it does not have", index)
	}
	return signatures[index]
}

// function reads a function's index and renumbers it.
func (r *rewriter) function() (index uint32) {
	r.flush()
	index = r.number()
	r.drop()
	r.emitNumber(r.renumbered(index))
	return index
}

// renumbered makes room for the imports that are added.
func (r *rewriter) renumbered(function uint32) uint32 {
	if function < r.imports {
		return function
	}
	return max(function, function+r.ownImports()) // without wrapping round
}

// reference is function for one that can then be called indirectly.
func (r *rewriter) reference() {
	if r.function() < r.imports {
		r.importsEscape = true
	}
}
