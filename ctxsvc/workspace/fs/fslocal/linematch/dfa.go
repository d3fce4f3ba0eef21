package linematch

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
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
	maxWords  = 1 << 20
)

type state struct {
	threads  []uint32 // instructions that are waiting for the next character
	previous rune     // stands for the kind of the last one: see kindOf
	wide     []uint32 // its moves on characters other than ASCII, by class
}

type dfa struct {
	ctx     context.Context
	program *syntax.Prog
	classes *classes
	table   []uint32 // the moves on ASCII
	states  []state
	known   map[string]uint32
	words   int // in the threads and wide moves of all the states
}

func (d *dfa) reset() {
	d.table = append(d.table[:0], make([]uint32, row)...)
	d.states, d.known, d.words = make([]state, 1), map[string]uint32{}, 0
	d.intern(state{previous: -1})
}

// find returns a place in the first line that matches, or len(text).
func (d *dfa) find(text []byte) int {
	at, now := 0, uint32(lineStart)
	for {
		at, now = run(d.table, text, at, now)
		at, now = d.runWide(text, at, now)
		// Learning a move is slow, and some patterns need a new one for each character.
		if at == len(text) || d.ctx.Err() != nil {
			return len(text)
		}
		r, size := utf8.DecodeRune(text[at:])
		if r == '\r' && text[at+1] == '\n' {
			r, size = '\n', 2
		}
		now = d.move(now, r)
		if now == matched {
			return at
		}
		at += size
	}
}

// run follows known moves on ASCII for as long as it can.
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

// runWide is run for the other characters.
func (d *dfa) runWide(text []byte, at int, now uint32) (int, uint32) {
	for at < len(text) && text[at] >= utf8.RuneSelf {
		r, size := utf8.DecodeRune(text[at:])
		class, moves := d.classes.known(r), d.states[now/row].wide
		if int(class) >= len(moves) || moves[class] < row {
			break
		}
		at, now = at+size, moves[class]
	}
	return at, now
}

// move returns the state after a character, which it learns if it has to.
func (d *dfa) move(from uint32, r rune) uint32 {
	if to := *d.slot(from, r); to != unknown {
		return to
	}
	now := d.states[from/row]
	if len(d.states) >= maxStates || d.words >= maxWords {
		d.reset()
		from = d.intern(state{threads: now.threads, previous: now.previous})
	}
	to := d.advance(now, r)
	*d.slot(from, r) = to
	return to
}

// slot is where a move is kept, until the next state is added.
func (d *dfa) slot(from uint32, r rune) *uint32 {
	if r < utf8.RuneSelf && r != '\r' { // find must see each CR, to tell whether it ends a line
		return &d.table[from+uint32(r)]
	}
	s, class := &d.states[from/row], int(d.classes.of(r))
	if missing := class + 1 - len(s.wide); missing > 0 {
		s.wide = append(s.wide, make([]uint32, missing)...)
		d.words += missing
	}
	return &s.wide[class]
}

// advance runs the threads of a state, and a new one, over a character.
func (d *dfa) advance(now state, r rune) uint32 {
	next := state{previous: kindOf(r)}
	holds := syntax.EmptyOpContext(now.previous, next.previous)
	seen := make([]bool, len(d.program.Inst))
	for pending := append(slices.Clone(now.threads), uint32(d.program.Start)); len(pending) > 0; {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[pc] {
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

func (d *dfa) intern(s state) uint32 {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, ok := d.known[string(key)]
	if !ok {
		id = uint32(len(d.table))
		d.known[string(key)] = id
		d.words += len(s.threads)
		d.states = append(d.states, s)
		d.table = append(d.table, make([]uint32, row)...)
	}
	return id
}
