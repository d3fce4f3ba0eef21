package subprocess

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTailWhateverTheWritesAndReads(t *testing.T) {
	dir := t.TempDir()
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := strings.Repeat("aé中😀", random.IntN(30))
		tail := &Tail{Limit: 8 + random.IntN(100), SpillLimit: 200, Spill: func() (*os.File, error) { return os.CreateTemp(dir, "") }}
		var taken string
		var cut bool
		take := func() Output {
			output := tail.Take()
			require.LessOrEqual(t, len(output.Text), tail.Limit, "seed %d", seed)
			require.NotContains(t, output.Text, "\uFFFD", "seed %d", seed)
			taken, cut = taken+output.Text, cut || output.Truncated
			return output
		}
		for rest := whole; rest != ""; {
			n, err := tail.Write([]byte(rest[:min(len(rest), 1+random.IntN(40))]))
			require.NoError(t, err)
			if rest = rest[n:]; seed%2 == 0 && random.IntN(2) == 0 {
				take()
			}
		}
		require.NoError(t, tail.Close())
		last := take()
		require.Equal(t, cut, taken != whole, "seed %d", seed)
		require.True(t, strings.HasSuffix(whole, last.Text), "seed %d", seed)
		require.Equal(t, last.Truncated && len(whole) <= 200, last.SpillPath != "", "seed %d", seed)
		if last.SpillPath != "" {
			saved, err := os.ReadFile(last.SpillPath)
			require.NoError(t, err)
			require.Equal(t, whole, string(saved), "seed %d", seed)
		}
	}
}
