package web

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/web/markdown"
	"github.com/dsh-go/dsh/ctxsvc/goal"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/transcript"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	pageItems    = 80
	previewChars = 20_000 // of an item's input or output; the rest is fetched on request
)

// update brings a tab's copy of a session up to date. Every part says where it
// goes, so applying one twice does no harm.
type update struct {
	Visit  int             `json:"visit"`
	Reset  bool            `json:"reset,omitzero"` // forget what came before
	From   int             `json:"from"`           // the first item that the tab now has
	Items  []item          `json:"items,omitzero"`
	Spans  []placed[span]  `json:"spans,omitzero"`
	Runs   []run           `json:"runs,omitzero"`
	Draft  json.RawMessage `json:"draft,omitzero"`
	Status json.RawMessage `json:"status,omitzero"`
	Events int             `json:"events"`
}

type span = transcript.Span

type placed[T any] struct {
	At    int `json:"at"`
	Value T   `json:"value"`
}

type item struct {
	transcript.Item
	At       int             `json:"at"`
	Step     int             `json:"step,omitzero"`
	Markdown []markdown.Node `json:"markdown,omitzero"`
	Clipped  bool            `json:"clipped,omitzero"`
}

type run struct {
	*transcript.Run
	At      int                        `json:"at"`
	Changed []placed[transcript.Entry] `json:"changed"`
}

type draft struct {
	Reasoning string          `json:"reasoning,omitzero"`
	Markdown  []markdown.Node `json:"markdown,omitzero"`
}

// follower is one tab's view of one session. It never opens the session, so looking
// starts nothing.
type follower struct {
	*server
	id       string
	visit    int
	markdown markdown.Parser

	header    session.Header
	log       []session.Event
	live      *session.Session // whose log that is; nil if it came from the store
	stamp     int64            // of the stored log when it was read
	problem   error
	elsewhere bool // another process is in a turn of it

	fold   *transcript.Activity
	ledger goal.Ledger
	gauge  gauge

	from          int // the first item that the tab has
	sent, spans   int // the revisions that it has
	draft, status latest
}

// read takes the log from memory if it is live, and otherwise from the store if
// that has changed. It reports whether what was folded before still stands.
func (f *follower) read() (continues bool) {
	sessions, err := apps.Need(f.c(), session.Key)
	if err != nil {
		f.problem, f.stamp = err, 0
		return f.fold != nil
	}
	if live := sessions.Get(f.id); live != nil {
		continues = live == f.live
		f.header, f.log, f.live, f.problem, f.stamp, f.elsewhere = live.Header(), live.Events(), live, nil, 0, false
		return continues
	}
	summary, _ := sessions.Store().Stat(f.id) // reading gives the same error
	if f.live == nil && f.fold != nil && f.stamp == summary.UpdatedAt && (!f.elsewhere || f.leased(sessions)) {
		return true
	}
	f.header, f.log, f.problem = sessions.Read(f.id)
	f.live, f.stamp = nil, summary.UpdatedAt
	// A turn that is open in the store was cut short, unless another process is in it.
	closing, _ := session.Repair(f.log)
	if f.elsewhere = len(closing) > 0 && f.leased(sessions); !f.elsewhere {
		f.log = append(f.log, closing...)
	}
	return false
}

func (f *follower) leased(sessions *session.Service) bool {
	f.agents.starting.Lock() // so that the trial cannot make our own resume fail
	defer f.agents.starting.Unlock()
	lease, err := sessions.Store().Acquire(f.id)
	if err == nil {
		err = lease.Close()
	}
	return errors.Is(err, session.Locked)
}

func (f *follower) next(wanted watch) *update {
	first := f.fold == nil
	u := &update{Visit: f.visit, Reset: !f.read()}
	if u.Reset {
		f.fold, f.ledger, f.gauge = new(transcript.Activity), goal.Ledger{}, gauge{}
		f.sent, f.spans, f.draft, f.status = 0, 0, nil, nil
	}
	for _, e := range f.log[f.fold.Folded:] {
		_ = f.ledger.Fold(e) // the goal service reports a damaged history when it is used
	}
	if f.fold.CatchUp(f.log); f.live == nil && !f.elsewhere && u.Reset {
		f.fold.Interrupt(0)
	}
	had := f.from
	if u.Reset {
		had = math.MaxInt
	}
	if wanted.From >= 0 {
		f.from = min(wanted.From, len(f.fold.Items))
	} else if u.Reset {
		f.from = max(0, len(f.fold.Items)-pageItems)
	}
	for i := f.from; i < len(f.fold.Items); i++ {
		if i < had || f.fold.Marks[i].Rev >= f.sent {
			u.Items = append(u.Items, f.show(i))
		}
	}
	u.Runs = f.runs(had)
	if wanted.Trajectory {
		u.Spans, f.spans = since(f.fold.Spans, f.spans, func(s span) int { return s.Rev }), len(f.log)
	}
	reasoning, reply := f.fold.Draft()
	u.Draft = f.draft.changed(draft{tail(reasoning), f.markdown.Parse(reply)})
	// The first frame does not wait for the meter.
	if f.measure(); !first {
		f.weigh()
	}
	u.Status = f.status.changed(f.describe())
	u.From, u.Events, f.sent = f.from, len(f.log), len(f.log)
	return u
}

// runs returns the changes to the runs among the tab's items, which began at had.
func (f *follower) runs(had int) (runs []run) {
	for i, r := range f.fold.Runs {
		rev := f.sent
		if max(r.Item, 0) < had {
			rev = 0
		}
		if max(r.Item, 0) >= f.from && r.Rev >= rev {
			runs = append(runs, run{r, i, since(r.Entries, rev, func(e transcript.Entry) int { return e.Rev })})
		}
	}
	return runs
}

func since[T any](all []T, rev int, revOf func(T) int) (changed []placed[T]) {
	for i, value := range all {
		if revOf(value) >= rev {
			changed = append(changed, placed[T]{i, value})
		}
	}
	return changed
}

func (f *follower) show(at int) item {
	whole := f.fold.Items[at]
	shown := item{Item: whole, At: at, Step: f.fold.Marks[at].Step}
	if whole.Kind == transcript.Assistant || whole.Kind == transcript.Compaction {
		shown.Markdown = f.markdown.Parse(whole.Text)
		return shown
	}
	shown.Input, shown.Text = text.Clip(whole.Input, previewChars), text.Clip(whole.Text, previewChars)
	shown.Clipped = shown.Input != whole.Input || shown.Text != whole.Text
	return shown
}

func tail(s string) string {
	return strings.ToValidUTF8(s[max(0, len(s)-previewChars):], "")
}

type itemRef struct {
	ref
	At int `json:"at"`
}

// item returns the whole of an item that was clipped.
func (s *server) item(_ context.Context, in itemRef) (transcript.Item, error) {
	_, events, err := s.inspect(in.Session)
	if items := transcript.Of(events).Items; in.At >= 0 && in.At < len(items) {
		return items[in.At], nil
	}
	return transcript.Item{}, errors.Join(err, errors.New("there is no such item"))
}
