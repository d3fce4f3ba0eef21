package meter

// wazero allocates for all of these outside the module's memory.
const (
	maxCodeBytes    = 64 << 20 // once metered; a Go guest with goja, net/http and go/types has 19 MiB before
	maxEntries      = 500_000  // functions, types, globals, exports, segments and the like
	maxTables       = 4
	maxTableEntries = 1 << 17
	maxParams       = 1000
	maxResults      = 64
	maxModuleLocals = 4 << 20

	// In one function:
	maxFrame   = 50_000     // locals and operands
	maxNesting = 100_000    // Go opens a block for each call
	maxMerges  = 50_000_000 // branches times locals, each of which the compiler may have to track
)

// Weight is what the interpreter would need memory and time for.
type Weight struct {
	Steps int // to check and translate the code: about one for each instruction
	Frame int // the most locals and operands that one call can hold
}

type signature struct{ params, results int }

// frame follows a function's body, to bound the size of its frame. It may
// overestimate, and need not be right about a body that is not valid.
type frame struct {
	locals, operands       int
	largest                int
	instructions, branches int
	widest                 int // the most values that a call or a branch passes
	blocks                 []openBlock
}

type openBlock struct{ operands, results int }

// push takes the net number of operands that an instruction leaves.
func (f *frame) push(operands int) {
	f.operands = max(0, f.operands+operands)
	if f.largest = max(f.largest, f.locals+f.operands); f.largest > maxFrame {
		refuse("it has a function with over %d locals and operands", maxFrame)
	}
}

func (f *frame) steps() int { return f.locals + (f.instructions+f.branches)*(1+f.widest/8) }

func (f *frame) pass(values signature) { f.widest = max(f.widest, values.params+values.results) }

func (f *frame) call(callee signature) {
	f.pass(callee)
	f.push(callee.results - callee.params)
}

func (f *frame) branch(targets int) {
	if f.branches += targets; f.branches*f.locals > maxMerges {
		refuse("it has a function with too many branches for its %d locals", f.locals)
	}
}

func (f *frame) open(block signature) {
	f.pass(block)
	if f.blocks = append(f.blocks, openBlock{f.operands, block.results}); len(f.blocks) > maxNesting {
		refuse("it has blocks that are nested over %d deep", maxNesting)
	}
	f.branch(1)
}

// otherwise starts the second arm of an if.
func (f *frame) otherwise() {
	if len(f.blocks) > 0 {
		f.operands = f.blocks[len(f.blocks)-1].operands
	}
}

func (f *frame) end() {
	if last := len(f.blocks) - 1; last >= 0 {
		block := f.blocks[last]
		f.blocks, f.operands = f.blocks[:last], block.operands
		f.push(block.results)
	}
}

// isBinary reports whether an arithmetic instruction takes two operands, not one.
func isBinary(op byte) bool {
	switch {
	case op >= 0x46 && op <= 0x66: // comparisons
		return op != 0x50 // i64.eqz
	case op >= 0x6a && op <= 0x78, op >= 0x7c && op <= 0x8a: // i32 and i64
		return true
	}
	return op >= 0x92 && op <= 0x98 || op >= 0xa0 && op <= 0xa6 // f32 and f64
}
