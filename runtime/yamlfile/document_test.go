package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASyntaxErrorHasALineAndARemedy(t *testing.T) {
	for source, says := range map[string]string{
		"a:\n\tb: hunter2\n":            "line 2: .*indent with spaces",
		"```yaml\na: hunter2\n```\n":    "line 1: .*remove the ``` lines",
		"a:\u00a0hunter2\nb: 1\nc: 2\n": "line 1: .*no-break spaces",
	} {
		_, err := Parse("file", []byte(source))
		require.Regexp(t, says, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTooManyKeysAreRefusedBeforeTheyAreCompared(t *testing.T) {
	_, err := Parse("file", []byte("a:\n"+strings.Repeat("  key: 1\n", maxKeys)))
	require.EqualError(t, err, "file: it has over 10000 keys")
}

// FuzzEdit checks that setting one key changes no other, or else is refused.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{"", "# mine", "~", "{}", "b: {c: , d}", "a: 1 # why\r\nb: {c: [1, 2]}\r\n", "a: &x {n: 1}\nb: *x\nc:\n  <<: *x\n", "b: |\n  text\n\n1: 2\n"} {
		f.Add(seed, "a", " two\nlines")
	}
	f.Fuzz(func(t *testing.T, source, key, value string) {
		document, err := Parse("file", []byte(source))
		if err != nil {
			require.ErrorContains(t, err, "file: ")
			return
		}
		document.Values[key] = value
		want := fmt.Sprintf("%#v", document.Values)
		if edited, err := document.render(); err == nil {
			again, err := Parse("file", edited)
			require.NoError(t, err)
			require.Equal(t, want, fmt.Sprintf("%#v", again.Values), "%q", edited)
		}
	})
}
