package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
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
	if err != nil || open.at.Turn == 0 {
		return nil, err
	}
	var closing []Event
	for _, id := range open.unanswered {
		closing = append(closing, open.resultFor(id, len(events)+len(closing)))
	}
	if open.at.Step > 0 {
		closing = append(closing, Event{Type: string(StepEnd), Data: jsonx.Must(open.at)})
	}
	interrupted := TurnEnded{open.at.Turn, Ending{Kind: Interrupted}}
	closing = append(closing, Event{Type: string(TurnEnd), Data: jsonx.Must(interrupted)})
	for i := range closing {
		closing[i].Seq = len(events) + i
		closing[i].Time = events[len(events)-1].Time
	}
	return closing, nil
}

// openTurn is what the end of a log leaves unfinished.
type openTurn struct {
	at         Step           // zero where no turn, or no step, is open
	unanswered []string       // the ids of the step's calls that have no result
	started    map[string]int // the seq at which each call was taken up
	recovery   string         // the advice of the call that was running
}

func findOpenTurn(events []Event) (*openTurn, error) {
	open := &openTurn{started: map[string]int{}}
	from := len(events) - 1
	for from >= 0 && !TurnStart.Is(events[from]) && !TurnEnd.Is(events[from]) && !StepStart.Is(events[from]) {
		from--
	}
	if from < 0 || TurnEnd.Is(events[from]) {
		return open, nil
	}
	if err := events[from].decode(&open.at); err != nil {
		return nil, err
	}
	for _, e := range events[from+1:] {
		if err := open.fold(e); err != nil {
			return nil, err
		}
	}
	return open, nil
}

// resultFor returns the event, to go at seq, that answers a call for the dead process.
func (open *openTurn) resultFor(callID string, seq int) Event {
	e := Event{Type: string(ToolResult), SurfaceOp: new(SurfaceOp)}
	text, cause := notStartedText, ResultError{"ToolNotStartedError", ToolNotStarted}
	if callSeq, started := open.started[callID]; started {
		text = strings.TrimSpace(unknownText + " " + open.recovery)
		cause = ResultError{"ToolOutcomeUnknownError", ToolOutcomeUnknown}
		e.Sources = []int{callSeq}
	}
	message := llm.NewToolResult(callID, text, true)
	message.ID = fmt.Sprintf("interrupted-tool-result-%s-%d", callID, seq)
	e.Data = jsonx.Must(Result{Step: open.at, Message: message, Error: &cause})
	return e
}

func (open *openTurn) fold(e Event) error {
	switch {
	case StepEnd.Is(e):
		open.at.Step, open.unanswered = 0, nil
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
		open.recovery, _ = Recovery.Read(e) // The result is sound without it.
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
