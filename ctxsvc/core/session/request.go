package session

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// PastRequest is one attempt at a step, rebuilt from the log.
type PastRequest struct {
	Step
	Seq     int // of the first event after it was sent
	Request *llm.Request
	// Answered is false when the log holds nothing of a reply, because the turn
	// was cut short. Such a request may never have left.
	Answered bool
}

// Requests rebuilds the requests of a log's steps in order, retries included.
// Side requests, such as those for titles and summaries, are not among them.
func Requests(header Header, events []Event) iter.Seq2[PastRequest, error] {
	return func(yield func(PastRequest, error) bool) {
		r := rebuilder{id: header.ID}
		for i, e := range events {
			sent, err := r.fold(e)
			if err != nil {
				yield(PastRequest{}, damaged(header.ID, i, e, err))
				return
			}
			if sent && r.preamble != nil && !yield(r.request(i, !TurnEnd.Is(e)), nil) {
				return
			}
		}
		if r.attempt == attemptDue && r.preamble != nil {
			yield(r.request(len(events), false), nil)
		}
	}
}

// Request returns the nth of [Requests], counting from 1.
func Request(header Header, events []Event, n int) (*llm.Request, error) {
	count := 0
	for past, err := range Requests(header, events) {
		count++
		if count == n || err != nil {
			return past.Request, err
		}
	}
	return nil, NotFound.Errorf("session %s has no request %d: it made %d", header.ID, n, count)
}

// rebuilder follows a log as the loop wrote it. No event says that a request was
// sent: one is due from the start of a step or a retry, and shows by its first chunk.
type rebuilder struct {
	id       string
	surface  Surface
	preamble *Preamble
	step     Step
	attempt  attemptState
}

type attemptState int

const (
	attemptNone      attemptState = iota
	attemptDue                    // about to start, or yet to be answered
	attemptStreaming              // its chunks are arriving
	attemptEnded                  // its last chunk is logged, but no message
)

// fold reports whether e is the first trace of a request.
func (r *rebuilder) fold(e Event) (sent bool, err error) {
	switch {
	case StepStart.Is(e):
		r.attempt = attemptDue
		r.step, err = StepStart.Read(e)
	case e.Type == "llm/retry-started":
		r.attempt = attemptDue
	case RequestHeader.Is(e):
		change, err := RequestHeader.Read(e)
		if change.Reason == HeaderLost {
			err = errors.New("the store has lost its system prompt and tools")
		}
		r.preamble = change.Header
		return false, err
	case AssistantChunk.Is(e):
		sent = r.attempt != attemptStreaming
		r.attempt = attemptStreaming
		if bytes.Contains(e.Data, []byte(llm.Finish)) { // This spares decoding nearly every chunk.
			var chunk Chunk
			if chunk, err = AssistantChunk.Read(e); chunk.Chunk.Type == llm.Finish {
				r.attempt = attemptEnded
			}
		}
	case StepEnd.Is(e) && r.attempt != attemptDue:
		r.attempt = attemptNone
	case TurnEnd.Is(e):
		// A request that fails logs a last chunk, so an error here came before sending.
		end, err := TurnEnd.Read(e)
		sent = r.attempt == attemptDue && end.Reason.Kind != Errored
		r.attempt = attemptNone
		return sent, err
	default:
		if AssistantMessage.Is(e) {
			r.attempt = attemptNone
		} else if r.attempt == attemptEnded && e.SurfaceOp != nil {
			// A message after a failed attempt can only be meant for a further one.
			r.attempt = attemptDue
		}
		err = r.surface.Fold(e)
	}
	return sent, err
}

func (r *rebuilder) request(seq int, answered bool) PastRequest {
	p := r.preamble
	request := &llm.Request{
		Config:    p.Config,
		System:    p.System,
		Tools:     p.Tools,
		Messages:  slices.Clip(r.surface.Messages),
		SessionID: r.id,
	}
	return PastRequest{r.step, seq, request, answered}
}
