// Package longjson is encoding/json with long strings taken out of its way. That package calls
// a function for each byte, which is slow in WebAssembly. Here a short token stands in for each
// long string while it works. If anything is unusual, it is given the real thing instead.
package longjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	longBytes = 256
	// A token is a random mark and an index. It is valid base64, so it can stand in for a []byte too.
	tokenBytes = 24
)

// Append adds the compact JSON of v, without escaping HTML.
func Append(to []byte, v any) ([]byte, error) {
	var s shelf
	w := walk{change: s.take}
	if light := w.rewrite(reflect.ValueOf(v)); light.IsValid() && !w.failed {
		if encoded, err := appendSlowly(nil, light.Interface()); err == nil {
			if whole, ok := s.splice(to, encoded); ok {
				return whole, nil
			}
		}
	}
	return appendSlowly(to, v)
}

func appendSlowly(to []byte, v any) ([]byte, error) {
	encoded := bytes.NewBuffer(to)
	encoder := json.NewEncoder(encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n")), err
}

// Decode is [json.Unmarshal] for a pointer to a zero value.
func Decode(data []byte, into any) error {
	var s shelf
	if light := s.lift(data); light != nil {
		target, w := reflect.ValueOf(into).Elem(), walk{change: s.putBack}
		if json.Unmarshal(light, into) == nil {
			if whole := w.rewrite(target); whole.IsValid() && !w.failed && s.returned == len(s.texts) {
				target.Set(whole)
				return nil
			}
		}
		target.SetZero()
	}
	return json.Unmarshal(data, into)
}

// shelf holds the long strings of one value.
type shelf struct {
	mark     string
	texts    []text
	returned int // how many have been put back
}

type text struct {
	plain   string
	escaped []byte // It is nil unless the text came from JSON.
}

func (s *shelf) add(t text) (token string) {
	if s.mark == "" {
		s.mark = fmt.Sprintf("%016x", rand.Uint64())
	}
	s.texts = append(s.texts, t)
	return fmt.Sprintf("%s%08d", s.mark, len(s.texts)-1)
}

func (s *shelf) find(token string) (_ text, ok bool) {
	if digits, marked := strings.CutPrefix(token, s.mark); marked && len(token) == tokenBytes {
		if index, err := strconv.ParseUint(digits, 10, 31); err == nil && int(index) < len(s.texts) {
			return s.texts[index], true
		}
	}
	return text{}, false
}

// lift returns JSON with tokens for its long strings, or nil if it has none.
func (s *shelf) lift(data []byte) (light []byte) {
	copied := 0
	for at := 0; len(data)-at > longBytes; {
		opening := bytes.IndexByte(data[at:], '"')
		start := at + opening + 1
		size := closingQuote(data[start:])
		if opening < 0 || size < 0 {
			break
		}
		if at = start + size + 1; size < longBytes {
			continue
		}
		escaped := data[start : start+size]
		if plain, ok := unescape(escaped); ok {
			light = append(append(light, data[copied:start]...), s.add(text{plain, escaped})...)
			copied = start + size
		}
	}
	if light == nil {
		return nil
	}
	return append(light, data[copied:]...)
}

// splice adds JSON with the long strings in the place of their tokens. It fails on a
// token that is not a whole string.
func (s *shelf) splice(to, light []byte) (_ []byte, ok bool) {
	for {
		at := bytes.Index(light, []byte(s.mark))
		if at < 0 {
			return append(to, light...), true
		}
		token, rest, _ := bytes.Cut(light[at:], []byte(`"`))
		t, ok := s.find(string(token))
		if !ok {
			return nil, false
		}
		to = append(slices.Grow(to, at+len(t.plain)+len(t.plain)/8), light[:at]...)
		if s.returned++; t.escaped != nil {
			to = append(to, t.escaped...)
		} else {
			to = appendEscaped(to, []byte(t.plain))
		}
		to, light = append(to, '"'), rest
	}
}

// take returns the stand-in for a long string, or for raw JSON that has some.
func (s *shelf) take(leaf reflect.Value) (none reflect.Value) {
	switch {
	case leaf.Len() < longBytes:
	case leaf.Kind() == reflect.String && isUTF8([]byte(leaf.String())):
		return reflect.ValueOf(s.add(text{plain: leaf.String()}))
	case leaf.Type() == reflect.TypeFor[json.RawMessage]():
		if light := s.lift(leaf.Bytes()); light != nil {
			return reflect.ValueOf(light)
		}
	}
	return none
}

// putBack returns what a decoded token stands for.
func (s *shelf) putBack(leaf reflect.Value) (none reflect.Value) {
	switch {
	case leaf.Type() == reflect.TypeFor[json.Number]():
	case leaf.Kind() == reflect.String:
		if t, ok := s.find(leaf.String()); ok {
			s.returned++
			return reflect.ValueOf(t.plain)
		}
	case leaf.Type() == reflect.TypeFor[json.RawMessage]():
		if whole, ok := s.splice(nil, leaf.Bytes()); ok && len(whole) > leaf.Len() {
			return reflect.ValueOf(whole)
		}
	case leaf.Len() == base64.StdEncoding.DecodedLen(tokenBytes):
		t, ok := s.find(base64.StdEncoding.EncodeToString(leaf.Bytes()))
		if data, err := base64.StdEncoding.DecodeString(t.plain); ok && err == nil {
			s.returned++
			return reflect.ValueOf(data)
		}
	}
	return none
}
