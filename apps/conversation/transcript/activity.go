package transcript

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/search"
	"github.com/dsh-go/dsh/ctxsvc/person/todo"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Activity is a [Transcript] with what a richer front end shows around it. Each
// part has a Rev, the seq of the last event that changed it, so that a reader can
// ask for only what is new. The zero value is empty.
type Activity struct {
	Transcript
	Marks  []Mark // one for each item
	Spans  []Span
	Runs   []*Run
	Todos  []todo.Item // of the latest turn
	Stats  Stats
	Wait   Wait
	Folded int // how many events have been added

	step    int
	request *int            // the span of the model request in flight
	calls   map[string]int  // the spans of the tool calls in flight
	runners map[string]bool // the plugins that have logged a run
}

// Mark places an item.
type Mark struct {
	Rev  int
	Step int // of its turn; 0 between steps
}

// The lanes of a trajectory.
const (
	InputLane = "input"
	ModelLane = "model"
	ToolLane  = "tool"
)

// Span is a stretch of time in one lane.
type Span struct {
	session.Step
	Rev    int    `json:"-"`
	Lane   string `json:"lane"`
	Seq    int    `json:"seq"`
	Label  string `json:"label"`
	Start  int64  `json:"start"`          // Unix milliseconds
	First  int64  `json:"first,omitzero"` // when the model began to answer
	End    int64  `json:"end,omitzero"`   // 0 while it lasts
	Failed bool   `json:"failed,omitzero"`

	Usage   *llm.Usage `json:"usage,omitzero"`   // of a model request
	Subject string     `json:"subject,omitzero"` // of a tool call, or the start of a reply
}

// Wait is how things stand with the model. It is zero while nothing is awaited from one.
type Wait struct {
	Since   int64      `json:"since,omitzero"`   // when the request was sent, or last heard from
	Began   bool       `json:"began,omitzero"`   // The reply has begun.
	Retries int        `json:"retries,omitzero"` // of this step
	Until   int64      `json:"until,omitzero"`   // when a pause ends, which may be that of a descendant
	Code    fault.Code `json:"code,omitzero"`    // of the failure that caused the pause
}

// Stats sums up the model requests that were answered.
type Stats struct {
	Requests  int   `json:"requests"`
	WaitingMs int64 `json:"waitingMs"` // until the first chunk of each
	ModelMs   int64 `json:"modelMs"`
}

// CatchUp adds the events of a log that it has yet to see.
func (a *Activity) CatchUp(log []session.Event) {
	settled := settledPart(log)
	for ; a.Folded < len(log); a.Folded++ {
		e := log[a.Folded]
		if session.AssistantChunk.Is(e) {
			if a.request != nil && a.Spans[*a.request].First == 0 {
				a.Spans[*a.request].First = e.Time
			}
			if a.Folded >= settled {
				a.Wait.Since, a.Wait.Began = e.Time, true
				a.Add(e)
			}
			continue
		}
		if e.SurfaceOp == nil || !e.SurfaceOp.Replace {
			a.addOne(e)
		}
	}
}

func (a *Activity) addOne(e session.Event) {
	changed := a.Add(e)
	for _, i := range changed {
		if i == len(a.Marks) {
			a.Marks = append(a.Marks, Mark{Step: a.step})
		}
		a.Marks[i].Rev = e.Seq
		if item := a.Items[i]; item.Kind == Retry {
			a.pause(item)
		}
	}
	switch e.Type {
	case string(session.TurnStart):
		a.Todos = nil
	case string(session.Rewound):
		a.Todos = nil
		for i := range a.Marks {
			a.Marks[i].Rev = e.Seq
		}
	case string(todo.Written):
		list, _ := todo.Written.Read(e)
		a.Todos = list.Todos
	case string(session.StepStart):
		a.step++
		a.Wait = Wait{Since: e.Time}
		a.request = new(a.open(e, ModelLane, a.Model))
	case string(session.AssistantMessage):
		a.describeReply(changed)
		a.endRequest(e, false)
	case "llm/retry":
		a.Wait.Retries++
	case string(session.StepEnd):
		a.endRequest(e, true)
	case string(session.TurnEnd):
		a.step, a.Wait = 0, Wait{}
	case string(session.UserMessage):
		for _, i := range changed {
			label := cmp.Or(a.Items[i].Name, text.Line(text.Clip(a.Items[i].Text, 200), 80))
			a.close(e, a.open(e, InputLane, label), false)
		}
	case string(session.ToolCall):
		call, _ := session.ToolCall.Read(e)
		if a.calls == nil {
			a.calls = map[string]int{}
		}
		a.calls[call.CallID] = a.open(e, ToolLane, call.Name)
		for _, i := range a.pending {
			if a.Items[i].ID == call.CallID {
				a.Spans[len(a.Spans)-1].Subject = a.Items[i].Call.Subject
			}
		}
	case string(session.ToolResult):
		for _, i := range changed {
			if span, ok := a.calls[a.Items[i].ID]; ok {
				fellShort := func(run *Run) bool { return run.Item == i && run.FellShort() }
				a.close(e, span, a.Items[i].Failed || slices.ContainsFunc(a.Runs, fellShort))
				delete(a.calls, a.Items[i].ID)
			}
		}
	default:
		a.addRunEvent(e)
	}
}

func (a *Activity) open(e session.Event, lane, label string) int {
	step := session.Step{Turn: a.turn, Step: a.step}
	a.Spans = append(a.Spans, Span{Step: step, Rev: e.Seq, Lane: lane, Seq: e.Seq, Label: label, Start: e.Time})
	return len(a.Spans) - 1
}

func (a *Activity) close(e session.Event, span int, failed bool) {
	s := &a.Spans[span]
	s.Rev, s.End, s.Failed = e.Seq, e.Time, failed
}

func (a *Activity) pause(retry Item) {
	a.Wait.Until, a.Wait.Code = retry.Time+int64(retry.DelayMs), retry.Code
	if a.request != nil { // The next attempt begins when the pause ends.
		a.Wait.Since, a.Wait.Began = a.Wait.Until, false
	}
}

func (a *Activity) describeReply(items []int) {
	if a.request == nil {
		return
	}
	span := &a.Spans[*a.request]
	span.Usage = a.replyUsage
	for _, i := range items {
		if a.Items[i].Kind == Assistant {
			span.Subject = text.Line(text.Clip(a.Items[i].Text, 200), 120)
		}
	}
}

func (a *Activity) endRequest(e session.Event, failed bool) {
	if a.request == nil {
		return
	}
	a.close(e, *a.request, failed)
	s := &a.Spans[*a.request]
	s.Label, a.request, a.Wait = a.Model, nil, Wait{}
	if !failed {
		a.Stats.Requests++
		a.Stats.WaitingMs += cmp.Or(s.First, s.End) - s.Start
		a.Stats.ModelMs += s.End - s.Start
	}
}

// Summary returns one line on what an event holds.
func Summary(e session.Event) string {
	const limit = 160
	content := search.TextWithOutput(e)
	if session.UserMessage.Is(e) {
		if message, _ := session.UserMessage.Read(e); message != nil {
			content = llm.Join(message.Content, llm.Text)
		}
	}
	if content == "" {
		content = string(e.Data[:min(len(e.Data), 4*limit)])
	}
	return text.Line(text.Clip(content, 2*limit), limit)
}
