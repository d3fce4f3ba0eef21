package linematch

import (
	"bytes"
	"math"
	"slices"
	"strings"
)

// finder returns a place in the next occurrence of what it looks for, or len(text).
type finder func(text []byte, from int) int

// The work on a thousand bytes, counted in stops of a needle's scan.
const (
	dfaCost   = 130
	sieveCost = 60 // if it looks at every place
	passCost  = 1.5
)

// findersFor returns the cheapest way to look for literals, or nil if that is the DFA.
func findersFor(texts []string, fold bool) (finders []finder) {
	work, sift := estimate(texts, fold)
	switch {
	case work >= dfaCost:
		return nil
	case sift:
		return []finder{newSieve(texts, fold).find}
	}
	for _, text := range texts {
		finders = append(finders, needle{[]byte(text), rarest(text)}.find)
	}
	return finders
}

// estimate returns the work of looking for literals, and whether a sieve does it best.
func estimate(texts []string, fold bool) (work float64, sift bool) {
	if texts == nil || slices.Contains(texts, "") {
		return math.Inf(1), false
	}
	var scanning, checking float64
	for _, text := range texts {
		scanning += passCost + frequency(text[rarest(text)])
		lines := 2000.0 // to check one costs about ten stops
		for _, b := range []byte(text) {
			lines *= frequency(b) / 200 // neighbouring bytes are far from independent
		}
		checking += lines
	}
	_, stride := sampling(texts)
	if sifting := passCost + sieveCost/float64(stride); fold || sifting < scanning {
		return sifting + checking, true
	}
	return scanning + checking, false
}

// frequency guesses how many of a thousand bytes of source code are b.
func frequency(b byte) float64 {
	const commonestFirst = " et\tr0nai,so.c)(lu1dfpx/m2g=\"A_:b3SvT4h6}{ER8IC5yMOP-DVN7L9kwF"
	if rank := strings.IndexByte(commonestFirst, b); rank >= 0 {
		return 200 / float64(rank+2)
	}
	return 2
}

func rarest(text string) (offset int) {
	for i := range len(text) {
		if frequency(text[i]) < frequency(text[offset]) {
			offset = i
		}
	}
	return offset
}

// needle is a literal, and the place in it by which it is found.
type needle struct {
	text   []byte
	offset int
}

// find scans for the byte at the needle's offset.
func (n needle) find(text []byte, from int) int {
	last := len(n.text) - 1
	for at := from + n.offset; at < len(text); at++ {
		skip := bytes.IndexByte(text[at:], n.text[n.offset])
		at += skip
		start := at - n.offset
		if skip < 0 || start+last >= len(text) {
			break
		}
		// One branch, which is rarely taken, turns down nearly every false start.
		if text[start]^n.text[0]|(text[start+last]^n.text[last]) == 0 && bytes.HasPrefix(text[start:], n.text) {
			return at
		}
	}
	return len(text)
}
