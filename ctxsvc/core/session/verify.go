package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

func checkKnown(id string, e Event) error {
	if !e.Ignorable && !Required(e.Type) {
		const message = "session %s holds event %d of type %.80q, which this version of dsh does not know: upgrade dsh"
		return Unsupported.Errorf(message, id, e.Seq, e.Type)
	}
	return nil
}

func damaged(id string, n int, e Event, cause error) error {
	return Corrupt.Errorf("session %s is damaged at event %d (%.80s): %w", id, n, e.Type, cause)
}

// Verify checks every rule of a log, and returns how many of its events come
// before the first that breaks one. The last turn may be open.
func Verify(header Header, events []Event) (good int, err error) {
	if err := CheckVersion("session "+header.ID, header.Version, FormatVersion); err != nil {
		return 0, err
	}
	v := verifier{surface: Surface{private: true}}
	for i, e := range events {
		if err := v.surface.admit(header.ID, i, e); err != nil {
			return i, err
		} else if err := v.check(e); err != nil {
			return i, damaged(header.ID, i, e, err)
		}
	}
	if header.SeedLength < 0 || header.SeedLength > len(events) || header.DelegationDepth < 0 {
		err = Corrupt.Errorf("session %s has a damaged header: it claims depth %d and %d inherited events, of %d",
			header.ID, header.DelegationDepth, header.SeedLength, len(events))
	}
	return len(events), err
}

type verifier struct {
	surface     Surface
	open        Step // zero where none is open
	last        Step // the latest to have started
	hasPreamble bool
	unanswered  []string // the calls of the open step
}

func (v *verifier) check(e Event) error {
	if !jsontext.Value(e.Data).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return errors.New("its payload is not JSON")
	}
	if e.SurfaceOp != nil && e.SurfaceOp.Replace {
		if ToolResult.Is(e) { // The surface has checked that it answers the same call.
			return nil
		}
		return v.checkPairs()
	}
	switch {
	case Rewound.Is(e) && v.open != Step{}:
		return fmt.Errorf("it comes in %s", describe(v.open))
	case Rewound.Is(e):
		return v.checkPairs()
	case TurnStart.Is(e), TurnEnd.Is(e), StepStart.Is(e), StepEnd.Is(e):
		return v.checkBracket(e)
	case RequestHeader.Is(e):
		change, err := RequestHeader.Read(e)
		v.hasPreamble = change.Header != nil
		if err == nil && !v.hasPreamble {
			err = errors.New("it holds no header")
		}
		return err
	case UserMessage.Is(e):
		return v.checkMessage(llm.User)
	case AssistantChunk.Is(e):
		chunk, err := AssistantChunk.Read(e)
		if err != nil {
			return err
		}
		return v.checkInside(chunk.Step)
	case AssistantMessage.Is(e):
		return v.checkReply(e)
	case ToolCall.Is(e):
		return v.checkCall(e)
	case ToolResult.Is(e):
		return v.checkResult(e)
	}
	return nil
}

func (v *verifier) checkReply(e Event) error {
	reply, err := AssistantMessage.Read(e)
	if err != nil {
		return err
	}
	if !v.hasPreamble {
		return errors.New("no request header comes before it")
	}
	if err := v.checkInside(reply.Step); err != nil {
		return err
	}
	return v.checkMessage(llm.Assistant)
}

func (v *verifier) checkCall(e Event) error {
	call, err := ToolCall.Read(e)
	if err != nil {
		return err
	}
	if !slices.Contains(v.unanswered, call.CallID) {
		return fmt.Errorf("call %q is not one that awaits a result", call.CallID)
	}
	return v.checkInside(call.Step)
}

func (v *verifier) checkResult(e Event) error {
	result, err := ToolResult.Read(e)
	if err != nil {
		return err
	}
	if m := result.Message; !m.IsToolResult() || m.Content[0].ToolCallID != m.Source.CallID {
		return errors.New("it must hold one tool-result block, for the call that its source names")
	}
	if err := v.checkInside(result.Step); err != nil {
		return err
	}
	return v.checkMessage(llm.User)
}

// checkBracket checks that turns and steps are numbered in order and nest.
func (v *verifier) checkBracket(e Event) error {
	at, err := Type[Step](e.Type).Read(e)
	if err != nil {
		return err
	}
	was := v.open
	betweenSteps := was.Turn > 0 && was.Step == 0
	var inOrder bool
	switch {
	case TurnStart.Is(e):
		inOrder = was.Turn == 0 && at == Step{Turn: v.last.Turn + 1}
		v.open, v.last = at, at
	case StepStart.Is(e):
		inOrder = betweenSteps && at == Step{was.Turn, v.last.Step + 1}
		v.open, v.last = at, at
	case StepEnd.Is(e):
		inOrder = was.Step > 0 && at == was
		v.open.Step = 0
	case TurnEnd.Is(e):
		inOrder = betweenSteps && at == was
		v.open = Step{}
		_, err = TurnEnd.Read(e)
	}
	if !inOrder {
		return fmt.Errorf("it is for %s, but comes in %s", describe(at), describe(was))
	}
	if len(v.unanswered) > 0 {
		return fmt.Errorf("call %q has no result", v.unanswered[0])
	}
	return err
}

func describe(at Step) string {
	switch {
	case at == Step{}:
		return "no turn"
	case at.Step == 0:
		return fmt.Sprintf("turn %d", at.Turn)
	}
	return fmt.Sprintf("turn %d, step %d", at.Turn, at.Step)
}

func (v *verifier) checkInside(at Step) error {
	if at != v.open || at.Step == 0 {
		return fmt.Errorf("it is for %s, but comes in %s", describe(at), describe(v.open))
	}
	return nil
}

// checkMessage checks the message that was just appended to the surface.
func (v *verifier) checkMessage(role llm.Role) (err error) {
	message := v.surface.Nodes[len(v.surface.Nodes)-1].Message
	if message.Role != role {
		return fmt.Errorf("its role is %q, not %q", message.Role, role)
	}
	v.unanswered, err = pair(v.unanswered, message)
	return err
}

// checkPairs checks that a replacement has parted no call from its result.
func (v *verifier) checkPairs() (err error) {
	var unanswered []string
	for _, message := range v.surface.Messages {
		if unanswered, err = pair(unanswered, message); err != nil {
			return err
		}
	}
	if !slices.Equal(unanswered, v.unanswered) {
		return errors.New("it parts a tool call from its result")
	}
	return nil
}

// pair returns the calls that await a result after message. Providers accept
// nothing but results while any does.
func pair(unanswered []string, message *llm.Message) ([]string, error) {
	if message.IsToolResult() {
		at := slices.Index(unanswered, message.Content[0].ToolCallID)
		if at < 0 {
			return nil, fmt.Errorf("the result for %q has no call", message.Content[0].ToolCallID)
		}
		return slices.Delete(unanswered, at, at+1), nil
	} else if len(unanswered) > 0 {
		return nil, fmt.Errorf("call %q has no result", unanswered[0])
	}
	for _, block := range message.Content {
		if block.Type == llm.ToolCall {
			unanswered = append(unanswered, block.ID)
		}
	}
	return unanswered, nil
}
