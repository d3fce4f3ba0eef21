package jsonx

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// floatDigits is how many digits a float64 always keeps.
const floatDigits = 15

// LongNumber is a number as it was written, with more digits than a float64 may keep.
type LongNumber string

// MarshalJSON writes the same digits.
func (n LongNumber) MarshalJSON() ([]byte, error) { return []byte(n), nil }

// HasLongNumber is a quick test of JSON text. The digits in a string can pass it too.
func HasLongNumber(data []byte) bool {
	digits := 0
	for _, c := range data {
		if '0' <= c && c <= '9' {
			digits++
		} else if c != '.' {
			digits = 0
		}
		if digits > floatDigits {
			return true
		}
	}
	return false
}

// DecodeExact is [Decode] into an any, with a [LongNumber] wherever a float64 might round.
func DecodeExact(data []byte) (value any, _ error) {
	if !HasLongNumber(data) {
		return Decode[any](data)
	}
	keepDigits := json.WithUnmarshalers(json.UnmarshalFromFunc(readNumber))
	err := json.Unmarshal(data, &value, jsontext.AllowInvalidUTF8(true), keepDigits)
	return value, err
}

func readNumber(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // The library then reads the value in its usual way.
	}
	written, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if HasLongNumber(written) {
		*into = LongNumber(written)
		return nil
	}
	return Unmarshal(written, into)
}
