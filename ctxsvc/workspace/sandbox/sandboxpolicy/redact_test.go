package sandboxpolicy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRedaction(f *testing.F) {
	f.Add("export A=b URL=https://user:password@host\nset -gx TOKEN abcdefghij\n")
	f.Fuzz(func(t *testing.T, before string) {
		content := []byte(before + "\nexport GH_TOKEN=SEKRET-123\n")
		redacted := withoutSecretValues(content)
		require.Len(t, redacted, len(content))
		require.NotContains(t, string(redacted[len(before):]), "SEKRET")
	})
}
