package chat

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/chat/draw"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/wire"
)

const (
	// replayedItems is how much of a stored session is printed when it is opened.
	replayedItems = 200
	// endedRunLines is how many entries of a run are printed when it ends.
	endedRunLines = 30
	// silenceMs is how long the model may say nothing before the user is told.
	silenceMs = 15_000
)

// follower prints each part of a session once, when it can no longer change.
type follower struct {
	view   *conversation.View
	status conversation.Status

	next      int    // the first item that has not been printed
	lastSeq   int    // of the item before that
	streamed  string // the start of the reply in flight, which has been printed
	endedRuns map[runKey]bool
	expanded  int // how many items ctrl+o has shown since the last one came
	busySince int64
	unused    bool // This chat began the session, and nothing has happened in it.
}

type runKey struct {
	id    string
	start int64
}

// follow makes a session the one on the screen.
func (m *model) follow(id string, isNew bool) tea.Cmd {
	s := &follower{view: m.host.View(id), unused: isNew, endedRuns: map[runKey]bool{}}
	m.session, m.asking, m.panel, m.completion = s, nil, nil, completion{}
	s.view.Refresh()
	if skipped := len(s.view.Transcript().Items) - replayedItems; skipped > 0 {
		s.next, s.lastSeq = skipped, s.view.Transcript().Items[skipped-1].Seq
		m.note(fmt.Sprintf("%d earlier entries are not shown: dsh session show %s prints them all.", skipped, id))
		for _, run := range s.view.Transcript().Runs {
			s.endedRuns[runKey{run.ID, run.Start}] = run.Item < skipped && run.Outcome != ""
		}
	}
	return m.refresh()
}

// refresh takes in what has happened in the session.
func (m *model) refresh() tea.Cmd {
	s, now := m.session, time.Now()
	if s == nil || m.height == 0 {
		return nil
	}
	known := s.status.Problem.Text
	s.view.Refresh()
	s.view.MeasureContext()
	s.status = s.view.Status()
	_, m.paint.Cwd = launch.SplitPlace(s.status.Header.Cwd)
	m.look()
	if !m.busy() {
		s.busySince = 0
	} else if s.busySince == 0 {
		s.busySince = now.UnixMilli()
	}
	if problem := s.status.Problem.Text; problem != "" && problem != known {
		m.fail(errors.New(problem))
	}
	s.printItems(&m.paint, &m.printed)
	s.printRuns(&m.paint, &m.printed, len(s.view.Transcript().Items))
	s.printDraft(&m.paint, &m.printed)
	m.work = m.drawWork(now)
	m.showAsk()
	return nil
}

func (s *follower) printItems(paint *draw.Painter, out *scrollback) {
	items := s.view.Transcript().Items
	if s.next > len(items) || s.next > 0 && items[s.next-1].Seq != s.lastSeq {
		// The conversation was rewound. What has been printed cannot be taken back.
		s.next = sort.Search(len(items), func(i int) bool { return items[i].Seq > s.lastSeq })
	}
	for ; s.next < len(items) && !items[s.next].Pending; s.next++ {
		item := items[s.next]
		s.expanded = 0
		switch rest, begun := strings.CutPrefix(item.Text, s.streamed); {
		case item.UndoneAt != 0:
		case item.Kind == transcript.TurnEnd && item.Turn == s.view.Transcript().Turns:
			out.add(paint.Todos(s.status.Todos, len(s.status.Todos)))
			out.add(paint.Item(item))
		case item.Kind == transcript.Tool:
			out.addCall(paint.Item(item))
		case item.Kind != transcript.Assistant || s.streamed == "":
			out.add(paint.Item(item))
		case begun:
			out.add(paint.Reply(rest, false))
			s.streamed = ""
		default: // The reply is in several blocks, or is another attempt's.
			if s.streamed, begun = strings.CutPrefix(s.streamed, item.Text); !begun {
				out.add(paint.Item(item))
				s.streamed = ""
			}
		}
		s.printRuns(paint, out, s.next)
	}
	if s.next > 0 {
		s.lastSeq, s.unused = items[s.next-1].Seq, false
	}
}

