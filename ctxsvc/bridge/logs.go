package bridge

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/owned"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	logPageEvents = 4096
	// storePoll is how often a follower looks for what another process has logged.
	storePoll = time.Second
	// keepUnfinished is how long a stored log is kept for the next of its pages.
	keepUnfinished = 10 * time.Second
)

// logReader gives guests pages of logs.
type logReader struct {
	// unfinished is the stored log whose last page was cut short. Without it each page would read all again.
	unfinished atomic.Pointer[storedLog]
}

type storedLog struct {
	summary session.Summary
	events  []session.Event
}

func (r *logReader) read(ctx context.Context, guest wasm.Caller, query wire.LogQuery) (none wire.LogPage, _ error) {
	// A guest may hear of a short run's last turn only as dsh stops, when the service has already gone.
	calling := agent.From(ctx)
	isCalling := calling != nil && (query.Session == "" || query.Session == calling.ID())
	if isCalling && slices.Contains(guest.Grants, historyGrant) {
		return pageOf(calling.Session().Events(), query), nil
	}
	a, err := archiveOf(guest)
	if err != nil {
		return none, err
	}
	summary, err := a.find(ctx, query.Session)
	if err != nil {
		return none, err
	}
	return r.page(a, summary, query)
}

func (r *logReader) page(a archive, summary session.Summary, query wire.LogQuery) (wire.LogPage, error) {
	if live := a.Get(summary.Header.ID); live != nil {
		return pageOf(live.Events(), query), nil
	}
	log := r.unfinished.Load()
	if log == nil || log.summary != summary {
		_, events, err := a.Read(summary.Header.ID)
		if err != nil {
			return wire.LogPage{}, err
		}
		log = &storedLog{summary, events}
	}
	page := pageOf(log.events, query)
	if !page.More {
		r.unfinished.CompareAndSwap(log, nil)
	} else if r.unfinished.Swap(log) != log {
		time.AfterFunc(keepUnfinished, func() { r.unfinished.CompareAndSwap(log, nil) })
	}
	return page, nil
}

func asksFor(query wire.LogQuery, e session.Event) bool {
	return slices.Contains(query.Only, e.Type) || len(query.Only) == 0 && !session.AssistantChunk.Is(e)
}

func pageOf(events []session.Event, query wire.LogQuery) wire.LogPage {
	from, end := max(query.From, 0), len(events)
	if query.Turn > 0 {
		from, end = max(from, turnStart(events, query.Turn)), turnStart(events, query.Turn+1)
	}
	page := wire.LogPage{Next: max(from, end)}
	limit, size := min(cmp.Or(max(query.Limit, 0), logPageEvents), logPageEvents), 0
	for _, e := range events[min(from, end):end] {
		if !asksFor(query, e) {
			continue
		}
		if len(page.Events) == limit || size >= pageBytes {
			page.Next, page.More = e.Seq, true
			break
		}
		entry := wire.LogEntry{Type: e.Type, Seq: e.Seq, Time: e.Time, Data: e.Data, Text: owned.Words(e)}
		page.Events = append(page.Events, entry)
		size += len(entry.Data) + len(entry.Text)
	}
	return page
}

// turnStart returns the seq at which a turn starts, or the length of the log. The latest turns are found soonest.
func turnStart(events []session.Event, turn int) int {
	start := len(events)
	for _, e := range slices.Backward(events) {
		if !session.TurnStart.Is(e) {
			continue
		}
		if begun, _ := session.TurnStart.Read(e); begun.Turn < turn {
			break
		}
		start = e.Seq
	}
	return start
}

func (r *logReader) follow(ctx context.Context, guest wasm.Caller, query wire.LogQuery) (none wire.LogPage, _ error) {
	a, err := archiveOf(guest)
	if err != nil {
		return none, err
	}
	summary, err := a.find(ctx, query.Session)
	if err != nil {
		return none, err
	}
	query.Session = summary.Header.ID
	appended := wake.New()
	watching, err := guest.Context.Effect("following", func(c *cordis.Context) error {
		return session.Appended.On(c, func(added session.Appending) error {
			if added.Session.ID() == query.Session && asksFor(query, added.Event) {
				appended.Send()
			}
			return nil
		})
	})
	if err != nil {
		return none, err
	}
	defer watching.Dispose()
	return r.await(ctx, guest, query, appended)
}

// await looks again whenever this process logs something, and now and then for what others have.
func (r *logReader) await(
	ctx context.Context, guest wasm.Caller, query wire.LogQuery, appended wake.Signal,
) (none wire.LogPage, _ error) {
	var seen [2]int64 // when the session was last active, at the last two reads
	for poll := time.Tick(storePoll); ; {
		a, err := archiveOf(guest) // A reload may have replaced the service.
		if err != nil {
			return none, err
		}
		summary, err := a.stat(query.Session)
		if err != nil {
			return none, err
		}
		// Events of the same millisecond may be stored apart, so an unchanged time is believed only the second time.
		if summary.UpdatedAt != seen[0] || summary.UpdatedAt != seen[1] || a.Get(query.Session) != nil {
			seen = [2]int64{summary.UpdatedAt, seen[0]}
			page, err := r.page(a, summary, query)
			if err != nil {
				return none, err
			} else if len(page.Events) > 0 {
				return page, flush(a, query)
			}
			query.From = page.Next
		}
		select {
		case <-appended:
		case <-poll:
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
}

// flush keeps a follower's place from getting ahead of what would survive a crash. Chunks come too fast for that.
func flush(a archive, query wire.LogQuery) error {
	live := a.Get(query.Session)
	if live == nil || slices.Contains(query.Only, string(session.AssistantChunk)) {
		return nil
	}
	return live.Flush()
}
