package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/internal/longjson"
)

// JSON encodes plain data compactly, without escaping HTML. It panics on a value
// that has no JSON form, which fails the call that is being served.
func JSON(v any) json.RawMessage { return appendJSON(nil, v) }

func appendJSON(to []byte, v any) []byte {
	encoded, err := longjson.Append(to, v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Decode is [json.Unmarshal] into a new value.
func Decode[T any](data []byte) (value T, _ error) {
	err := longjson.Decode(data, &value)
	return value, err
}

// Pretty indents JSON by two spaces.
func Pretty(data json.RawMessage) string {
	var indented bytes.Buffer
	if json.Indent(&indented, data, "", "  ") != nil {
		return string(data)
	}
	return indented.String()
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
