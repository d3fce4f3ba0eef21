package session

import (
	"bytes"
	"iter"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/llm"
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
			made, err := r.fold(e)
			if err != nil {
				yield(PastRequest{}, damaged(header.ID, i, e, err))
				return
			}
			if made && r.preamble != nil && !yield(r.request(i, !TurnEnd.Is(e)), nil) {
				return
			}
		}
		if r.due && r.preamble != nil {
			yield(r.request(len(events), false), nil)
		}
	}
}

// Request returns the nth of [Requests], counting from 1.
func Request(header Header, events []Event, n int) (*llm.Request, error) {
	count := 0
	for past, err := range Requests(header, events) {
		if count++; count == n || err != nil {
			return past.Request, err
		}
	}
	return nil, NotFound.Errorf("session %s has no request %d: it made %d", header.ID, n, count)
}

type rebuilder struct {
	id        string
	surface   Surface
	preamble  *Preamble
	step      Step
	due       bool // an attempt is about to start, or has yet to be answered
	streaming bool
	failed    bool // the last attempt of the open step has ended without a message
}

// fold reports whether e is the first trace of a request.
func (r *rebuilder) fold(e Event) (made bool, err error) {
	switch {
	case StepStart.Is(e):
		r.step, err = StepStart.Read(e)
		r.due, r.streaming = true, false
	case StepEnd.Is(e):
		r.failed = false
	case e.Type == "llm/retry-started":
		r.due, r.streaming = true, false
	case RequestHeader.Is(e):
		var change HeaderChange
		change, err = RequestHeader.Read(e)
		r.preamble = change.Header
	case AssistantChunk.Is(e):
		made, r.due, r.streaming = !r.streaming, false, true
		if bytes.Contains(e.Data, []byte(llm.Finish)) { // spares decoding nearly every chunk
			var chunk Chunk
			chunk, err = AssistantChunk.Read(e)
			r.streaming = chunk.Chunk.Type != llm.Finish
			r.failed = !r.streaming
		}
	case TurnEnd.Is(e):
		// A request that fails logs a last chunk, so this error came before sending.
		var end TurnEnded
		end, err = TurnEnd.Read(e)
		made, r.due = r.due && end.Reason.Kind != Errored, false
	default:
		if AssistantMessage.Is(e) {
			r.due, r.failed = false, false
		} else if r.failed && e.SurfaceOp != nil { // only a further attempt has a use for it
			r.due = true
		}
		err = r.surface.Fold(e)
	}
	return made, err
}

func (r *rebuilder) request(seq int, answered bool) PastRequest {
	p := r.preamble
	request := &llm.Request{Config: p.Config, System: p.System, Tools: p.Tools, Messages: slices.Clip(r.surface.Messages), SessionID: r.id}
	return PastRequest{r.step, seq, request, answered}
}
