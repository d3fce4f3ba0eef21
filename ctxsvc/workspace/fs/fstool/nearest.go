package fstool

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

const (
	maxNearestBytes     = 4 << 20
	maxNearestLines     = 64 // Each is a bit of [trigram.lines].
	maxNearestLineChars = 400
)

// trigram is three bytes that follow one another in the wanted text, white space aside.
type trigram struct {
	lines   uint64 // These lines of the wanted text have it.
	counted int    // It is the number of the last line of the file that had it.
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), "") }

// nearest shows the lines of content that are most like wanted, or gives "" if none are much like it.
func nearest(content, wanted string) string {
	if len(content)+len(wanted) > maxNearestBytes {
		return ""
	}
	lines := strings.Split(strings.TrimSuffix(strings.TrimPrefix(content, bom), "\n"), "\n")
	wantedLines := strings.Split(strings.Trim(wanted, "\n"), "\n")
	wantedLines = wantedLines[:min(len(wantedLines), maxNearestLines)]
	start, ok := align(lines, wantedLines)
	if !ok {
		return ""
	}
	var out strings.Builder
	out.WriteString("\nThe nearest match:")
	for i := max(start-1, 0); i < min(start+len(wantedLines)+1, len(lines)); i++ {
		fmt.Fprintf(&out, "\n%d: %s", i+1, clip([]byte(lines[i]), maxNearestLineChars))
	}
	return out.String()
}

// align finds where wanted would start among lines, in one pass: each trigram that two lines
// share is a vote for the start that puts them side by side. That may be before the first line.
func align(lines, wanted []string) (start int, ok bool) {
	trigrams, possible := map[string]*trigram{}, 0
	for j, line := range wanted {
		for rest := squeeze(line); len(rest) >= 3; rest = rest[1:] {
			if trigrams[rest[:3]] == nil {
				trigrams[rest[:3]] = new(trigram)
			}
			if t := trigrams[rest[:3]]; t.lines&(1<<j) == 0 {
				t.lines |= 1 << j
				possible++
			}
		}
	}
	votes := make([]int, len(wanted)+len(lines))
	for i, line := range lines {
		for rest := squeeze(line); len(rest) >= 3; rest = rest[1:] {
			t := trigrams[rest[:3]]
			if t == nil || t.counted == i+1 {
				continue
			}
			t.counted = i + 1
			for set := t.lines; set != 0; set &= set - 1 {
				votes[len(wanted)+i-bits.TrailingZeros64(set)]++
			}
		}
	}
	most := slices.Max(votes)
	return slices.Index(votes, most) - len(wanted), 3*most > possible
}
