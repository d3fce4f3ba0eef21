package meter

const (
	bytesPerUnit = 256       // of code that runs, or that a constant-length copy moves
	importCost   = Tank / 64 // a host function may be slow
	ownGlobals   = 2         // the fuel, and room for a length
)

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
	r.emitNumber(opSubtract, opGlobalSet, fuel, opGlobalGet, fuel, opConst, 0, opLess, opIf, noResult)
	if r.inPiece {
		r.callThroughTable(refuel, uint32(len(r.types)))
	} else {
		r.emitNumber(opCall, refuel)
	}
	r.emitNumber(opGlobalSet, fuel, opEnd)
}
