package guestjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 10_000

var errTooDeep = errors.New("json: the value contains itself, or is nested too deeply")

// scanner reads JSON text. After its first error it acts as if the text had ended.
type scanner struct {
	data      []byte
	at, depth int
	err       error
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.at = err, len(s.data)
	}
}

func (s *scanner) unexpected() { s.fail(fmt.Errorf("json: the text is not valid at byte %d", s.at)) }

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if b := s.data[s.at]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

// accept reads the very next byte if it is one of these.
func (s *scanner) accept(low, high byte) bool {
	found := s.at < len(s.data) && s.data[s.at] >= low && s.data[s.at] <= high
	if found {
		s.at++
	}
	return found
}

func (s *scanner) punctuation(b byte) bool { return s.peek() == b && s.accept(b, b) }

func (s *scanner) finish() error {
	if s.peek(); s.at < len(s.data) {
		s.unexpected()
	}
	return s.err
}

// each reads the array or object that comes next, with item for each value. The
// key of an object's member is passed as it is written.
func (s *scanner) each(item func(quotedKey []byte)) {
	closer := s.peek() + 2 // of [ or {
	s.at++
	if s.depth++; s.depth > maxDepth {
		s.fail(errTooDeep)
	}
	for first := true; s.err == nil && !s.punctuation(closer); first = false {
		var key []byte
		if !first && !s.punctuation(',') {
			s.unexpected()
		}
		if closer == '}' {
			if key = s.scalar(); len(key) == 0 || key[0] != '"' || !s.punctuation(':') {
				s.unexpected()
			}
		}
		if s.err == nil {
			item(key)
		}
	}
	s.depth--
}

// value reads any value, and returns it as it is written.
func (s *scanner) value() []byte {
	if first := s.peek(); first != '[' && first != '{' {
		return s.scalar()
	}
	start := s.at
	s.each(func([]byte) { s.value() })
	return s.data[start:s.at]
}

// scalar reads a string, number, true, false or null. It returns nil after an error.
func (s *scanner) scalar() []byte {
	first := s.peek()
	start := s.at
	var valid bool
	switch first {
	case '"':
		valid = s.skipString()
	case 't':
		valid = s.skipWord("true")
	case 'f':
		valid = s.skipWord("false")
	case 'n':
		valid = s.skipWord("null")
	default:
		valid = s.skipNumber()
	}
	if !valid {
		s.unexpected()
		return nil
	}
	return s.data[start:s.at]
}

func (s *scanner) skipWord(word string) bool {
	end := min(s.at+len(word), len(s.data))
	found := string(s.data[s.at:end]) == word
	s.at = end
	return found
}

func (s *scanner) skipNumber() bool {
	s.accept('-', '-')
	if !s.accept('0', '0') && !s.skipDigits() || s.accept('.', '.') && !s.skipDigits() {
		return false
	}
	if s.accept('e', 'e') || s.accept('E', 'E') {
		_ = s.accept('+', '+') || s.accept('-', '-')
		return s.skipDigits()
	}
	return true
}

func (s *scanner) skipDigits() (found bool) {
	for s.accept('0', '9') {
		found = true
	}
	return found
}

func (s *scanner) skipString() bool {
	for s.at++; ; {
		if s.at += plainRun(s.data[s.at:], false); s.accept('"', '"') {
			return true
		}
		_, size := unescape(s.data[s.at:])
		if size == 0 {
			return false
		}
		s.at += size
	}
}

// plainRun counts the leading bytes that stand for themselves in a string. It
// looks at eight at a time, since each turn of a loop is dear in WebAssembly.
func plainRun(text []byte, asciiOnly bool) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		// A byte's high bit ends up set where it was a quote, a backslash or a control.
		special := ((word ^ ones*'"') - ones | ((word ^ ones*'\\') - ones) | (word - ones*' ')) &^ word
		if special&highs != 0 || asciiOnly && word&highs != 0 {
			break
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' && (!asciiOnly || text[n] < utf8.RuneSelf) {
		n++
	}
	return n
}

const escapeLetters, escaped = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// unescape reads the escape at the start of text. Its size is 0 if there is none.
func unescape(text []byte) (_ rune, size int) {
	if len(text) < 2 || text[0] != '\\' {
		return 0, 0
	}
	if at := bytes.IndexByte([]byte(escapeLetters), text[1]); at >= 0 {
		return rune(escaped[at]), 2
	}
	if text[1] == 'u' && len(text) >= 6 {
		if code, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(code), 6
		}
	}
	return 0, 0
}

// unquote returns the content of a string that has been scanned, perhaps as a part of it.
func unquote(quoted []byte) (content []byte) {
	for rest := quoted[1 : len(quoted)-1]; ; {
		n := plainRun(rest, false)
		if content == nil {
			if n == len(rest) {
				return rest
			}
			content = make([]byte, 0, len(rest))
		}
		if content = append(content, rest[:n]...); n == len(rest) {
			return content
		}
		r, size := unescape(rest[n:])
		if rest = rest[n+size:]; utf16.IsSurrogate(r) {
			low, size := unescape(rest)
			if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
				rest = rest[size:]
			}
		}
		content = utf8.AppendRune(content, r)
	}
}

// Format appends JSON text with this indent or, with none, compactly on one line.
func Format(out, data []byte, indent string) ([]byte, error) {
	s := scanner{data: data}
	out = s.format(out, indent)
	return out, s.finish()
}

func (s *scanner) format(out []byte, indent string) []byte {
	opener := s.peek()
	if opener != '[' && opener != '{' {
		return append(out, s.scalar()...)
	}
	newLine := func() {
		if indent != "" {
			out = append(append(out, '\n'), bytes.Repeat([]byte(indent), s.depth)...)
		}
	}
	out = append(out, opener)
	empty := true
	s.each(func(key []byte) {
		if !empty {
			out = append(out, ',')
		}
		empty = false
		if newLine(); key != nil && indent != "" {
			out = append(append(out, key...), ": "...)
		} else if key != nil {
			out = append(append(out, key...), ':')
		}
		out = s.format(out, indent)
	})
	if !empty {
		newLine()
	}
	return append(out, opener+2)
}
