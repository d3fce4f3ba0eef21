package linematch

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Past these, spelling out an expression costs more than it saves.
const (
	maxSpeltSize    = 4096 // instructions
	maxLiterals     = 256
	maxLiteralBytes = 64
	maxClassSize    = 4
)

// literals are strings of which every match of an expression holds one. Nil means that
// none are known. Where the expression ignores case, ASCII letters stand for both.
type literals struct {
	texts []string
	whole bool // they are the matches themselves
}

// literalsOf returns the literals of an expression that cost least to look for.
func literalsOf(tree *syntax.Regexp, fold bool) literals {
	var parts []literals
	switch tree.Op {
	case syntax.OpEmptyMatch:
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			parts = append(parts, characters(spellings(r, tree.Flags&syntax.FoldCase != 0)))
		}
	case syntax.OpCharClass:
		var members []rune
		for span := range slices.Chunk(tree.Rune, 2) {
			for r := span[0]; r <= span[1] && len(members) <= maxClassSize; r++ {
				members = append(members, r)
			}
		}
		return characters(members)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range tree.Sub {
			parts = append(parts, literalsOf(sub, fold))
		}
	case syntax.OpPlus:
		return literals{texts: literalsOf(tree.Sub[0], fold).texts}
	case syntax.OpAlternate:
		all := literals{whole: true}
		for _, sub := range tree.Sub {
			some := literalsOf(sub, fold)
			if some.texts == nil || len(all.texts)+len(some.texts) > maxLiterals {
				return literals{}
			}
			all = literals{append(all.texts, some.texts...), all.whole && some.whole}
		}
		return all
	default:
		return literals{}
	}
	return sequence(parts, fold)
}

// spellings returns the characters that r matches, with one for both cases of an ASCII
// letter. Even k and s have another: the Kelvin sign and the long s.
func spellings(r rune, fold bool) []rune {
	all := []rune{r}
	for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
		if max(r, other) >= utf8.RuneSelf {
			all = append(all, other)
		}
	}
	return all
}

func characters(members []rune) literals {
	// These match other things than their bytes, or depend on where the line ends.
	special := func(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) || r == '\r' || r == '\n' }
	if len(members) == 0 || len(members) > maxClassSize || slices.ContainsFunc(members, special) {
		return literals{}
	}
	var texts []string
	for _, r := range members {
		texts = append(texts, string(r))
	}
	return literals{texts, true}
}

// sequence joins each run of parts that can be spelt out, and returns the cheapest.
func sequence(parts []literals, fold bool) literals {
	var runs [][]string
	run := []string{""}
	for _, part := range parts {
		switch {
		case !part.whole:
			runs, run = append(runs, run, part.texts), []string{""}
		case len(run)*len(part.texts) > maxLiterals || len(run[0]) >= maxLiteralBytes:
			runs, run = append(runs, run), part.texts
		default:
			var joined []string
			for _, head := range run {
				for _, tail := range part.texts {
					joined = append(joined, head+tail)
				}
			}
			run = joined
		}
	}
	best := literals{run, runs == nil}
	least, _ := estimate(run, fold)
	for _, other := range runs {
		if work, _ := estimate(other, fold); work < least {
			best.texts, least = other, work
		}
	}
	return best
}
