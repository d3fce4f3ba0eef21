// Package wasmtest assembles guests of a few hundred bytes, for tests that need
// many modules or ones that no compiler would make.
package wasmtest

import (
	"encoding/binary"
	"slices"
)

// Instructions for a guest to run.
const (
	Loop = "\x03\x40\x0c\x00\x0b"
	Trap = "\x00"
	// EatMemory grows the memory until that is refused, then traps.
	EatMemory = "\x03\x40\x41\x10\x40\x00\x41\x7f\x47\x0d\x00\x0b\x00"
	// Recurse makes 2^60 calls, with no loop and never more than 60 deep.
	Recurse = "\x41\x3c\x10\x07"
	// FillMemory grows the memory to 32 MB and fills it for ever.
	FillMemory = "\x41\x80\x04\x40\x00\x1a\x03\x40\x41\x00\x41\x01\x41\x80\x80\x80\x10\xfc\x0b\x00\x0c\x00\x0b"
	// Overflow recurses without end.
	Overflow = "\x41\x7f\x10\x07"
	// Scribble writes just below a block that it has allocated.
	Scribble = "\x42\x08\x10\x02\x42\x04\x7d\x41\x7f\x10\x03"
)

// Guest is a module that gives every call the same reply.
type Guest struct {
	Manifest string
	Reply    string // JSON
	Raw      string // if set, what each dispatch returns instead
	Start    string // instructions that run when it is instantiated
	Dispatch string // and that run before each dispatch
	Locals   int    // that the function which Recurse and Overflow call has besides its parameter
	Import   string // the name of its one import from WASI, of type () -> i32
	Data     string // a segment that it never reads
}

// Bytes assembles the module.
func (g Guest) Bytes() []byte {
	const (
		env                     = "\x0fextism:host/env"
		inputLength, inputByte  = "\x10\x00", "\x20\x00\x10\x01" // the byte at local 0
		advance                 = "\x20\x00\x42\x01\x7c\x21\x00"
		put, finish             = "\x10\x06", "\x23\x00\x23\x01\x23\x00\x7d\x10\x04\x41\x00"
		noLocals, cursor, space = "\x00", "\x01\x01\x7e", "\x41\x20"
	)
	write := func(text string) string {
		var code []byte
		for _, b := range []byte(text) {
			code = append(append(code, 0x41, b|0x80, b>>7), put...)
		}
		return string(code)
	}
	begin := func(room int) string { // allocates room for each byte of input, and once more
		return inputLength + "\x42\x01\x7c\x42" + number(room) + "\x7e\x10\x02\x24\x00\x23\x00\x24\x01"
	}
	dispatch := begin(len(g.Raw)) + write(g.Raw)
	if g.Raw == "" {
		dispatch = begin(len(g.Reply)+2) + "\x02\x40\x03\x40" +
			"\x20\x00" + inputLength + "\x5a\x0d\x01" + // for each line
			advance + advance + inputByte + "\x41\xec\x00\x46\x04\x40" + // if it is a call
			advance + advance + write("ok") +
			"\x03\x40" + inputByte + put + advance + inputByte + space + "\x47\x0d\x00\x0b" + // copy its id
			write(" 0 - "+g.Reply+"\n") + "\x0b" +
			"\x03\x40" + inputByte + advance + "\x41\x0a\x47\x0d\x00\x0b" + // skip the rest
			"\x0c\x00\x0b\x0b"
	}
	if g.Import == "" {
		g.Import = "sched_yield"
	}
	var data string
	if g.Data != "" {
		data = section(11, "\x01"+sized(g.Data))
	}
	return []byte("\x00asm\x01\x00\x00\x00" +
		section(1, "\x60\x00\x01\x7e", "\x60\x01\x7e\x01\x7f", "\x60\x01\x7e\x01\x7e",
			"\x60\x02\x7e\x7f\x00", "\x60\x02\x7e\x7e\x00",
			"\x60\x00\x01\x7f", "\x60\x01\x7f\x00", "\x60\x00\x00") +
		section(2, env+sized("input_length")+"\x00\x00", env+sized("input_load_u8")+"\x00\x01",
			env+sized("alloc")+"\x00\x02",
			env+sized("store_u8")+"\x00\x03", env+sized("output_set")+"\x00\x04",
			sized("wasi_snapshot_preview1")+sized(g.Import)+"\x00\x05") +
		section(3, "\x06", "\x06", "\x05", "\x05", "\x07") +
		section(5, "\x00\x01") +
		section(6, slices.Repeat([]string{"\x7e\x01\x42\x00\x0b"}, 2)...) + // where the output starts and ends
		section(7, sized("dsh_describe")+"\x00\x08", sized("dsh_dispatch")+"\x00\x09") +
		"\x08\x01\x0a" +
		section(10,
			sized(noLocals+"\x23\x01\x20\x00\x10\x03\x23\x01\x42\x01\x7c\x24\x01\x0b"), // put
			sized("\x01"+number(g.Locals)+"\x7b"+
				"\x20\x00\x04\x40\x20\x00\x41\x01\x6b\x22\x00\x10\x07\x20\x00\x10\x07\x0b\x0b"), // recurse
			sized(noLocals+begin(len(g.Manifest))+write(g.Manifest)+finish+"\x0b"),
			sized(cursor+g.Dispatch+dispatch+finish+"\x0b"),
			sized(noLocals+g.Start+"\x0b")) +
		data)
}

// number encodes n so that it reads the same signed or unsigned.
func number(n int) string {
	encoded := binary.AppendUvarint(nil, uint64(n))
	if last := len(encoded) - 1; encoded[last]&0x40 != 0 {
		encoded = append(encoded[:last], encoded[last]|0x80, 0)
	}
	return string(encoded)
}

func sized(content string) string { return number(len(content)) + content }

func section(id byte, items ...string) string {
	content := []byte(number(len(items)))
	for _, item := range items {
		content = append(content, item...)
	}
	return string([]byte{id}) + sized(string(content))
}
