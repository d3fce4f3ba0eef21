// Package linematch finds the lines of a text that match a regular expression in
// ripgrep's syntax. Package regexp is some twenty times too slow for searching a
// source tree, so this one skips ahead to literals that every match contains and
// checks only those lines, with a DFA that it builds as it goes.
package linematch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp/syntax"
	"slices"
)

const maxExpressionBytes = 64 << 10

// Pattern is a compiled expression. It is safe to share.
type Pattern struct {
	program *syntax.Prog
	finders []finder // of literals that every match holds; nil if looking for them would not pay
	recheck bool     // a line in which they find one need not match
}

// Compile parses an expression. Its \w, \d, \s and \b cover all of Unicode.
func Compile(expression string) (*Pattern, error) {
	if len(expression) > maxExpressionBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d KiB", maxExpressionBytes>>10)
	}
	translated, err := translate(expression)
	if err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(translated, syntax.Perl)
	if err != nil {
		if _, asWritten := syntax.Parse(expression, syntax.Perl); asWritten != nil {
			err = asWritten // it quotes what the caller wrote
		}
		return nil, err
	}
	if namesLineFeed(tree) {
		return nil, errors.New("a match cannot span lines, so the pattern cannot contain a line feed")
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	if err != nil {
		return nil, err
	}
	p := &Pattern{program: program}
	if len(program.Inst) <= maxSpeltSize {
		fold := ignoresCase(tree)
		required := literalsOf(tree, fold)
		p.finders = findersFor(required.texts, fold)
		p.recheck = p.finders != nil && (fold || !required.whole)
	}
	return p, nil
}

// ignoresCase reports whether any literal does.
func ignoresCase(tree *syntax.Regexp) bool {
	return tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(tree.Sub, ignoresCase)
}

func namesLineFeed(tree *syntax.Regexp) bool {
	isLineFeed := tree.Op == syntax.OpLiteral && slices.Contains(tree.Rune, '\n')
	return isLineFeed || slices.ContainsFunc(tree.Sub, namesLineFeed)
}

// Matcher runs a pattern. It learns as it works, and serves one goroutine.
type Matcher struct {
	dfa
	pattern *Pattern
	next    []int // what each finder next finds in the present text
}

// Matcher returns a new matcher for p. Once ctx has ended, it may miss lines.
func (p *Pattern) Matcher(ctx context.Context) *Matcher {
	m := &Matcher{
		dfa:     dfa{ctx: ctx, program: p.program, classes: newClasses(p.program)},
		pattern: p,
		next:    make([]int, len(p.finders)),
	}
	m.reset()
	return m
}

// Lines yields the offset and content of each matching line, without its LF or
// CRLF. The text must end with a line feed.
func (m *Matcher) Lines(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := range m.next {
			m.next[i] = -1
		}
		for from := 0; from < len(text); {
			at := m.candidate(text, from)
			if at == len(text) {
				return
			}
			start := from + LastLine(text[from:at])
			from = at + bytes.IndexByte(text[at:], '\n') + 1
			if m.pattern.recheck && m.find(text[start:from]) == from-start {
				continue
			}
			if !yield(start, bytes.TrimSuffix(text[start:from-1], []byte("\r"))) {
				return
			}
		}
	}
}

// End returns about where the first match ends in a text that begins with a matching line.
func (m *Matcher) End(text []byte) int { return m.find(text) }

// candidate returns a place in the next line that may match, or len(text).
func (m *Matcher) candidate(text []byte, from int) int {
	if m.pattern.finders == nil {
		return from + m.find(text[from:])
	}
	for i, find := range m.pattern.finders {
		if m.next[i] < from {
			m.next[i] = find(text, from)
		}
	}
	return slices.Min(m.next)
}

// LastLine returns the offset that follows the last line feed of a text, or 0.
func LastLine(text []byte) int {
	// To look forwards is many times as fast, which counts on a long line.
	const block = 4096
	for len(text) > block && bytes.IndexByte(text[len(text)-block:], '\n') < 0 {
		text = text[:len(text)-block]
	}
	return bytes.LastIndexByte(text, '\n') + 1
}
