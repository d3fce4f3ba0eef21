package longjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

// A call costs a guest as much as copying dozens of bytes, and source code has an escape in every
// ten. So the loops here move a word at a time, and call nothing.
const wordBytes = 8

// Each of the first is written as a backslash and its counterpart.
const (
	escapedBytes = "\n\t\"\\\r\b\f/"
	escapeNames  = `nt"\rbf/`
)

// counterparts maps each byte of from to that of to, and any other to 0.
func counterparts(from, to string) (table [256]byte) {
	for i := range len(from) {
		table[from[i]] = to[i]
	}
	return table
}

// plainBytes returns how many bytes at the start of a word need no escape.
func plainBytes(word uint64) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Subtracting sets the high bit of a control character, and of a byte that the xor has made zero.
	found := (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)
	return bits.TrailingZeros64(found&^word&highs) / 8
}

// appendEscaped adds valid UTF-8 as it stands between the quotes of a JSON string.
func appendEscaped(to, text []byte) []byte {
	const digits = "0123456789abcdef"
	names := counterparts(escapedBytes, escapeNames)
	for at := 0; at < len(text); {
		if cap(to)-len(to) < 2*wordBytes {
			to = slices.Grow(to, (len(text)-at)*9/8+2*wordBytes)
		}
		if len(text)-at >= wordBytes {
			word := binary.LittleEndian.Uint64(text[at:])
			n := plainBytes(word)
			binary.LittleEndian.PutUint64(to[len(to):cap(to)], word)
			if to, at = to[:len(to)+n], at+n; n == wordBytes {
				continue
			}
		}
		switch c := text[at]; {
		case c >= ' ' && c != '"' && c != '\\':
			to = append(to, c)
		case names[c] != 0:
			to = append(to, '\\', names[c])
		default:
			to = append(to, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		}
		at++
	}
	return to
}

// isUTF8 is [utf8.Valid], which skips runs of ASCII, with the same for the three-byte letters of most of Asia.
func isUTF8(text []byte) bool {
	for at := 0; at < len(text); {
		if len(text)-at >= wordBytes {
			word := binary.LittleEndian.Uint64(text[at:])
			// The first bytes E0 and ED have further rules.
			isOrdinary := func(first byte) bool { return first != 0xe0 && first != 0xed }
			if word&0x8080808080808080 == 0 {
				at += wordBytes
				continue
			} else if word&0xc0c0f0c0c0f0 == 0x8080e08080e0 && isOrdinary(byte(word)) && isOrdinary(byte(word>>24)) {
				at += 6
				continue
			}
		}
		letter, size := utf8.DecodeRune(text[at:])
		if letter == utf8.RuneError && size == 1 {
			return false
		}
		at += size
	}
	return true
}

// closingQuote returns where the string that data is inside of ends, or -1.
func closingQuote(data []byte) int {
	for at := 0; ; at++ {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 {
			return -1
		}
		at += n
		backslashes := 0
		for backslashes < at && data[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// unescape undoes [appendEscaped]. It refuses what is malformed, and what encoding/json would mend.
func unescape(escaped []byte) (_ string, ok bool) {
	if !isUTF8(escaped) {
		return "", false
	}
	text, meanings := make([]byte, 0, len(escaped)), counterparts(escapeNames, escapedBytes)
	for at := 0; at < len(escaped); {
		if len(escaped)-at >= wordBytes {
			word := binary.LittleEndian.Uint64(escaped[at:])
			n := plainBytes(word)
			binary.LittleEndian.PutUint64(text[len(text):cap(text)], word)
			if text, at = text[:len(text)+n], at+n; n == wordBytes {
				continue
			}
		}
		switch c := escaped[at]; {
		case c >= ' ' && c != '"' && c != '\\':
			text, at = append(text, c), at+1
		case c != '\\' || at+1 == len(escaped):
			return "", false
		case meanings[escaped[at+1]] != 0:
			text, at = append(text, meanings[escaped[at+1]]), at+2
		default:
			letter, size := codeUnit(escaped[at:]), len(`\u0000`)
			if utf16.IsSurrogate(letter) {
				letter, size = utf16.DecodeRune(letter, codeUnit(escaped[at+size:])), 2*size
			}
			if letter == utf8.RuneError {
				return "", false
			}
			text, at = utf8.AppendRune(text, letter), at+size
		}
	}
	return unsafe.String(unsafe.SliceData(text), len(text)), true // Nothing else has the bytes.
}

// codeUnit reads an escape such as \u00e9, or else returns [utf8.RuneError].
func codeUnit(escaped []byte) rune {
	if len(escaped) >= len(`\u0000`) && escaped[0] == '\\' && escaped[1] == 'u' {
		if unit, err := strconv.ParseUint(string(escaped[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return utf8.RuneError
}
