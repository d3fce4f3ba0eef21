package yamlfile

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzEdit checks that setting one key changes no other, or else is refused.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{"", "# mine", "~", "{}", "a: 1 # why\r\nb: {c: [1, 2]}\r\n", "a: &x {n: 1}\nb: *x\nc:\n  <<: *x\n", "b: |\n  text\n\n1: 2\n"} {
		f.Add(seed, "a", " two\nlines")
	}
	f.Fuzz(func(t *testing.T, source, key, value string) {
		document, err := parse("file", []byte(source))
		if err != nil {
			require.ErrorContains(t, err, "file: ")
			return
		}
		document.Values[key] = value
		want := fmt.Sprintf("%#v", document.Values)
		if edited, err := document.render(); err == nil {
			again, err := parse("file", edited)
			require.NoError(t, err)
			require.Equal(t, want, fmt.Sprintf("%#v", again.Values), "%q", edited)
		}
	})
}
