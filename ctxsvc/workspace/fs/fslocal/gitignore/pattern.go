package gitignore

import (
	"strings"
	"unicode"
)

// pattern is one of git's wildcard patterns, cut at its slashes. Unlike the globs of libraries, it
// matches bytes and not characters, has POSIX classes, and takes braces literally.
type pattern []segment

// segment matches one name, or any number of them if it is nil.
type segment []token

// token matches one byte of a set, or any number of bytes.
type token struct {
	star bool
	set  [4]uint64
}

func (t *token) add(b byte)      { t.set[b/64] |= 1 << (b % 64) }
func (t *token) has(b byte) bool { return t.set[b/64]&(1<<(b%64)) != 0 }

func (t *token) foldCase() {
	for lower := byte('a'); lower <= 'z'; lower++ {
		if upper := lower - 'a' + 'A'; t.has(lower) || t.has(upper) {
			t.add(lower)
			t.add(upper)
		}
	}
}

// compile fails on a malformed pattern, which to git matches nothing.
func compile(text string, fold bool) (p pattern, ok bool) {
	tokens := segment{}
	for text != "" {
		var t token
		switch first := text[0]; {
		case first == '/', strings.HasPrefix(text, `\/`):
			_, text, _ = strings.Cut(text, "/")
			p, tokens = append(p, tokens.orAnyDepth()), segment{}
			continue
		case first == '*':
			t.star, text = true, text[1:]
		case first == '?':
			t.negate()
			text = text[1:]
		case first == '[':
			if t, text, ok = bracket(text[1:], fold); !ok {
				return nil, false
			}
		default:
			if first, text, ok = literal(text); !ok {
				return nil, false
			}
			t.add(first)
			if fold {
				t.foldCase()
			}
		}
		tokens = append(tokens, t)
	}
	p = append(p, tokens.orAnyDepth())
	if p[len(p)-1] == nil { // It matches what is inside, and not the directory itself.
		p = append(p, segment{{star: true}})
	}
	return p, true
}

func (t *token) negate() {
	for i := range t.set {
		t.set[i] = ^t.set[i]
	}
}

// orAnyDepth recognises **, which is special only as a whole segment.
func (s segment) orAnyDepth() segment {
	for _, t := range s {
		if !t.star {
			return s
		}
	}
	if len(s) < 2 {
		return s
	}
	return nil
}

// literal takes a byte that may be escaped.
func literal(text string) (b byte, rest string, ok bool) {
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}

// bracket takes what follows a [.
func bracket(text string, fold bool) (t token, rest string, ok bool) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		if text, ok = t.addMember(text); !ok {
			return t, "", false
		}
	}
	if fold {
		t.foldCase()
	}
	if negated {
		t.negate()
	}
	return t, text[1:], true
}

// addMember takes a class, a range or a byte.
func (t *token) addMember(text string) (rest string, ok bool) {
	if inner, opened := strings.CutPrefix(text, "[:"); opened {
		inner, rest, closed := strings.Cut(inner, "]")
		if name, named := strings.CutSuffix(inner, ":"); named && closed {
			return rest, t.addClass(name)
		}
	}
	low, rest, ok := literal(text)
	t.add(low)
	if strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
		var high byte
		high, rest, ok = literal(rest[1:])
		for b := int(low); b <= int(high); b++ {
			t.add(byte(b))
		}
	}
	return rest, ok
}

func (t *token) addClass(name string) (known bool) {
	in, known := map[string]func(rune) bool{
		"alnum":  func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) },
		"alpha":  unicode.IsLetter,
		"blank":  func(r rune) bool { return r == ' ' || r == '\t' },
		"cntrl":  unicode.IsControl,
		"digit":  unicode.IsDigit,
		"graph":  func(r rune) bool { return unicode.IsPrint(r) && r != ' ' },
		"lower":  unicode.IsLower,
		"print":  unicode.IsPrint,
		"punct":  func(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) },
		"space":  func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) },
		"upper":  unicode.IsUpper,
		"xdigit": func(r rune) bool { return unicode.Is(unicode.ASCII_Hex_Digit, r) },
	}[name]
	for b := byte(0); known && b <= unicode.MaxASCII; b++ {
		if in(rune(b)) {
			t.add(b)
		}
	}
	return known
}

func (p pattern) matches(names []string) bool {
	return matchSequence(len(p), len(names),
		func(i int) bool { return p[i] == nil },
		func(i, j int) bool { return p[i].matches(names[j]) })
}

func (s segment) matches(name string) bool {
	// The last byte turns down most names at once.
	if n := len(s); n > 0 && name != "" && !s[n-1].star && !s[n-1].has(name[len(name)-1]) {
		return false
	}
	return matchSequence(len(s), len(name),
		func(i int) bool { return s[i].star },
		func(i, j int) bool { return s[i].has(name[j]) })
}

// matchSequence matches items against parts, of which each fits one item or, if it is a star, any
// number. It goes back only to the last star, so no pattern can take exponential time.
func matchSequence(parts, items int, isStar func(part int) bool, fits func(part, item int) bool) bool {
	part, afterStar, starEnd := 0, -1, 0
	for item := 0; item < items; {
		switch {
		case part < parts && isStar(part):
			part++
			afterStar, starEnd = part, item
		case part < parts && fits(part, item):
			part, item = part+1, item+1
		case afterStar >= 0:
			starEnd++
			part, item = afterStar, starEnd
		default:
			return false
		}
	}
	for part < parts && isStar(part) {
		part++
	}
	return part == parts
}
