package sdk

import (
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/runtime/abi/guestjson"
)

var codec guestjson.Codec

// JSON encodes plain data compactly, without escaping HTML. It panics on a value
// that has no JSON form, which fails the call that is being served.
func JSON(v any) json.RawMessage {
	encoded, err := codec.Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode reads JSON as the SDK does. Unlike encoding/json it matches names exactly,
// as dsh does, and adds nothing to a plugin's size.
func Decode[T any](data []byte) (value T, _ error) {
	err := codec.Unmarshal(data, &value)
	return value, err
}

// Pretty indents JSON by two spaces.
func Pretty(data json.RawMessage) string {
	indented, err := guestjson.Format(nil, data, "  ")
	if err != nil {
		return string(data)
	}
	return string(indented)
}

// Cut splits s after limit characters.
func Cut(s string, limit int) (kept, rest string) {
	if len(s) > limit {
		for at := range s {
			if limit--; limit < 0 {
				return s[:at], s[at:]
			}
		}
	}
	return s, ""
}

// Count words a number of things, such as "1 round" or "2 rounds".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
