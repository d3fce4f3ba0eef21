package linematch

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// needle is a literal, which is found by scanning for its rarest byte.
type needle struct {
	text   []byte
	fold   bool // ASCII letters match in either case
	rare   byte
	offset int // of rare in text
}

// find returns where the needle's rare byte is in its next occurrence, or len(text).
func (n *needle) find(text []byte, from int) int {
	last := len(n.text) - 1
	for at := from + n.offset; at < len(text); at++ {
		skip := bytes.IndexByte(text[at:], n.rare)
		at += skip
		start := at - n.offset
		if skip < 0 || start+last >= len(text) {
			break
		}
		// One branch, which is rarely taken, turns down nearly every false start.
		if (text[start]^n.text[0]|(text[start+last]^n.text[last]))&^0x20 != 0 {
			continue
		}
		if found := text[start : start+last+1]; bytes.Equal(found, n.text) || n.fold && bytes.EqualFold(found, n.text) {
			return at
		}
	}
	return len(text)
}

// dfaCost is what running the DFA over a thousand bytes costs, in stops of a needle's scan.
const dfaCost = 130

// cost estimates the work of a set of needles on a thousand bytes.
func cost(needles []needle) (total float64) {
	if needles == nil {
		return dfaCost
	}
	for _, n := range needles {
		const scan, lineCheck = 1.5, 10
		found := frequency(n.rare)
		for i, b := range n.text {
			if i != n.offset {
				found *= min(1, frequency(b)/200) // neighbouring bytes are far from independent
			}
		}
		total += scan + frequency(n.rare) + lineCheck*found
	}
	return total
}

// frequency guesses how many of a thousand bytes of source code are b.
func frequency(b byte) float64 {
	const commonestFirst = " et\tr0nai,so.c)(lu1dfpx/m2g=\"A_:b3SvT4h6}{ER8IC5yMOP-DVN7L9kwF"
	if rank := strings.IndexByte(commonestFirst, b); rank >= 0 {
		return 200 / float64(rank+2)
	}
	return 2
}

// needlesFor returns the cheapest set of needles of which every match holds one,
// or nil if none is cheaper than the DFA.
func needlesFor(tree *syntax.Regexp) (best []needle) {
	consider := func(needles []needle) {
		if cost(needles) < cost(best) {
			best = needles
		}
	}
	switch tree.Op {
	case syntax.OpLiteral:
		fold := tree.Flags&syntax.FoldCase != 0
		for part := range strings.FieldsFuncSeq(string(tree.Rune), func(r rune) bool { return !bytewise(r, fold) }) {
			for offset := range min(len(part), 64) {
				consider(needlesAt([]byte(part), offset, fold))
			}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range tree.Sub {
			consider(needlesFor(sub))
		}
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range tree.Sub {
			needles := needlesFor(sub)
			if needles == nil {
				return nil
			}
			all = append(all, needles...)
		}
		consider(all)
	}
	return best
}

// bytewise reports whether what r matches differs from it at most in ASCII case.
// That rules out k and s, which also fold to the Kelvin sign and the long s.
func bytewise(r rune, fold bool) bool {
	other := unicode.SimpleFold(r)
	return r != utf8.RuneError && (!fold || other == r || max(r, other) < utf8.RuneSelf && unicode.SimpleFold(other) == r)
}

func needlesAt(text []byte, offset int, fold bool) []needle {
	rare := []byte{text[offset]}
	if !fold {
		return []needle{{text, false, rare[0], offset}}
	}
	if rare[0] < utf8.RuneSelf {
		rare = slices.Compact(append(bytes.ToLower(rare), bytes.ToUpper(rare)...))
	}
	var needles []needle
	for _, b := range rare {
		needles = append(needles, needle{bytes.ToLower(text), true, b, offset})
	}
	return needles
}
