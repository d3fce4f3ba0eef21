package tools

import (
	"context"

	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Batch is a series of calls that are admitted and finished in order, while the
// bodies of neighbouring concurrent ones overlap.
type Batch struct {
	Calls <-chan *Call // closed after the last
	Limit int          // how many bodies may run at once
	Begin func(*Call)  // before a call's first stage
	End   func(*Call, Result)
}

type flight struct {
	call   *Call
	result Result
	done   bool
}

// RunBatch returns when every call has ended. Begin and End run on the calling
// goroutine, once for each call even after ctx ends.
func (s *Service) RunBatch(ctx context.Context, batch Batch) {
	var (
		next      *Call     // taken from Calls but not begun
		flights   []*flight // begun but not ended, in order
		running   int
		exclusive bool // the newest flight must run alone
	)
	landed := make(chan *flight)
	for batch.Calls != nil || next != nil || len(flights) > 0 {
		switch {
		case len(flights) > 0 && flights[0].done:
			f := flights[0]
			flights = flights[1:]
			batch.End(f.call, s.finish(agent.With(ctx, f.call.Agent), f.call, f.result))
		case next != nil && (len(flights) == 0 || !exclusive && running < batch.Limit && s.concurrent(next)):
			f, ctx := &flight{call: next}, agent.With(ctx, next.Agent)
			flights, exclusive, next = append(flights, f), !s.concurrent(next), nil
			batch.Begin(f.call)
			if refusal := s.admit(ctx, f.call); refusal != nil {
				f.result, f.done = *refusal, true
			} else if exclusive {
				f.result, f.done = s.execute(ctx, f.call), true
			} else {
				running++
				go func() { f.result = s.execute(ctx, f.call); landed <- f }()
			}
		default:
			calls := batch.Calls
			if next != nil {
				calls = nil
			}
			select {
			case f := <-landed:
				f.done, running = true, running-1
			case next = <-calls:
				if next == nil {
					batch.Calls = nil
				}
			}
		}
	}
}

func (s *Service) concurrent(call *Call) (safe bool) {
	var failedCheck error // leaves the call exclusive
	defer cordis.Recover(&failedCheck)
	tool := s.Get(call.Agent, call.Name)
	return tool != nil && tool.Concurrent != nil && tool.parameters.Validate(call.Args) == nil && tool.Concurrent(call.Args)
}
