package fstool

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

func soup(r *rand.Rand, most int, pieces ...string) string {
	var out strings.Builder
	for range r.IntN(most + 1) {
		out.WriteString(pieces[r.IntN(len(pieces))])
	}
	return out.String()
}

func TestReplaceKeepsLineEnds(t *testing.T) {
	for _, c := range [][4]string{
		{"\uFEFFa\r\nb\r\n", "a\nb", "a\nnew\nb", "\uFEFFa\r\nnew\r\nb\r\n"},
		{"\uFEFFa\n", "\uFEFFa", "b", "\uFEFFb\n"},
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"one\r\ntwo\nthree\r\nfour\r\nfive\n", "one\ntwo\nthree", "1\ntwo\n3\n3.5", "1\r\ntwo\n3\r\n3.5\r\nfour\r\nfive\n"},
		{"a\nb\r\nc\nd", "a\n", "", "b\r\nc\nd"},
	} {
		got, err := replace(c[0], c[1], c[2], false)
		require.NoError(t, err)
		assert.Equal(t, c[3], got)
	}
}

func TestReplaceIsPlainReplacementButForLineEnds(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		pieces := []string{"a", "é", "\n", "\r\n"}
		content, old, replacement := soup(r, 30, pieces...), "a"+soup(r, 2, pieces...), soup(r, 5, pieces...)
		got, err := replace(content, old, replacement, true)
		if first := strings.Index(withLF(content), withLF(old)); first < 0 {
			require.ErrorIs(t, err, fs.EditNotFound)
		} else {
			require.Equal(t, strings.ReplaceAll(withLF(content), withLF(old), withLF(replacement)), withLF(got), "seed %d", seed)
			require.Equal(t, content[:first], got[:first], "seed %d", seed)
		}
	}
}

func TestAWindowIsTheSameHoweverTheFileArrives(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		content := soup(r, 30, "a", "é", "😀😀😀😀", "\n", "\r\n") + soup(r, 1, "", "", "\xe2\x82", "\xffa")
		var file io.Reader = strings.NewReader(soup(r, 1, bom) + content)
		if seed%2 == 0 {
			file = iotest.OneByteReader(file)
		}
		got, limit := window{Offset: 1 + r.IntN(5)}, 1+r.IntN(5)
		want := got
		for text := range strings.Lines(withLF(content)) {
			if want.TotalLines++; want.TotalLines >= want.Offset && len(want.Lines) < limit {
				if text = strings.TrimSuffix(text, "\n"); utf8.RuneCountInString(text) > 4 {
					text = string([]rune(text)[:4]) + "... (line truncated to 4 chars)"
				}
				want.Lines = append(want.Lines, line{want.TotalLines, text})
			}
		}
		if err := got.fill(&textReader{ctx: t.Context(), file: file}, 0, bounds{lines: limit, bytes: 1000, lineChars: 4}); !utf8.ValidString(content) {
			require.ErrorIs(t, err, fs.NotText, "seed %d", seed)
		} else if require.NoError(t, err); content != "" {
			require.Equal(t, want, got, "seed %d", seed)
		}
	}
}

func FuzzReplace(f *testing.F) {
	f.Add("\uFEFFone\r\ntwo\nthree\r\n", "e\ntwo", "é\n\n2")
	f.Fuzz(func(t *testing.T, content, old, replacement string) {
		all := content + "|" + old + "|" + replacement
		// A lone CR may come to stand before a line feed, and a leading mark is not matched.
		if old == "" || !utf8.ValidString(all) || strings.Contains(withLF(all), "\r") || strings.HasPrefix(old, bom) {
			return
		}
		got, err := replace(content, old, replacement, true)
		if !strings.Contains(withLF(content), withLF(old)) {
			require.ErrorIs(t, err, fs.EditNotFound)
			return
		}
		require.NoError(t, err)
		require.Equal(t, strings.ReplaceAll(withLF(content), withLF(old), withLF(replacement)), withLF(got))
	})
}
