package meter

const (
	i32 = 0x7f

	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opCall         = 0x10
	opCallIndirect = 0x11
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opConst        = 0x41
	opLess         = 0x48
	opSubtract     = 0x6b
	opShiftRight   = 0x76
	noResult       = 0x40
)

const (
	bytesPerUnit = 256       // of code that runs, or that a constant-length copy moves
	importCost   = Tank / 64 // a host function may be slow
)

// body charges for the whole function on entry and on each turn of a loop, since
// no more than that can run in between.
func (r *rewriter) body() {
	size, locals := uint32(len(r.in)-r.at), uint64(0)
	r.each(func() {
		locals += uint64(r.number())
		r.valueType()
	})
	if r.locals += locals; locals > maxLocals || r.locals > maxModuleLocals {
		refuse("it has over %d locals in one function, or %d in all", maxLocals, maxModuleLocals)
	}
	r.stepCost = 1 + (size+uint32(locals))/bytesPerUnit
	r.charge(r.stepCost)
	for r.at < len(r.in) {
		r.instruction()
	}
}

func (r *rewriter) expression() {
	for op := byte(0); op != opEnd; {
		op = r.instruction()
	}
}

// instruction must agree with wazero on where each instruction ends, so it
// refuses every encoding that is open to two readings.
func (r *rewriter) instruction() (op byte) {
	start, shortLength := r.at, r.shortLength
	op, r.shortLength = r.byte(), false
	switch op {
	case 0x00, 0x01, 0x05, opEnd, 0x0f, 0x1a, 0x1b, 0xd1: // unreachable, nop, else, return, drop, select, ref.is_null
	case 0x02, opIf: // block
		r.blockType()
	case opLoop:
		r.blockType()
		r.charge(r.stepCost)
	case 0x0c, 0x0d, 0x20, 0x21, 0x22, 0x25, 0x26, 0x3f, 0x40: // br, br_if, local.*, table.get and set, memory.size and grow
		r.number()
	case 0x0e: // br_table
		for range r.count() + 1 {
			r.number()
		}
	case opCall:
		if callee := r.number(); callee < r.imports {
			r.before(start, func() { r.charge(importCost) })
		}
		r.at = start + 1
		r.function()
	case opCallIndirect:
		if r.importsEscape {
			r.before(start, func() { r.charge(importCost) })
		}
		r.number()
		r.number()
	case 0x1c: // select with a type
		r.expect(1)
		r.valueType()
	case opGlobalGet, opGlobalSet:
		r.global()
	case opConst, 0x42: // i64.const
		n := r.signed()
		r.shortLength = n >= 0 && n <= bytesPerUnit
	case 0x43: // f32.const
		r.take(4)
	case 0x44: // f64.const
		r.take(8)
	case 0xd0: // ref.null
		r.valueType()
	case 0xd2: // ref.func
		r.reference()
	case 0xfc:
		if r.bulk() && !shortLength {
			r.before(start, r.chargeLength)
		}
	case 0xfd:
		r.vector()
	default:
		if op >= 0x28 && op <= 0x3e { // loads and stores
			r.address()
		} else if op < 0x45 || op > 0xc4 { // not arithmetic either
			refuse("it uses the instruction %#x, which is not in WebAssembly 2.0", op)
		}
	}
	return op
}

// bulk reports whether the instruction's work depends on a length on the stack.
func (r *rewriter) bulk() bool {
	switch op := r.byte(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 9, 13, 15, 16: // data.drop, elem.drop, table.grow and size
		r.number()
	case 8, 10, 12, 14: // memory.init and copy, table.init and copy
		r.number()
		fallthrough
	case 11, 17: // memory.fill, table.fill
		r.number()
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
	case op <= 13: // const, shuffle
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

func isValueType(t byte) bool { return t >= 0x7b && t <= i32 || t == 0x70 || t == 0x6f }

func (r *rewriter) blockType() {
	start := r.at
	if r.signed() < 0 && r.in[start] != noResult && !isValueType(r.in[start]) {
		refuse("it has a block whose type is not in WebAssembly 2.0")
	}
}

// global refuses an index that only the rewriting would make valid.
func (r *rewriter) global() {
	if index := r.number(); index >= r.globals {
		refuse("it uses global %d, which it does not have", index)
	}
}

// function renumbers a function, to make room for the new import.
func (r *rewriter) function() (imported bool) {
	r.flush()
	index := r.number()
	if index < r.imports {
		return true
	}
	r.drop()
	r.emitNumber(max(index, index+1))
	return false
}

func (r *rewriter) reference() { r.importsEscape = r.function() || r.importsEscape }

// before has insert emit its code ahead of the instruction at start.
func (r *rewriter) before(start int, insert func()) {
	at := r.at
	r.at = start
	insert()
	r.at = at
}

func (r *rewriter) emitConst(n uint32) {
	for r.emit(opConst); n >= 0x40; n >>= 7 {
		r.emit(byte(n) | 0x80)
	}
	r.emit(byte(n))
}

func (r *rewriter) charge(cost uint32) {
	r.emitNumber(opGlobalGet, r.globals)
	r.emitConst(cost)
	r.pay()
}

// chargeLength charges for the length on top of the stack, and leaves it there.
func (r *rewriter) chargeLength() {
	fuel, length := r.globals, r.globals+1
	r.emitNumber(opGlobalSet, length, opGlobalGet, fuel, opGlobalGet, length, opConst, 5, opShiftRight)
	r.pay()
	r.emitNumber(opGlobalGet, length)
}

// pay takes the fuel and a cost off the stack, and refuels if nothing is left.
func (r *rewriter) pay() {
	fuel, refuel := r.globals, r.imports
	r.emitNumber(opSubtract, opGlobalSet, fuel, opGlobalGet, fuel, opConst, 0, opLess,
		opIf, noResult, opCall, refuel, opGlobalSet, fuel, opEnd)
}
