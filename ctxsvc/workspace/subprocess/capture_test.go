package subprocess

import (
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
)

type tempFile struct{ *os.File }

func (f tempFile) Remove() error { return os.Remove(f.Name()) }

func spillIn(dir string) func() (spill.File, error) {
	return func() (spill.File, error) {
		file, err := os.CreateTemp(dir, "")
		if err != nil {
			return nil, err
		}
		return tempFile{file}, nil
	}
}

func TestCaptureWhateverTheWritesAndReads(t *testing.T) {
	dir, gap := t.TempDir(), regexp.MustCompile(`\n\[\.\.\. \d+ bytes omitted \.\.\.]\n`)
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := strings.Repeat("aé中😀", random.IntN(30))
		capture := &Capture{Limit: 8 + random.IntN(100), SpillLimit: 200}
		capture.Spill = spillIn(dir)
		var taken string
		var cut bool
		take := func() Output {
			output, _ := capture.Take()
			kept := gap.ReplaceAllString(output.Text, "")
			require.LessOrEqual(t, len(kept), capture.Limit, "seed %d", seed)
			require.NotContains(t, kept, "\uFFFD", "seed %d", seed)
			taken, cut = taken+kept, cut || output.Truncated
			return output
		}
		for rest := whole; rest != ""; {
			n, err := io.WriteString(capture.Stdout(), rest[:min(len(rest), 1+random.IntN(40))])
			require.NoError(t, err)
			if rest = rest[n:]; seed%2 == 0 && random.IntN(2) == 0 {
				take()
			}
		}
		require.NoError(t, capture.Close())
		last := take()
		require.Equal(t, cut, taken != whole, "seed %d", seed)
		if seed%2 == 1 {
			ends := gap.Split(last.Text, 2)
			require.True(t, strings.HasPrefix(whole, ends[0]), "seed %d", seed)
			require.True(t, strings.HasSuffix(whole, ends[len(ends)-1]), "seed %d", seed)
		}
		require.Equal(t, last.Truncated && len(whole) <= 200, last.SpillPath != "", "seed %d", seed)
		if last.SpillPath != "" {
			saved, err := os.ReadFile(last.SpillPath)
			require.NoError(t, err)
			require.Equal(t, whole, string(saved), "seed %d", seed)
		}
	}
}

func TestTheStreamsShareALimitAndAFile(t *testing.T) {
	capture := &Capture{Limit: 1000, SharedLimit: 40, SpillLimit: 1000}
	capture.Spill = spillIn(t.TempDir())
	many := strings.Repeat("out\n", 20)
	_, _ = io.WriteString(capture.Stdout(), "fir")
	_, _ = io.WriteString(capture.Stderr(), "error\n")
	_, _ = io.WriteString(capture.Stdout(), "st\n"+many+"last")
	require.NoError(t, capture.Close())
	stdout, stderr := capture.Take()
	require.Equal(t, "first\nout\nout\n[... 60 bytes omitted ...]\nout\nout\nout\nlast", stdout.Text)
	require.Equal(t, Output{Text: "error\n"}, stderr)
	saved, err := os.ReadFile(stdout.SpillPath)
	require.NoError(t, err)
	require.Equal(t, "error\nfirst\n"+many+"last", string(saved))
}
