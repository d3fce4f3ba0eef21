package gitignore

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Any pattern can be tried on any path, and a path whose bytes are all escaped matches itself.
func FuzzPattern(f *testing.F) {
	f.Add(`**/a[!b-d[:alpha:]]?\*/*/**`, "x/a1z*/y/z", false)
	f.Fuzz(func(t *testing.T, text, path string, fold bool) {
		names := strings.Split(path, "/")
		if p, ok := compile(text, fold); ok {
			p.matches(names)
		}
		own, ok := compile(regexp.MustCompile(`[*?\[\\]`).ReplaceAllString(path, `\$0`), fold)
		require.True(t, ok)
		require.True(t, own.matches(names))
	})
}
