package js

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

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
