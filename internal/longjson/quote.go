package longjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Each of the first is written as a backslash and its counterpart.
const (
	escapedBytes = "\n\t\"\\\r\b\f/"
	escapeNames  = `nt"\rbf/`
)

// plainRun returns how many bytes at the start need no escape. It tests eight at a time.
func plainRun(text []byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(text)-n >= 8; n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		// Subtracting sets the high bit of a control character, and of a byte that the xor has made zero.
		found := (word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)
		if found &= ^word & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// appendEscaped adds valid UTF-8 as it stands between the quotes of a JSON string.
func appendEscaped(to, text []byte) []byte {
	const digits = "0123456789abcdef"
	for {
		n := plainRun(text)
		if to = append(to, text[:n]...); n == len(text) {
			return to
		}
		if at := strings.IndexByte(escapedBytes, text[n]); at >= 0 {
			to = append(to, '\\', escapeNames[at])
		} else {
			to = append(to, '\\', 'u', '0', '0', digits[text[n]>>4], digits[text[n]&0xf])
		}
		text = text[n+1:]
	}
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
	if !utf8.Valid(escaped) {
		return "", false
	}
	var text strings.Builder
	text.Grow(len(escaped))
	for {
		n := plainRun(escaped)
		text.Write(escaped[:n])
		if escaped = escaped[n:]; len(escaped) < 2 || escaped[0] != '\\' {
			return text.String(), len(escaped) == 0
		}
		if at := strings.IndexByte(escapeNames, escaped[1]); at >= 0 {
			text.WriteByte(escapedBytes[at])
			escaped = escaped[2:]
			continue
		}
		letter, size := codeUnit(escaped), len(`\u0000`)
		if utf16.IsSurrogate(letter) {
			letter, size = utf16.DecodeRune(letter, codeUnit(escaped[size:])), 2*size
		}
		if letter == utf8.RuneError {
			return "", false
		}
		text.WriteRune(letter)
		escaped = escaped[size:]
	}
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
