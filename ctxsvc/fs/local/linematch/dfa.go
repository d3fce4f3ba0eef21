package linematch

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A state is named by where its row starts in the table. The first row is unused,
// which leaves its numbers free for other meanings.
const (
	unknown   = 0
	matched   = 1
	row       = 256
	lineStart = row

	// Past these the DFA forgets what it has learnt, which bounds its memory.
	maxStates = 2048
	maxWide   = 1 << 16
)

type state struct {
	threads  []uint32 // instructions that are waiting for the next character
	previous rune     // stands for the kind of the last one: see kindOf
}

type dfa struct {
	program *syntax.Prog
	table   []uint32            // moves on ASCII
	wide    map[[2]int32]uint32 // moves on other characters
	states  []state
	known   map[string]uint32
}

func (d *dfa) reset() {
	d.table, d.states = append(d.table[:0], make([]uint32, row)...), make([]state, 1)
	d.wide, d.known = map[[2]int32]uint32{}, map[string]uint32{}
	d.intern(state{previous: -1})
}

// find returns a place in the first line that matches, or len(text).
func (d *dfa) find(text []byte) int {
	at, now := 0, uint32(lineStart)
	for {
		if at, now = run(d.table, text, at, now); at == len(text) {
			return at
		}
		r, size := utf8.DecodeRune(text[at:])
		if r == '\r' && text[at+1] == '\n' {
			r, size = '\n', 2
		}
		if now = d.move(now, r); now == matched {
			return at
		}
		at += size
	}
}

// run follows known moves for as long as it can.
//
//go:noinline
func run(table []uint32, text []byte, at int, now uint32) (int, uint32) {
	for ; at < len(text); at++ {
		next := table[now+uint32(text[at])]
		if next < row {
			break
		}
		now = next
	}
	return at, now
}

func (d *dfa) move(from uint32, r rune) (to uint32) {
	narrow := r < utf8.RuneSelf && r != '\r' // find must see each CR, to tell whether it ends a line
	if narrow {
		to = d.table[from+uint32(r)]
	} else {
		to = d.wide[[2]int32{int32(from), r}]
	}
	if to != unknown {
		return to
	}
	now := d.states[from/row]
	if len(d.states) >= maxStates || len(d.wide) >= maxWide {
		d.reset()
		from = d.intern(now)
	}
	if to = d.advance(now, r); narrow {
		d.table[from+uint32(r)] = to
	} else {
		d.wide[[2]int32{int32(from), r}] = to
	}
	return to
}

// advance runs the threads of a state, and a new one, over a character.
func (d *dfa) advance(now state, r rune) uint32 {
	next := state{previous: kindOf(r)}
	holds := syntax.EmptyOpContext(now.previous, next.previous)
	seen := make([]bool, len(d.program.Inst))
	for pending := append(slices.Clone(now.threads), uint32(d.program.Start)); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if r != '\n' && inst.MatchRune(r) {
				next.threads = append(next.threads, inst.Out)
			}
		}
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return d.intern(next)
}

// kindOf maps a character to one that [syntax.EmptyOpContext] takes for the edge
// of the text, a letter or neither.
func kindOf(r rune) rune {
	switch {
	case r == '\n':
		return -1
	case unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Pc):
		return 'a'
	}
	return ' '
}

func (d *dfa) intern(s state) uint32 {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, ok := d.known[string(key)]
	if !ok {
		id = uint32(len(d.table))
		d.known[string(key)], d.states, d.table = id, append(d.states, s), append(d.table, make([]uint32, row)...)
	}
	return id
}
