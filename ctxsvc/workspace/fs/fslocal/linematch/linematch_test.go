package linematch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func matching(t *testing.T, expression, text string) (lines []string) {
	pattern, err := Compile(expression)
	require.NoError(t, err, expression)
	for start, line := range pattern.Matcher(t.Context()).Lines([]byte(text)) {
		require.True(t, strings.HasPrefix(text[start:], string(line)))
		lines = append(lines, string(line))
	}
	return lines
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func soup(r *rand.Rand, n int, choices ...string) string {
	var out strings.Builder
	for range n {
		out.WriteString(pick(r, choices...))
	}
	return out.String()
}

func expression(r *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(r, "a", "qz", "Q", "kZ", "zqa", " ", ".", `\w`, `\s`, `\W`, "[^a]", "[q-z]", "^", "$", `\b`, `\B`, "→", "")
	}
	a, b := expression(r, depth-1), expression(r, r.IntN(depth))
	return pick(r, a+b, a+b, "(?:"+a+"|"+b+")", "("+a+")"+pick(r, "*", "+", "?", "{2}", "{0,2}")+b, "(?i:"+a+")"+b)
}

func TestAgreesWithPackageRegexp(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		source := expression(r, r.IntN(4))
		reference := regexp.MustCompile(source)
		var text strings.Builder
		var want []string
		for range 30 {
			line := soup(r, r.IntN(6), "a", "q", "z", "qz", "QZ", "k", "Kz", "Z", " ", "→", "\xff", "\r.")
			if text.WriteString(line + pick(r, "\n", "\r\n")); reference.MatchString(line) {
				want = append(want, line)
			}
		}
		require.Equal(t, want, matching(t, source, text.String()), "seed %d: %s", seed, source)
	}
}

func TestFindsAnyOfSeveralWords(t *testing.T) {
	letters := []string{"e", "t", "s", "k", "E", "ſ", "é", "_"}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		words, shortest := make([]string, 1+r.IntN(8)), 1+r.IntN(18)
		for i := range words {
			words[i] = soup(r, shortest+r.IntN(3), letters...)
		}
		source := pick(r, "", "(?i)") + "(" + strings.Join(words, "|") + ")" + pick(r, "", "", "[et]", ".t", "+_")
		reference := regexp.MustCompile(source)
		var text strings.Builder
		var want []string
		for range 30 {
			word := pick(r, words...)
			line := soup(r, r.IntN(14), "x", "e") + pick(r, word, word[1:], strings.ToUpper(word)) + soup(r, r.IntN(3), letters...)
			if text.WriteString(line + "\n"); reference.MatchString(line) {
				want = append(want, line)
			}
		}
		require.Equal(t, want, matching(t, source, text.String()), "seed %d: %s", seed, source)
	}
}

func TestCommonAlternationsTakeOnePassAndNoDFA(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for _, source := range []string{"session|sensor|reader|create", "read(er|line)|listen|errors|iterate"} {
		pattern, err := Compile(source)
		require.NoError(t, err)
		assert.Len(t, pattern.finders, 1, source)
		assert.False(t, pattern.recheck, source)
		assert.Equal(t, []string{long + "reader"}, matching(t, source, long+"\n"+long+"reader\n"))
	}
}

func TestReadsPatternsAsRipgrepDoes(t *testing.T) {
	const text = "größe\n变量 = ٣\nÉCOLE\n\u212Aelvin\na]b\n"
	for source, want := range map[string][]string{
		`^gr\w+e$`:           {"größe"},
		`\<größe\>`:          {"größe"},
		`\bgr\b`:             nil,
		`\b变量\b\s=\s\d`:      {"变量 = ٣"},
		`(?i)école`:          {"ÉCOLE"},
		`(?i)kelvin`:         {"\u212Aelvin"},
		`\u00f6\u{df}`:       {"größe"},
		`^[]\w]{3}$`:         {"a]b"},
		`^[[:lower:]\d]\]\w`: {"a]b"},
	} {
		assert.Equal(t, want, matching(t, source, text), source)
	}
}

func TestRefusesWhatItCannotMatch(t *testing.T) {
	for source, problem := range map[string]string{
		`(\w`: "missing closing ): `(\\w`", `a\nb`: "line feed", `(?<=a)b`: "invalid", `[a-z&&[^b]]`: "&&", `\`: "trailing backslash",
		strings.Repeat("a", 70_000): "64 KiB",
	} {
		_, err := Compile(source)
		assert.ErrorContains(t, err, problem, source)
	}
}

func TestForgetsStatesWithoutLosingItsPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var text strings.Builder
	var want []string
	for range 300 {
		line := soup(r, 60, "a", "b")
		if text.WriteString(line + "\n"); line[len(line)-15] == 'a' {
			want = append(want, line)
		}
	}
	assert.Equal(t, want, matching(t, `[ac][ab]{14}$`, text.String()))
}

func TestLearnsAScriptAtOnce(t *testing.T) {
	pattern, err := Compile(`\w{31}`)
	require.NoError(t, err)
	var text []byte
	for r := rune(0x4e00); r < 0x5e00; r += 2 {
		text = fmt.Appendf(text, "%c%c\n", r, r+1)
	}
	matcher := pattern.Matcher(t.Context())
	for range matcher.Lines(text) {
		t.Fatal("no line is that long")
	}
	assert.Less(t, matcher.words, 20)
}

func TestLearnsNothingOnceItsContextHasEnded(t *testing.T) {
	pattern, err := Compile(`[a-m].{900}[A-H]`)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	matcher := pattern.Matcher(ctx)
	for range matcher.Lines([]byte(strings.Repeat("abxy", 100) + "\n")) {
		t.Fatal("nothing matches")
	}
	assert.Len(t, matcher.known, 1)
}

func FuzzLines(f *testing.F) {
	f.Add(`(?i)a+é|[^x-z]→$`, "xAÉ\r\nq→\n\xff\r.")
	f.Add(`^(foo|ba[rz]){2}\p{Han}?.$`, "foobar变量\nbazfoo")
	f.Fuzz(func(t *testing.T, expression, text string) {
		_, err := Compile(expression)
		translated, _ := translate(expression)
		// Package regexp knows only ASCII words.
		if err != nil || regexp.MustCompile(`\\[bB]`).MatchString(translated) && len(text) != utf8.RuneCountInString(text) {
			return
		}
		reference, err := regexp.Compile(translated)
		require.NoError(t, err)
		var want []string
		for line := range strings.Lines(text + "\n") {
			if line = strings.TrimSuffix(line[:len(line)-1], "\r"); reference.MatchString(line) {
				want = append(want, line)
			}
		}
		require.Equal(t, want, matching(t, expression, text+"\n"))
	})
}
