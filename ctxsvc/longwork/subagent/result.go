package subagent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
)

// StopReason is how a child ended.
type StopReason string

// The stop reasons.
const (
	Completed StopReason = "completed"
	Aborted   StopReason = "aborted"
	Errored   StopReason = "error"
	MaxTokens StopReason = "max-tokens"
	Refusal   StopReason = "refusal"
)

// Result is what came of a task. A child's failure is an ordinary result.
type Result struct {
	StopReason StopReason
	Output     string          // Output holds its last words, even after a failure.
	Structured json.RawMessage // Structured is its value, if a schema was given.
	Cause      *fault.Error    // Cause is set unless it completed.
	Tokens     int             // Tokens is what its requests cost, where that is known.
	// Work is what an isolated child changed, even if it failed. Whoever started it passes it to [Service.Merge].
	Work worktree.Work
}

// Stopped returns the result of a child that ended for a reason which explains itself.
func Stopped(reason StopReason) Result {
	result := Result{StopReason: reason}
	switch reason {
	case MaxTokens:
		result.Cause = &fault.Error{Code: "MAX_TOKENS", Message: "the child ran out of output tokens"}
	case Aborted:
		result.Cause = &fault.Error{Code: llm.Cancelled, Message: "the child was stopped"}
	case Refusal:
		result.Cause = &fault.Error{Code: "REFUSED", Message: "the child or a policy refused the task"}
	}
	return result
}

// Failed returns the result of a child that an error ended.
func Failed(err error) Result { return Result{StopReason: Errored, Cause: fault.From(err)} }

// Outcome reads what came of a child's own events.
func Outcome(events []session.Event) Result {
	result := Failed(errors.New("the child never finished a turn"))
	var (
		output   string
		tokens   int
		streamed []session.Event // These came since the last message.
	)
	for _, e := range events {
		switch {
		case session.AssistantChunk.Is(e):
			streamed = append(streamed, e)
		case session.AssistantMessage.Is(e):
			if reply, err := session.AssistantMessage.Read(e); err == nil {
				output, streamed = cmp.Or(reply.Message.Text(), output), streamed[:0]
				tokens += cmp.Or(reply.Usage, new(llm.Usage)).Total()
			}
		case session.TurnEnd.Is(e):
			ended, _ := session.TurnEnd.Read(e)
			result = resultOf(ended.Reason)
		}
	}
	if output == "" {
		output = lastAttempt(streamed)
	}
	result.Output, result.Tokens = output, tokens
	return result
}

// lastAttempt recovers what a request that failed had said so far.
func lastAttempt(chunks []session.Event) string {
	var parts []string
	for i, e := range slices.Backward(chunks) {
		logged, _ := session.AssistantChunk.Read(e)
		if logged.Chunk.Type == llm.Finish && i < len(chunks)-1 {
			break
		}
		if logged.Chunk.Type == llm.TextDelta {
			parts = append(parts, logged.Chunk.Text)
		}
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

const maxCauseChars = 1000 // That is at most 4 KiB.

func resultOf(ending session.Ending) Result {
	switch {
	case ending.Kind == session.Completed:
		return Stopped(Completed)
	case ending.Kind == session.MaxTokens:
		return Stopped(MaxTokens)
	case ending.Kind == session.Aborted:
		return Stopped(Aborted)
	case ending.Kind == session.Blocked:
		return Stopped(Refusal)
	case ending.Error != nil:
		return Failed(ending.Error.Code.Errorf("%s", text.Clip(ending.Error.Message, maxCauseChars)))
	}
	return Failed(fmt.Errorf("the child's turn ended as %s", ending.Kind))
}
