package js

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dop251/goja"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzDecode holds the fast JSON.parse to goja's own.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`[{"a":1,"\u0061":[-0,1e2]},{"a":"四","__proto__":null,"1":true}]`, `{"a"}`, `{1:2}`, `"\ud800"`, `[1,]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		if data == "" || len(data) > 2000 || !utf8.ValidString(data) {
			t.Skip()
		}
		c := newCodec(goja.New())
		want, wantErr := c.slowParse(nil, c.vm.ToValue(data))
		var got goja.Value
		thrown := c.vm.Try(func() { got = c.decode([]byte(data)) })
		require.Equal(t, wantErr != nil, thrown != nil)
		if wantErr == nil {
			assert.Equal(t, must(c.stringify(nil, want)).String(), must(c.stringify(nil, got)).String())
		}
	})
}

// FuzzCompile checks that a script compiles or is refused as a syntax error.
func FuzzCompile(f *testing.F) {
	for _, seed := range []string{"const n: number = 1\r\nreturn n as any", "return `${Intl.x}`", "}); (function () {", "enum A { b }\u2028let = ="} {
		f.Add(seed, strings.Contains(seed, " "))
	}
	f.Fuzz(func(t *testing.T, written string, typed bool) {
		if len(written) > 500 || !utf8.ValidString(written) {
			t.Skip()
		}
		if _, err := compile("fuzz", written, typed); err != nil {
			assert.ErrorIs(t, err, Syntax)
		}
	})
}
