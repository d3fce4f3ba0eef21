package guestjson_test

import (
	"bytes"
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	v2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/abi/guestjson"
)

// The names have no letters, so that encoding/json cannot match them loosely.
type (
	left struct {
		Promoted int `json:"1"`
		Hidden   int `json:"2"`
		Clash    int
	}
	Right struct {
		Behind string `json:"3,omitempty"`
		Clash  int
	}
	everything struct {
		left
		*Right
		Named   `json:"4"`
		Hides   bool                  `json:"2"`
		Small   int8                  `json:"5,omitempty"`
		Large   uint64                `json:"6,omitzero"`
		Float   float64               `json:"7"`
		Bytes   []byte                `json:"8"`
		Pair    [2]int                `json:"9"`
		List    []*everything         `json:"10,omitempty"`
		Map     map[string]any        `json:"11,omitzero"`
		ByInt   map[int]string        `json:"12"`
		ByText  map[netip.Addr]uint16 `json:"13"`
		Raw     json.RawMessage       `json:"14"`
		Time    time.Time             `json:"15,omitzero"`
		Text    *netip.Addr           `json:"16"`
		Number  json.Number           `json:"17"`
		Any     any                   `json:"18"`
		Skipped int                   `json:"-"`
	}
	Named struct {
		Inside **string `json:"0"`
	}
)

func standard(t *testing.T, v any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode(v))
	return strings.TrimSpace(out.String())
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"1":1,"2":true,"3":"x","4":{"0":"y"},"5":-128,"6":18446744073709551615,"7":1e-7,"8":"aGk=","9":[1,2,3],"-":"z","Clash":1}`,
		`{"10":[null,{"7":1e21,"8":[1]}],"11":{"b":[1.5,"",{}],"a":null},"12":{"-1":"<&>"},"13":{"::1":1},"14":[ 1, {"a" : "\n"} ]}`,
		`{"15":"2020-01-02T03:04:05Z","16":"10.0.0.1","17":1.50,"18":false,"9":[7],"8":"","14":null}`,
		`"\"\\\/\b\f\n\r\t\u0000\u00e9\ud83d\ude00\ud83d\u0041\ude00 界` + "\u2028\x7f" + ` and then a long plain run"`, "\"\xff\xe7\x95\"",
		`{"5":128}`, `{"5":1.0}`, `{"1":"1"}`, `{"16":1}`, `{"17":"x"}`, `{"12":{"a":""}}`, `{"8":"!"}`, `{"3":{}}`,
		``, ` null `, `[1,]`, `[,1]`, `{"a":1,}`, `{1:1}`, `{"a"}`, `[}`, `01`, `-`, `1.`, `1e+`, `1e999`, `tru`, `"\u12"`, `"\x"`, "\"\n\"", `[] x`, "0\x00",
	} {
		f.Add([]byte(seed))
	}
	var codec guestjson.Codec
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Equal(t, standard(t, string(data)), string(guestjson.Quote(nil, string(data))))
		indented, err := guestjson.Format(nil, data, "  ")
		require.Equal(t, json.Valid(data), err == nil, err)
		if want := new(bytes.Buffer); json.Indent(want, data, "", "  ") == nil {
			require.Equal(t, strings.TrimSpace(want.String()), string(indented))
		}
		// The host sends neither of these, and encoding/json reuses a repeated name's list.
		repeats := err == nil && v2.Unmarshal(data, new(jsontext.Value), jsontext.AllowInvalidUTF8(true)) != nil
		comparable := utf8.Valid(data) && !repeats
		for _, target := range []reflect.Type{reflect.TypeFor[everything](), reflect.TypeFor[any]()} {
			want, got := reflect.New(target).Interface(), reflect.New(target).Interface()
			wantErr, err := json.Unmarshal(data, want), codec.Unmarshal(data, got)
			if !comparable {
				continue
			}
			require.Equal(t, wantErr == nil, err == nil, "%v, and not %v", err, wantErr)
			if _, unencodable := json.Marshal(want); err == nil && unencodable == nil {
				require.Equal(t, want, got)
				encoded, err := codec.Marshal(got)
				require.NoError(t, err)
				require.Equal(t, standard(t, want), string(encoded))
			}
		}
	})
}

func TestNamesMatchExactly(t *testing.T) {
	var args struct {
		Command string `json:"command"`
	}
	require.NoError(t, new(guestjson.Codec).Unmarshal([]byte(`{"command":"ls","COMMAND":"rm"}`), &args))
	assert.Equal(t, "ls", args.Command)
}

func TestTheStringOption(t *testing.T) {
	type quoted struct {
		N      int64    `json:",string"`
		S      string   `json:",string"`
		P, Nil *float32 `json:",string"`
	}
	var codec guestjson.Codec
	want, got := quoted{N: 1 << 60, S: `a"b`, P: new(float32(0.1))}, quoted{}
	encoded, err := codec.Marshal(want)
	require.NoError(t, err)
	assert.Equal(t, standard(t, want), string(encoded))
	require.NoError(t, codec.Unmarshal(encoded, &got))
	assert.Equal(t, want, got)
	assert.Error(t, codec.Unmarshal([]byte(`{"N":1}`), &got))
}

func TestWhatHasNoJSONFormIsAnError(t *testing.T) {
	loop := &everything{}
	loop.List = []*everything{loop, loop}
	for _, value := range []any{loop, math.NaN(), func() {}, map[bool]int{true: 1}, json.RawMessage("{"), json.Number("one")} {
		_, err := new(guestjson.Codec).Marshal(value)
		assert.Error(t, err)
	}
	assert.ErrorContains(t, new(guestjson.Codec).Unmarshal(bytes.Repeat([]byte("["), 1<<20), new(any)), "too deeply")
}
