package undo

import (
	"math"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const maxInput = 4096 // bytes of a command

// diary follows what the agents of one recording do, so that a person's changes can be told from theirs.
type diary struct {
	since   int64
	ended   []snapshot.Call
	running map[*agent.Agent]snapshot.Call
	crowded bool // Background work may have written while the agent waited for its model.

	waits waits
	read  int // This many events of the log are in waits.

	sureUntil  int64     // What is written until then is taken for the last call's work.
	unreviewed bool      // Somebody else may have written to the workspace since it was last looked at.
	nextReview time.Time // While several agents work, looking takes no more than a fifth of the time.
}

// restart forgets all but the calls that are running.
func (d *diary) restart(turnStart int) {
	*d = diary{since: time.Now().UnixMilli(), running: d.running, read: max(turnStart, 0)}
	d.sureUntil = d.since + snapshot.LagMs
}

func (d *diary) beginCall(a *agent.Agent, call snapshot.Call) {
	if d.running == nil {
		d.running = map[*agent.Agent]snapshot.Call{}
	}
	d.endCall(a)
	call.Span = snapshot.Span{From: time.Now().UnixMilli()}
	d.running[a] = call
}

func (d *diary) endCall(a *agent.Agent) {
	call, ok := d.running[a]
	if !ok {
		return
	}
	delete(d.running, a)
	if call.To = time.Now().UnixMilli(); call.IsBrief() && call.File == "" {
		call.Input, d.sureUntil = "", call.To+2*snapshot.LagMs
	}
	d.ended = append(d.ended, call)
}

// during runs work of dsh's own, all of whose changes are the agent's however long it takes.
func (d *diary) during(work func()) {
	from := time.Now().UnixMilli()
	work()
	for to := time.Now().UnixMilli(); from <= to; from += snapshot.BriefMs {
		d.ended = append(d.ended, snapshot.Call{Span: snapshot.Span{From: from, To: min(to, from+snapshot.BriefMs)}})
	}
}

// noteGap is called before each call.
func (d *diary) noteGap() { d.unreviewed = d.unreviewed || time.Now().UnixMilli() > d.sureUntil }

// review calls look if the workspace may hold another's changes that a command would hide.
func (d *diary) review(look func() error) error {
	began := time.Now()
	if !d.unreviewed || len(d.running) > 0 && began.Before(d.nextReview) {
		return nil
	}
	err := look()
	d.unreviewed, d.nextReview = false, time.Now().Add(4*time.Since(began))
	return err
}

func (d *diary) activity(log []session.Event) snapshot.Activity {
	now := time.Now().UnixMilli()
	a := snapshot.Activity{Span: snapshot.Span{From: d.since, To: now}, Calls: slices.Clip(d.ended)}
	for _, call := range d.running {
		call.To = now
		a.Calls = append(a.Calls, call)
	}
	if d.waits.add(log[d.read:]); !d.crowded {
		a.Idle = d.waits.spans
	}
	d.read = len(log)
	return a
}

// waits are the times at which an agent only waited for its model, or for an approval.
type waits struct {
	spans []snapshot.Span
	asked int64
}

func (w *waits) add(events []session.Event) {
	for _, e := range events {
		if session.StepStart.Is(e) {
			w.asked = e.Time
		} else if session.AssistantMessage.Is(e) {
			w.until(w.asked, e.Time)
		}
	}
}

func (w *waits) until(from, to int64) {
	if to -= snapshot.LagMs; to > from {
		w.spans = append(w.spans, snapshot.Span{From: from, To: to})
	}
}

// arguments are those of a call that name the files which it writes.
type arguments struct {
	Command  string `json:"command"`
	FilePath string `json:"file_path"`
}

func argumentsOf(args []byte) arguments {
	known, _ := jsonx.Decode[arguments](args) // Other tools have neither.
	return known
}

func inputOf(args []byte) string {
	call := argumentsOf(args)
	return text.Clip(call.Command+" "+call.FilePath, maxInput)
}

// activityIn is all that is known of a recording that was open when dsh was killed: the log from its start.
// Whatever was written after the turn was last surely going on may be the person's.
func activityIn(log []session.Event) snapshot.Activity {
	a := snapshot.Activity{Span: snapshot.Span{From: log[0].Time, To: time.Now().UnixMilli()}}
	call, last := snapshot.Call{Span: a.Span}, log[0].Time
	if end := slices.IndexFunc(log, session.TurnStart.Is); end >= 0 {
		log = log[:end]
	}
	for _, e := range log {
		switch {
		case session.ToolCall.Is(e):
			logged, _ := session.ToolCall.Read(e) // One that cannot be read names no file.
			call.From, call.Input, last = e.Time, inputOf([]byte(logged.Arguments)), e.Time
		case session.ToolResult.Is(e):
			call.To = e.Time
			a.Calls = append(a.Calls, call)
		case session.StepStart.Is(e), session.AssistantMessage.Is(e):
			last = e.Time
		}
	}
	a.Idle = []snapshot.Span{{From: last, To: math.MaxInt64}}
	return a
}

func hasBackgroundWork(a *agent.Agent) (found bool) {
	a.Session().View(func(tx *session.Tx) {
		for kind, count := range a.Outstanding(tx) {
			found = found || kind != agent.RoundWork && count > 0
		}
	})
	return found
}
