// Package jsonx is JSON as the host reads and writes it: names match exactly and
// may not repeat, map keys are sorted, HTML is not escaped, nil slices and maps
// are empty, and bytes that are not UTF-8 become U+FFFD.
package jsonx

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Marshal encodes v compactly, on one line.
func Marshal(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// Must encodes a value that is plain data and so cannot fail.
func Must(v any) []byte {
	data, err := Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

// Unmarshal decodes data into v, ignoring unknown names.
func Unmarshal(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true))
}

// Decode is [Unmarshal] into a new value.
func Decode[T any](data []byte) (T, error) {
	var v T
	err := Unmarshal(data, &v)
	return v, err
}

// Strict is [Unmarshal] that refuses unknown names.
func Strict(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true))
}

// Compact returns data without white space and with numbers in their shortest
// form, so that 5.0 decodes as an integer. Key order is kept.
func Compact(data []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, data, jsontext.AllowInvalidUTF8(true), jsontext.CanonicalizeRawFloats(true))
}

// Pretty indents valid JSON by two spaces and returns anything else unchanged.
func Pretty(data []byte) []byte {
	value := jsontext.Value(bytes.Clone(data))
	if value.Indent(jsontext.WithIndent("  ")) != nil {
		return data
	}
	return value
}
