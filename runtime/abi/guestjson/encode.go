package guestjson

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type encoder struct {
	codec *Codec
	fill  bool // a nil slice or map is an empty one
	out   []byte
	depth int
	err   error
}

// Marshal encodes v compactly, on one line.
func (c *Codec) Marshal(v any) ([]byte, error) { return c.marshal(v, false) }

// MarshalFilled is [Codec.Marshal] with a nil slice or map as an empty one, which
// is what the schema of its type allows.
func (c *Codec) MarshalFilled(v any) ([]byte, error) { return c.marshal(v, true) }

func (c *Codec) marshal(v any, fill bool) ([]byte, error) {
	e := encoder{codec: c, fill: fill, out: make([]byte, 0, 128)}
	e.encode(reflect.ValueOf(v))
	return e.out, e.err
}

func (e *encoder) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

func (e *encoder) encode(v reflect.Value) {
	if e.depth++; e.depth > maxDepth {
		e.fail(errTooDeep)
	}
	switch kind := v.Kind(); {
	case e.err != nil:
	case kind == reflect.Invalid:
		e.write("null")
	case kind == reflect.Pointer || kind == reflect.Interface:
		e.encode(v.Elem())
	default:
		if info := e.codec.info(v.Type()); !info.hasMethods || !e.encodesItself(v) {
			e.encodePlain(v, info)
		}
	}
	e.depth--
}

func (e *encoder) encodesItself(v reflect.Value) bool {
	switch self := receiver(v).(type) {
	case json.Marshaler:
		text, err := self.MarshalJSON()
		if err == nil {
			e.out, err = Format(e.out, text, "")
		}
		e.fail(err)
	case encoding.TextMarshaler:
		text, err := self.MarshalText()
		e.out = Quote(e.out, string(text))
		e.fail(err)
	default:
		return false
	}
	return true
}

func (e *encoder) encodePlain(v reflect.Value, info *typeInfo) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.Number]():
		number := cmp.Or(v.String(), "0")
		if e.write(number); !isNumber([]byte(number)) {
			e.fail(fmt.Errorf("json: %.40q is not a number", number))
		}
	case kind == reflect.String:
		e.out = Quote(e.out, v.String())
	case kind == reflect.Struct:
		e.encodeStruct(v, info.fields)
	case kind == reflect.Bool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case v.CanInt():
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case v.CanUint():
		e.out = strconv.AppendUint(e.out, v.Uint(), 10)
	case v.CanFloat():
		e.encodeFloat(v.Float(), v.Type().Bits())
	case (kind == reflect.Map || kind == reflect.Slice) && v.IsNil() && !e.fill:
		e.write("null")
	case kind == reflect.Map:
		e.encodeMap(v)
	case isBytes(v.Type()):
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), v.Bytes()), '"')
	case kind == reflect.Slice || kind == reflect.Array:
		e.write("[")
		for i := range v.Len() {
			e.separate()
			e.encode(v.Index(i))
		}
		e.write("]")
	default:
		e.fail(fmt.Errorf("json: a value of type %s has no JSON form", v.Type()))
	}
}

// separate writes a comma, unless an array or object has just begun.
func (e *encoder) separate() {
	if last := e.out[len(e.out)-1]; last != '[' && last != '{' {
		e.write(",")
	}
}

func (e *encoder) member(name string) {
	e.separate()
	e.out = append(Quote(e.out, name), ':')
}

func (e *encoder) encodeStruct(v reflect.Value, fields []Field) {
	e.write("{")
	for i := range fields {
		field := &fields[i]
		value, err := v.FieldByIndexErr(field.Index)
		if err != nil || field.OmitEmpty && isEmpty(value) || field.OmitZero && e.isZero(value) {
			continue // the error is for an embedded nil pointer
		}
		e.member(field.Name)
		start := len(e.out)
		if e.encode(value); field.Quoted && string(e.out[start:]) != "null" {
			e.out = Quote(e.out[:start], string(e.out[start:]))
		}
	}
	e.write("}")
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Struct:
		return false
	}
	return v.IsZero()
}

func (e *encoder) isZero(v reflect.Value) bool {
	if v.IsZero() {
		return true
	}
	if !e.codec.info(v.Type()).hasMethods {
		return false
	}
	self, ok := receiver(v).(interface{ IsZero() bool })
	return ok && self.IsZero()
}

func (e *encoder) encodeMap(v reflect.Value) {
	names, values := make([]string, 0, v.Len()), make(map[string]reflect.Value, v.Len())
	for entries := v.MapRange(); entries.Next(); {
		name := e.keyName(entries.Key())
		names, values[name] = append(names, name), entries.Value()
	}
	slices.Sort(names)
	e.write("{")
	for _, name := range slices.Compact(names) {
		e.member(name)
		e.encode(values[name])
	}
	e.write("}")
}

func (e *encoder) keyName(key reflect.Value) string {
	self, isText := receiver(key).(encoding.TextMarshaler)
	switch {
	case key.Kind() == reflect.String:
		return key.String()
	case isText:
		text, err := self.MarshalText()
		e.fail(err)
		return string(text)
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10)
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10)
	}
	e.fail(fmt.Errorf("json: a map's key cannot be of type %s", key.Type()))
	return ""
}

// encodeFloat writes what JavaScript would.
func (e *encoder) encodeFloat(f float64, bits int) {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		e.fail(fmt.Errorf("json: %v has no JSON form", f))
	case size == 0 || size >= 1e-6 && size < 1e21:
		e.out = strconv.AppendFloat(e.out, f, 'f', -1, bits)
	default:
		e.write(strings.Replace(strconv.FormatFloat(f, 'e', -1, bits), "e-0", "e-", 1))
	}
}

// Quote appends a string. Bytes that are not UTF-8 become U+FFFD.
func Quote(out []byte, s string) []byte {
	const hex = "0123456789abcdef"
	out = append(slices.Grow(out, len(s)+2), '"')
	for rest := []byte(s); ; {
		n := plainRun(rest, true)
		if out, rest = append(out, rest[:n]...), rest[n:]; len(rest) == 0 {
			return append(out, '"')
		}
		r, size := utf8.DecodeRune(rest)
		if size > 1 && r != '\u2028' && r != '\u2029' {
			out = append(out, rest[:size]...)
		} else if at := strings.IndexByte(escaped, rest[0]); at >= 0 {
			out = append(out, '\\', escapeLetters[at])
		} else {
			out = append(out, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		rest = rest[size:]
	}
}
