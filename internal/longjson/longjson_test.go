package longjson_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/internal/longjson"
)

// shout has a coding of its own, which must be shown the real text.
type shout string

func (s shout) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(s))), nil }

func (s *shout) UnmarshalText(text []byte) error {
	*s = shout(text[:min(len(text), 100)])
	return nil
}

type hidden struct{ Promoted string }

type sample struct {
	hidden
	Text   string
	Bytes  []byte
	Raw    json.RawMessage `json:",omitzero"`
	Any    any
	List   []*sample
	Map    map[string]string
	Array  [1]string
	Shout  shout       `json:",omitzero"`
	Quoted string      `json:",string,omitzero"`
	Number json.Number `json:",omitzero"`
}

// sameAsEncodingJSON decodes data, and encodes the value again.
func sameAsEncodingJSON[T any](t *testing.T, data []byte) {
	var want, got T
	wantErr := json.Unmarshal(data, &want)
	err := longjson.Decode(data, &got)
	require.Equal(t, wantErr, err, "%s", data)
	require.Equal(t, want, got)

	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	wantErr = encoder.Encode(want)
	again, err := longjson.Append([]byte("kept"), got)
	require.Equal(t, wantErr, err)
	require.Equal(t, want, got, "encoding changed the value")
	if err == nil {
		separators := strings.NewReplacer("\u2028", `\u2028`, "\u2029", `\u2029`) // JSON allows them either way.
		require.Equal(t, separators.Replace("kept"+encoded.String()), separators.Replace(string(again)+"\n"))
	}
}

func FuzzSameAsEncodingJSON(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	good := []string{"a", "words, and more words", "界", "😀", "<", "\u2028", "\x7f", `\n`, `\"`, `\\`, `\/`, `\b`, `\u0001`, `\u00e9`, `\ud83d\ude00`}
	odd := []string{`"`, `\`, "\n", "\xff", `\x`, `\u12`, `\u+123`, `\ud83d`, `\ude00\ud83d`, `\ufffd`}
	for _, form := range []string{
		`@`, `{"Text":@,"text":@}`, `{"Raw": [@, {@:1}], "Any": {"a":[@,1]}}`, `{"List":[null,{"Text":@},{"Map":{"a":@,"b":""}}]}`,
		`{"Map":{@:@}}`, `{"Array":[@]}`, `{"Shout":@}`, `{"Promoted":@}`, `{"Unknown":@,"Text":@}`, `{"Bytes":@}`, `{"Text":@`, `{"List":@,"Text":@}`,
	} {
		for _, last := range append(odd, good[:5]...) {
			var text string
			for len(text) < 300 {
				text += good[random.IntN(len(good))]
			}
			f.Add([]byte(strings.ReplaceAll(form, "@", `"`+text+last+`"`)))
		}
	}
	digits := strings.Repeat("1234", 100)
	for _, data := range []string{`{"Bytes":"@"}`, `{"Number":"@"}`, `{"Quoted":"\"@\""}`, `{"Quoted":"@"}`} {
		f.Add([]byte(strings.ReplaceAll(data, "@", digits)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sameAsEncodingJSON[sample](t, data)
		sameAsEncodingJSON[any](t, data)
		sameAsEncodingJSON[json.RawMessage](t, data)
	})
}

func TestAValueWithNoJSONFormIsStillRefused(t *testing.T) {
	long := strings.Repeat("x", 1000)
	cycle := &sample{Text: long}
	cycle.List = []*sample{cycle, cycle}
	for _, value := range []any{cycle, json.RawMessage(`"` + long + "\n\""), json.RawMessage(`["` + long + `"`)} {
		_, err := longjson.Append(nil, value)
		assert.Error(t, err)
	}
}
