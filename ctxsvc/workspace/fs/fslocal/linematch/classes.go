package linematch

import (
	"regexp/syntax"
	"slices"
	"unicode"
)

const pageSize = 256

// classes numbers characters, from 1, so that those which a program cannot tell apart
// get one number. The DFA then learns a move for a whole script at once.
type classes struct {
	tests    []*syntax.Inst // the program's distinct tests of a character
	byResult map[string]uint32
	pages    [unicode.MaxRune/pageSize + 1]*[pageSize]uint32 // the characters seen so far
}

func newClasses(program *syntax.Prog) *classes {
	c := &classes{byResult: map[string]uint32{}}
	for i := range program.Inst {
		if inst := &program.Inst[i]; len(inst.Rune) > 0 {
			c.tests = append(c.tests, inst)
		}
	}
	c.tests = slices.CompactFunc(c.tests, func(a, b *syntax.Inst) bool {
		return a.Arg == b.Arg && slices.Equal(a.Rune, b.Rune)
	})
	return c
}

// known returns 0 for a character that has not been seen.
func (c *classes) known(r rune) uint32 {
	if page := c.pages[uint32(r)/pageSize]; page != nil {
		return page[uint32(r)%pageSize]
	}
	return 0
}

func (c *classes) of(r rune) uint32 {
	if class := c.known(r); class != 0 {
		return class
	}
	result := make([]byte, 1+len(c.tests))
	result[0] = byte(kindOf(r))
	for i, test := range c.tests {
		if test.MatchRune(r) {
			result[1+i] = 1
		}
	}
	class, ok := c.byResult[string(result)]
	if !ok {
		class = uint32(len(c.byResult)) + 1
		c.byResult[string(result)] = class
	}
	if c.pages[r/pageSize] == nil {
		c.pages[r/pageSize] = new([pageSize]uint32)
	}
	c.pages[r/pageSize][r%pageSize] = class
	return class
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
