package sdktest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/plugins-src/sdk"
	"github.com/dsh-go/dsh/runtime/abi"
)

// Sessions stands in for the plugin's own sessions. Each prompt logs user/message,
// assistant/message and turn/end at once, with their text and no data.
type Sessions struct {
	answer func(prompt string) string

	mu      sync.Mutex
	logs    map[string][]wire.LogEntry
	prompts []wire.Prompt
	froms   map[[2]string]int // by session and prompt id
	grown   chan struct{}
}

// FakeSessions serves creating, prompting, waiting for, stopping, reading and following sessions.
func FakeSessions(h *Host, answer func(prompt string) string) *Sessions {
	s := &Sessions{
		answer: answer, logs: map[string][]wire.LogEntry{}, froms: map[[2]string]int{}, grown: make(chan struct{}),
	}
	Fake(h, wire.CreateSession, s.create)
	Fake(h, wire.PromptSession, s.prompt)
	Fake(h, wire.AwaitSession, s.await)
	Fake(h, wire.StopSession, func(context.Context, string) (abi.None, error) { return abi.None{}, nil })
	Fake(h, wire.ReadLog, func(_ context.Context, query wire.LogQuery) (wire.LogPage, error) {
		page, _ := s.read(query)
		return page, nil
	})
	Fake(h, wire.FollowLog, s.follow)
	return s
}

// Prompts returns those that were sent, less any whose id had been used.
func (s *Sessions) Prompts() []wire.Prompt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

func (s *Sessions) create(_ context.Context, wanted wire.NewSession) (wire.SessionInfo, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := "session-" + cmp.Or(wanted.Key, fmt.Sprint(len(s.logs)+1))
	if s.logs[id] == nil {
		s.logs[id] = []wire.LogEntry{}
	}
	return wire.SessionInfo{ID: id, Title: wanted.Title, Cwd: wanted.Cwd}, nil
}

func (s *Sessions) prompt(_ context.Context, prompt wire.Prompt) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	log, key := s.logs[prompt.Session], [2]string{prompt.Session, prompt.ID}
	if log == nil {
		return 0, fmt.Errorf("there is no session %q", prompt.Session)
	} else if from, sent := s.froms[key]; sent && prompt.ID != "" {
		return from, nil
	}
	s.prompts, s.froms[key] = append(s.prompts, prompt), len(log)
	add := func(eventType, text string) {
		log = append(log, wire.LogEntry{Type: eventType, Seq: len(log), Data: sdk.JSON(abi.None{}), Text: text})
	}
	add("user/message", prompt.Text)
	add("assistant/message", s.answer(prompt.Text))
	add("turn/end", "")
	s.logs[prompt.Session] = log
	close(s.grown)
	s.grown = make(chan struct{})
	return s.froms[key], nil
}

func (s *Sessions) await(_ context.Context, at wire.SessionCursor) (outcome wire.SessionOutcome, _ error) {
	page, _ := s.read(wire.LogQuery{Session: at.Session, From: at.From, Only: []string{"assistant/message"}})
	for _, reply := range page.Events {
		outcome = wire.SessionOutcome{Answer: reply.Text, Ending: "completed"}
	}
	return outcome, nil
}

func (s *Sessions) read(query wire.LogQuery) (page wire.LogPage, grown <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range s.logs[query.Session] {
		if entry.Seq >= query.From && (query.Only == nil || slices.Contains(query.Only, entry.Type)) {
			page.Events = append(page.Events, entry)
		}
	}
	page.Next = len(s.logs[query.Session])
	return page, s.grown
}

func (s *Sessions) follow(ctx context.Context, query wire.LogQuery) (wire.LogPage, error) {
	for {
		page, grown := s.read(query)
		if page.Events != nil {
			return page, nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return page, ctx.Err()
		}
	}
}
