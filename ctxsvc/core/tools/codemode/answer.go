package codemode

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// answer is a tool's value on its way to bindings.js.
type answer struct {
	Value   json.RawMessage `json:"value"`
	BigInts []bigInt        `json:"bigInts"`
}

// bigInt is an integer in the value that a JavaScript number would round, such as a 64-bit id.
type bigInt struct {
	Path   []string `json:"path"`
	Digits string   `json:"digits"`
}

func encodeAnswer(value any) (json.RawMessage, error) {
	data, err := jsonx.Marshal(value)
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(answer{data, findBigInts(data)})
}

func findBigInts(data []byte) (found []bigInt) {
	const safeBits = 53
	if !jsonx.HasLongNumber(data) {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		if token.Kind() != '0' {
			continue
		}
		digits := token.String()
		if integer, ok := new(big.Int).SetString(digits, 10); ok && integer.BitLen() > safeBits {
			found = append(found, bigInt{slices.Collect(decoder.StackPointer().Tokens()), digits})
		}
	}
	return found
}
