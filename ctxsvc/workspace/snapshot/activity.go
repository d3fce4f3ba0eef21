package snapshot

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Author is who wrote a file. No system records that, so it is told from the time.
type Author int

// The authors.
const (
	Agent  Author = iota
	Person        // It was written while the agent waited for its model.
	Either        // It was written during a long command, or beside background work.
)

const (
	// BriefMs is the longest call whose changes are all taken for its own.
	BriefMs = 1000
	// LagMs allows for the kernel's coarse clock, which dates a write a little before it happened.
	LagMs = 50
)

// Span is a stretch of time, in Unix milliseconds.
type Span struct{ From, To int64 }

func (s Span) holds(time, margin int64) bool { return s.From-margin < time && time < s.To+margin }

// Call is a call that could write files.
type Call struct {
	Span
	Input string // It is the command or the path, and matters only if the call was not brief.
	File  string // If it is set, the call wrote no other.
}

// IsBrief reports whether a person would hardly have saved a file during the call.
func (c Call) IsBrief() bool { return c.To-c.From <= BriefMs }

// Activity is what agents did during a recording.
type Activity struct {
	Span  // It ends at the present.
	Idle  []Span
	Calls []Call
}

// AuthorOf judges a file by the time of its last change. One that is older than the recording has only been moved.
func (a Activity) AuthorOf(file string, written int64) Author {
	wrote := func(c Call) bool {
		if c.File != "" && c.File != file {
			return false
		}
		if c.IsBrief() {
			return c.holds(written, 2*LagMs)
		}
		atEdge := Span{c.From, c.From}.holds(written, BriefMs) || Span{c.To, c.To}.holds(written, BriefMs)
		return atEdge && names(c.Input, path.Base(file))
	}
	switch {
	case written < a.From:
		return Agent
	case slices.ContainsFunc(a.Idle, func(s Span) bool { return s.holds(written, 0) }):
		return Person
	case slices.ContainsFunc(a.Calls, wrote):
		return Agent
	}
	return Either
}

// names reports whether input has name as a word of its own.
func names(input, name string) bool {
	isPart := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) }
	parts := strings.Split(" "+input+" ", name)
	for i, after := range parts[1:] {
		before := parts[i]
		if before != "" && after != "" && before == strings.TrimRightFunc(before, isPart) &&
			after == strings.TrimLeftFunc(after, isPart) {
			return true
		}
	}
	return false
}

// Shifted returns the activity as another machine sees it, whose clock is ahead by so much. That is
// too rough to be sure of a person's work, so it has no idle spans.
func (a Activity) Shifted(by int64) Activity {
	shifted := Activity{Span: Span{a.From + by, a.To + by}}
	for _, c := range a.Calls {
		c.Span = Span{c.From + by, c.To + by}
		shifted.Calls = append(shifted.Calls, c)
	}
	return shifted
}
