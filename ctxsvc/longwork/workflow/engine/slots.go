package engine

import (
	"context"
	"sync"
)

// slots serves calls in order, so many at a time. A call that waits holds no goroutine.
type slots struct {
	limit     int
	ctx       context.Context // once it ends, no more calls are served
	busy      *sync.WaitGroup
	serve     func(*call)
	interrupt context.CancelCauseFunc // gets the halt when no slot is in use

	mu     sync.Mutex
	queue  []*call
	used   int
	halted *halt
}

// halt is why a run starts no more children. Those at work may finish, so that
// what they have cost is not lost.
type halt struct {
	reason string
	cause  error
}

func (h *halt) Error() string { return h.cause.Error() }

// enqueue gives a call a free slot, or a place in the queue.
func (s *slots) enqueue(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == s.limit {
		s.queue = append(s.queue, c)
		return
	}
	s.used++
	s.busy.Go(func() {
		for ; c != nil; c = s.next() {
			s.serve(c)
		}
	})
}

// next returns the call that has waited longest, or frees the slot.
func (s *slots) next() *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 || s.ctx.Err() != nil || s.halted != nil {
		s.queue = nil
		s.used--
		s.interruptIfDrained()
		return nil
	}
	c := s.queue[0]
	s.queue[0] = nil
	s.queue = s.queue[1:]
	return c
}

// queued counts the calls that wait, by phase.
func (s *slots) queued() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for _, c := range s.queue {
		counts[c.phase]++
	}
	return counts
}

func (s *slots) halt(reason string, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted == nil {
		s.halted = &halt{reason, cause}
	}
	s.interruptIfDrained()
}

func (s *slots) interruptIfDrained() {
	if s.halted != nil && s.used == 0 {
		s.interrupt(s.halted)
	}
}

func (s *slots) isHalted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.halted != nil
}
