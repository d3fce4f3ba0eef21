package web

import (
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/markdown"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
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
	Card     *card           `json:"card,omitzero"`
}

type run struct {
	*transcript.Run
	At      int                        `json:"at"`
	Changed []placed[transcript.Entry] `json:"changed"`
}

type draft struct {
	Reasoning string          `json:"reasoning,omitzero"`
	Markdown  []markdown.Node `json:"markdown,omitzero"`
	Wait      transcript.Wait `json:"wait,omitzero"`
}

// status is the conversation's, with its asks as the page draws them.
type status struct {
	conversation.Status
	Asks []ask `json:"asks"`
}

// follower works out what one tab lacks of one session.
type follower struct {
	view     *conversation.View
	fold     *transcript.Activity // the view's transcript
	visit    int
	markdown markdown.Parser

	started bool // The tab has had a frame.
	from    int  // the first item that the tab has
	sent
}

// sent is how much of the view the tab has.
type sent struct {
	itemsRev, spansRev int
	draft, status      lastSent
}

func newFollower(view *conversation.View, visit int) *follower {
	return &follower{view: view, fold: view.Transcript(), visit: visit}
}

func (f *follower) next(wanted watch) *update {
	u := &update{Visit: f.visit, Reset: f.view.Refresh()}
	had := f.from
	if u.Reset {
		f.sent, had = sent{}, math.MaxInt
	}
	if wanted.From >= 0 {
		f.from = min(wanted.From, len(f.fold.Items))
	} else if u.Reset {
		f.from = f.firstPage(wanted.Seq)
	}
	u.From, u.Events = f.from, f.view.Revision()
	u.Items, u.Runs = f.items(had), f.runs(had)
	f.itemsRev = f.view.Revision()
	if wanted.Trajectory {
		u.Spans = since(f.fold.Spans, f.spansRev, func(s span) int { return s.Rev })
		f.spansRev = f.view.Revision()
	}
	reasoning, reply := f.fold.Draft()
	u.Draft = f.draft.changed(draft{tail(reasoning), f.markdown.Parse(reply), f.fold.Wait})
	if f.started { // The first frame does not wait for the meter.
		f.view.MeasureContext()
	}
	f.started = true
	now := f.view.Status()
	u.Status = f.status.changed(status{now, showAsks(now.Asks)})
	return u
}

// firstPage returns where the last page begins, or an earlier one that has the items of an event.
func (f *follower) firstPage(seq int) int {
	const itemsAbove = 20
	from := len(f.fold.Items) - pageItems
	if at := slices.IndexFunc(f.fold.Items, func(i transcript.Item) bool { return i.Seq == seq }); seq > 0 && at >= 0 {
		from = min(from, at-itemsAbove)
	}
	return max(0, from)
}

// items returns the changes to the tab's items, which began at had.
func (f *follower) items(had int) (items []item) {
	for i := f.from; i < len(f.fold.Items); i++ {
		if i < had || f.fold.Marks[i].Rev >= f.itemsRev {
			items = append(items, f.show(i))
		}
	}
	return items
}

// runs returns the changes to the runs among the tab's items, which began at had.
func (f *follower) runs(had int) (runs []run) {
	for i, r := range f.fold.Runs {
		rev := f.itemsRev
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
	shown.Card = showCard(&f.markdown, whole.Meta)
	shown.Clipped = shown.Input != whole.Input || shown.Text != whole.Text
	return shown
}

func tail(s string) string {
	return strings.ToValidUTF8(s[max(0, len(s)-previewChars):], "")
}
