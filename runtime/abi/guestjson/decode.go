package guestjson

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
)

type decoder struct {
	scanner
	codec *Codec
}

// Unmarshal decodes data over what into points to, and ignores unknown names.
func (c *Codec) Unmarshal(data []byte, into any) error {
	target := reflect.ValueOf(into)
	if target.Kind() != reflect.Pointer || target.IsNil() {
		return fmt.Errorf("json: cannot decode into %T, which points to nothing", into)
	}
	d := decoder{scanner{data: data}, c}
	d.decode(target.Elem())
	return d.finish()
}

func (d *decoder) mismatch(text []byte, t reflect.Type) {
	d.fail(fmt.Errorf("json: cannot decode %.40s into a Go value of type %s", text, t))
}

func (d *decoder) decode(v reflect.Value) {
	first, kind := d.peek(), v.Kind()
	if kind == reflect.Pointer && first != 'n' {
		if d.allocate(v) {
			d.decode(v.Elem())
		}
		return
	}
	info := d.codec.info(v.Type())
	switch {
	case info.hasMethods && kind != reflect.Pointer && d.decodesItself(v):
	case first == 'n':
		d.scalar()
		if v.CanSet() && (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Interface) {
			v.SetZero()
		}
	case kind == reflect.Interface && v.NumMethod() == 0:
		d.decodeAny(v)
	case first == '{' && kind == reflect.Struct:
		d.each(func(key []byte) { d.decodeField(v, info.fields, string(unquote(key))) })
	case first == '{' && kind == reflect.Map:
		d.decodeMap(v)
	case first == '[' && (kind == reflect.Slice || kind == reflect.Array):
		d.decodeList(v)
	default:
		if text := d.value(); d.err == nil && !setScalar(v, text) {
			d.mismatch(text, v.Type())
		}
	}
}

// allocate gives a nil pointer something to point to.
func (d *decoder) allocate(pointer reflect.Value) (ok bool) {
	if pointer.IsNil() && !pointer.CanSet() {
		d.fail(fmt.Errorf("json: cannot set the embedded %s, which is not exported", pointer.Type()))
	} else if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return d.err == nil
}

func (d *decoder) decodesItself(v reflect.Value) bool {
	switch self := receiver(v).(type) {
	case json.Unmarshaler:
		if text := d.value(); d.err == nil {
			d.fail(self.UnmarshalJSON(text))
		}
	case encoding.TextUnmarshaler:
		if d.peek() == 'n' {
			return false
		}
		if text := d.value(); d.err == nil && text[0] == '"' {
			d.fail(self.UnmarshalText(unquote(text)))
		} else {
			d.mismatch(text, v.Type())
		}
	default:
		return false
	}
	return true
}

func (d *decoder) decodeAny(v reflect.Value) {
	held := reflect.TypeFor[float64]()
	switch d.peek() {
	case '{':
		held = reflect.TypeFor[map[string]any]()
	case '[':
		held = reflect.TypeFor[[]any]()
	case '"':
		held = reflect.TypeFor[string]()
	case 't', 'f':
		held = reflect.TypeFor[bool]()
	}
	value := reflect.New(held).Elem()
	d.decode(value)
	v.Set(value)
}

func (d *decoder) decodeField(v reflect.Value, fields []Field, name string) {
	for i := range fields {
		if fields[i].Name != name {
			continue
		}
		for _, step := range fields[i].Index {
			if v.Kind() == reflect.Pointer && !d.allocate(v) {
				return
			}
			v = reflect.Indirect(v).Field(step)
		}
		if fields[i].Quoted && d.peek() != 'n' {
			d.decodeQuoted(d.value(), v)
		} else {
			d.decode(v)
		}
		return
	}
	d.value()
}

// decodeQuoted decodes the JSON that a string holds.
func (d *decoder) decodeQuoted(text []byte, v reflect.Value) {
	if d.err != nil || text[0] != '"' || d.codec.Unmarshal(unquote(text), v.Addr().Interface()) != nil {
		d.mismatch(text, v.Type())
	}
}

func (d *decoder) decodeMap(v reflect.Value) {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	d.each(func(name []byte) {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if self, ok := receiver(key).(encoding.TextUnmarshaler); ok {
			d.fail(self.UnmarshalText(unquote(name)))
		} else if key.Kind() == reflect.String {
			key.SetString(string(unquote(name)))
		} else if !key.CanInt() && !key.CanUint() || !setNumber(key, string(unquote(name))) {
			d.mismatch(name, key.Type())
		}
		if d.decode(value); d.err == nil {
			v.SetMapIndex(key, value)
		}
	})
}

func (d *decoder) decodeList(v reflect.Value) {
	if v.SetZero(); v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	n := 0
	d.each(func([]byte) {
		if n++; v.Kind() == reflect.Slice {
			v.Grow(1)
			v.SetLen(n)
		}
		if n <= v.Len() {
			d.decode(v.Index(n - 1))
		} else {
			d.value()
		}
	})
}

func setScalar(v reflect.Value, text []byte) (ok bool) {
	switch first := text[0]; {
	case v.Type() == reflect.TypeFor[json.Number]():
		if first == '"' {
			text = unquote(text)
		}
		v.SetString(string(text))
		return isNumber(text)
	case first == '"' && v.Kind() == reflect.String:
		v.SetString(string(unquote(text)))
	case first == '"' && v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		data, err := base64.StdEncoding.AppendDecode([]byte{}, unquote(text))
		v.SetBytes(data)
		return err == nil
	case (first == 't' || first == 'f') && v.Kind() == reflect.Bool:
		v.SetBool(first == 't')
	default:
		return setNumber(v, string(text))
	}
	return true
}

func setNumber(v reflect.Value, text string) (ok bool) {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err == nil
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(n)
		return err == nil
	}
	return false
}

func isNumber(text []byte) bool {
	s := scanner{data: text}
	return s.skipNumber() && s.at == len(text)
}
