package snapshot

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Author is who wrote a file. It is told from the writes that were seen and, for a call whose
// writes could not be, from the time.
type Author int

// The authors.
const (
	Agent  Author = iota
	Person        // It was written while the agent waited for its model.
	Either        // It was written while agents worked, but not by anything that was seen.
)

const (
	// BriefMs is how long a write may take, and the longest unseen call whose changes are all taken for its own.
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
	Seen  bool   `json:"-"` // All that it wrote is in [Activity.Writes].
}

// IsBrief reports whether a person would hardly have saved a file during the call.
func (c Call) IsBrief() bool { return c.To-c.From <= BriefMs }

// Activity is what agents did during a recording.
type Activity struct {
	Span  // It ends at the present.
	Idle  []Span
	Calls []Call
	// Writes holds by path what agents were seen to write. It is nil if nothing could be seen.
	Writes map[string]Write `json:"-"`
}

// Write is what agents did to a path.
type Write struct {
	Last  int64 // This is when the latest write began.
	Moved int64 // This is when it was last renamed from or to, with all beneath it.
	// Crossed says that a write replaced what [Either] had written.
	Crossed bool
}

// AuthorOf judges a file by the time of its last change. One that is older than the recording has only been moved.
func (a Activity) AuthorOf(file string, written int64) Author {
	switch {
	case written < a.From && !a.Writes[file].Crossed:
		return Agent
	case slices.ContainsFunc(a.Idle, func(s Span) bool { return s.holds(written, 0) }):
		return Person
	case a.Writes[file].Crossed:
		return Either
	case a.sawWrite(file, written),
		slices.ContainsFunc(a.Calls, func(c Call) bool { return a.wrote(c, file, written) }):
		return Agent
	}
	return Either
}

// sawWrite reports whether a write accounts for a change. What was made elsewhere and moved is older than the move.
func (a Activity) sawWrite(file string, written int64) bool {
	last := a.Writes[file].Last
	return last-LagMs < written && written < last+BriefMs || written < a.lastMoved(file)+LagMs
}

// lastMoved returns when an agent last renamed a file or a directory above it, or zero.
func (a Activity) lastMoved(file string) (moved int64) {
	for ; len(file) > 1; file = path.Dir(file) {
		moved = max(moved, a.Writes[file].Moved)
	}
	return moved
}

// wrote reports whether a call accounts for a change that no write does.
func (a Activity) wrote(c Call, file string, written int64) bool {
	atStart, atEnd := Span{c.From, c.From}.holds(written, BriefMs), Span{c.To, c.To}.holds(written, BriefMs)
	switch {
	case c.Seen: // It may have kept the file open, as for its output.
		return atEnd && c.holds(a.Writes[file].Last, 1)
	case c.IsBrief():
		return c.holds(written, 2*LagMs)
	}
	return (atStart || atEnd) && names(c.Input, path.Base(file))
}

// MayHaveTouched reports whether an agent may have made a change that has no time, such as a deletion.
func (a Activity) MayHaveTouched(file string) bool {
	_, written := a.Writes[file]
	return written || a.Writes == nil || a.lastMoved(file) != 0 ||
		slices.ContainsFunc(a.Calls, func(c Call) bool { return !c.Seen })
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
		shifted.Calls = append(shifted.Calls, Call{Span: Span{c.From + by, c.To + by}, Input: c.Input})
	}
	return shifted
}
