package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// The codes of the results that repair writes.
const (
	ToolNotStarted     fault.Code = "TOOL_NOT_STARTED"
	ToolOutcomeUnknown fault.Code = "TOOL_OUTCOME_UNKNOWN"
)

const (
	notStartedText = "Error: dsh stopped before this tool call began. Nothing was done, so it is safe to repeat."
	unknownText    = "Error: dsh stopped while this tool call was running, so it may or may not have taken effect. " +
		"Repeat it only if that is harmless; otherwise check the current state or ask the user first."
)

// Recovery is what a running tool call wants its result to add if dsh dies before it ends.
const Recovery Type[string] = "tool/recovery"

// Repair returns the events that close a turn which a crash left open, so that
// every tool call has a result. A log with no open turn needs none.
func Repair(events []Event) ([]Event, error) {
	open, err := findOpenTurn(events)
	if err != nil || open.Turn == 0 {
		return nil, err
	}
	var closing []Event
	add := func(e Event, payload any) {
		e.Seq, e.Time, e.Data = len(events)+len(closing), events[len(events)-1].Time, jsonx.Must(payload)
		closing = append(closing, e)
	}
	for _, id := range open.unanswered {
		e := Event{Type: string(ToolResult), SurfaceOp: new(SurfaceOp)}
		text, cause := notStartedText, ResultError{"ToolNotStartedError", ToolNotStarted}
		if seq, started := open.started[id]; started {
			text, cause, e.Sources = strings.TrimSpace(unknownText+" "+open.recovery), ResultError{"ToolOutcomeUnknownError", ToolOutcomeUnknown}, []int{seq}
		}
		message := llm.NewToolResult(id, text, true)
		message.ID = fmt.Sprintf("interrupted-tool-result-%s-%d", id, len(events)+len(closing))
		add(e, Result{Step: open.Step, Message: message, Error: &cause})
	}
	if open.Step.Step > 0 {
		add(Event{Type: string(StepEnd)}, open.Step)
	}
	add(Event{Type: string(TurnEnd)}, TurnEnded{open.Turn, Ending{Kind: Interrupted}})
	return closing, nil
}

type openTurn struct {
	Step       // zero where none is open
	unanswered []string
	started    map[string]int
	recovery   string
}

func findOpenTurn(events []Event) (open openTurn, err error) {
	from := len(events) - 1
	for from >= 0 && !TurnStart.Is(events[from]) && !TurnEnd.Is(events[from]) && !StepStart.Is(events[from]) {
		from--
	}
	if from < 0 || TurnEnd.Is(events[from]) {
		return open, nil
	}
	open.started = map[string]int{}
	open.Step, err = StepStart.Read(events[from])
	for _, e := range events[from+1:] {
		if err == nil {
			err = open.fold(e)
		}
	}
	return open, err
}

func (open *openTurn) fold(e Event) error {
	switch {
	case StepEnd.Is(e):
		open.Step.Step, open.unanswered = 0, nil
	case AssistantMessage.Is(e):
		reply, err := AssistantMessage.Read(e)
		if err != nil || reply.Message == nil {
			return err
		}
		for _, block := range reply.Message.Content {
			if block.Type == llm.ToolCall {
				open.unanswered = append(open.unanswered, block.ID)
			}
		}
	case Recovery.Is(e):
		open.recovery, _ = Recovery.Read(e) // the result is sound without it
	case ToolCall.Is(e):
		call, err := ToolCall.Read(e)
		open.started[call.CallID] = e.Seq
		return err
	case ToolResult.Is(e) && e.SurfaceOp != nil && !e.SurfaceOp.Replace:
		open.recovery = ""
		result, err := ToolResult.Read(e)
		if err != nil || result.Message == nil {
			return err
		}
		if at := slices.Index(open.unanswered, result.Message.Source.CallID); at >= 0 {
			open.unanswered = slices.Delete(open.unanswered, at, at+1)
		}
	}
	return nil
}