// printRuns prints the runs that have ended, and that began no later than an item.
func (s *follower) printRuns(paint *draw.Painter, out *scrollback, upTo int) {
	for _, run := range s.view.Transcript().Runs {
		if key := (runKey{run.ID, run.Start}); run.Outcome != "" && run.Item <= upTo && !s.endedRuns[key] {
			s.endedRuns[key] = true
			out.add(paint.Run(run, endedRunLines, time.Now()))
		}
	}
}

// printDraft prints the finished blocks of the reply in flight, so that a long one can be read as it comes.
func (s *follower) printDraft(paint *draw.Painter, out *scrollback) {
	_, reply := s.view.Transcript().Draft()
	rest, continues := strings.CutPrefix(reply, s.streamed)
	if !continues {
		s.streamed = ""
	}
	if settled := draw.Settled(rest); settled > 0 && s.next == len(s.view.Transcript().Items) {
		out.add(paint.Reply(rest[:settled], s.streamed == ""))
		s.streamed += rest[:settled]
	}
}

func (s *follower) drawDraft(paint *draw.Painter, height int) []string {
	const thoughtBytes, thoughtLines = 2000, 3
	reasoning, reply := s.view.Transcript().Draft()
	if reply != "" {
		return paint.Reply(draw.Tail(reply[len(s.streamed):], height), s.streamed == "")
	}
	thought := strings.TrimSpace(reasoning)
	thought = thought[strings.LastIndex(thought, "\n\n")+1:]
	if thought == "" {
		return nil
	}
	thought = strings.ToValidUTF8(thought[max(0, len(thought)/thoughtBytes-1)*thoughtBytes:], "")
	lines := draw.Faint.And(draw.Italic).Wrap(strings.TrimSpace(thought), paint.Width-2)
	return draw.Hang("  ", tail(lines, thoughtLines))
}

// drawPending draws the calls and runs that are going on, and what is held up behind them.
func (s *follower) drawPending(paint *draw.Painter, running *outputs, now time.Time) (lines []string) {
	const maxItems = 8
	for _, item := range tail(s.view.Transcript().Items[s.next:], maxItems) {
		if isRun := item.Call.Kind == wire.WorkflowTool || item.Call.Kind == wire.LoopTool; isRun && s.hasRun() {
			continue
		}
		if item.Pending {
			lines = append(lines, paint.Call(item, draw.Spinner(now), ""))
			lines = append(lines, paint.Latest(running.of(s.view.ID(), item.ID))...)
		} else if drawn := paint.Item(item); len(drawn) > 0 {
			lines = append(lines, drawn[0])
		}
	}
	for _, run := range s.view.Transcript().Runs {
		if run.Outcome == "" {
			lines = append(lines, paint.Run(run, runLines, now)...)
		}
	}
	return lines
}

func (s *follower) hasRun() bool {
	return slices.ContainsFunc(s.view.Transcript().Runs, func(run *transcript.Run) bool { return run.Outcome == "" })
}

func (s *follower) doing(now int64) string {
	wait := s.view.Transcript().Wait
	switch reasoning, reply := s.view.Transcript().Draft(); {
	case wait.Until > now:
		return "Trying again in " + draw.Elapsed(now, wait.Until+999)
	case wait.Since > 0 && now-wait.Since > silenceMs:
		return "The model has been silent for " + draw.Elapsed(wait.Since, now)
	case s.status.Outstanding && s.hasBackground():
		return "Waiting for background work"
	case reasoning != "" && reply == "":
		return "Thinking"
	}
	return "Working"
}

// hasBackground reports whether work goes on in the background. Such work is listed first.
func (s *follower) hasBackground() bool {
	return s != nil && len(s.status.Background) > 0 && !s.status.Background[0].State.Final()
}

// expand prints all of the latest result or reasoning, and then of each one before it.
func (s *follower) expand(paint *draw.Painter) []string {
	skip := s.expanded
	for _, item := range slices.Backward(s.view.Transcript().Items[:s.next]) {
		if item.Kind != transcript.Tool && item.Kind != transcript.Reasoning {
			continue
		}
		if skip--; skip < 0 {
			s.expanded++
			return paint.Whole(item)
		}
	}
	return nil
}

// showsCommandSince reports whether a command is among the items from an index on.
func (s *follower) showsCommandSince(index int) bool {
	items := s.view.Transcript().Items
	isCommand := func(item transcript.Item) bool { return item.Kind == transcript.Command }
	return slices.ContainsFunc(items[min(index, len(items)):], isCommand)
}
