package session_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

func TestRepairClosesALogCutAnywhere(t *testing.T) {
	for seed := range uint64(4) {
		events := sessiontest.Random(seed, 3).Events
		for n := range events {
			closing, err := session.Repair(events[:n])
			require.NoError(t, err)
			repaired := slices.Concat(events[:n], closing)
			_, err = session.Verify(session.Header{}, repaired)
			require.NoError(t, err, "seed %d, cut at %d", seed, n)
			require.True(t, n == 0 || session.TurnEnd.Is(repaired[len(repaired)-1]))
			again, err := session.Repair(repaired)
			require.NoError(t, err)
			require.Empty(t, again)
		}
	}
}

func TestRequestsAreRebuiltAsSent(t *testing.T) {
	for seed := range uint64(20) {
		log := sessiontest.Random(seed, 6)
		var requests []*llm.Request
		for past, err := range session.Requests(session.Header{}, log.Events) {
			require.NoError(t, err)
			require.True(t, past.Answered)
			requests = append(requests, past.Request)
		}
		var rebuilt [][]string
		for _, request := range requests {
			var ids []string
			for _, message := range request.Messages {
				ids = append(ids, message.ID)
			}
			rebuilt = append(rebuilt, ids)
		}
		require.Equal(t, log.Sent, rebuilt, "seed %d", seed)
	}
}

func TestRequestUsesTheHeaderOfItsTime(t *testing.T) {
	log := turn("q", "a")
	log.Ask("never answered")
	log.Header("changed")
	first, err := session.Request(session.Header{ID: "a"}, log.Events, 1)
	require.NoError(t, err)
	assert.Contains(t, first.System, "Be brief")
	second, err := session.Request(session.Header{ID: "a"}, log.Events, 2)
	require.NoError(t, err)
	assert.Equal(t, []any{"changed", "a", 3}, []any{second.System, second.SessionID, len(second.Messages)})
	_, err = session.Request(session.Header{ID: "a"}, log.Events, 3)
	require.ErrorContains(t, err, "it made 2")
}

func TestVerifyNamesTheBadEvent(t *testing.T) {
	last := func(l *sessiontest.Log) *session.Event { return &l.Events[len(l.Events)-1] }
	for want, breakLog := range map[string]func(*sessiontest.Log){
		"numbered 99":               func(l *sessiontest.Log) { last(l).Seq = 99 },
		"not JSON":                  func(l *sessiontest.Log) { l.Add("acme/note", 1); last(l).Data = []byte("{") },
		"bad payload":               func(l *sessiontest.Log) { l.Add("step/end", "text") },
		"surfaceOp is missing":      func(l *sessiontest.Log) { last(l).SurfaceOp = nil },
		"earlier events":            func(l *sessiontest.Log) { last(l).Sources = []int{99} },
		"for turn 2, but comes in":  func(l *sessiontest.Log) { l.Add("turn/start", session.Turn{Turn: 2}) },
		"for turn 1, but comes in":  func(l *sessiontest.Log) { l.Add("turn/end", session.Turn{Turn: 1}) },
		"for turn 1, step 7":        func(l *sessiontest.Log) { l.Add("assistant/chunk", session.Step{Turn: 1, Step: 7}) },
		`call "b" has no result`:    func(l *sessiontest.Log) { l.Add("step/end", l.Step) },
		`call "a" is not one that`:  func(l *sessiontest.Log) { l.Add("tool/call", session.Call{Step: l.Step, CallID: "a"}) },
		`the result for "a" has no`: func(l *sessiontest.Log) { l.Compact(2, "summary") },
		"parts a tool call":         func(l *sessiontest.Log) { l.Compact(3, "summary") },
		"holds no header":           func(l *sessiontest.Log) { l.Add("request/header", struct{}{}) },
		`its role is "assistant", not `: func(l *sessiontest.Log) {
			last(l).Data = bytes.Replace(last(l).Data, []byte("user"), []byte("assistant"), 1)
		},
	} {
		log := new(sessiontest.Log)
		log.Ask("q")
		log.Reply("text", "a", "b")
		log.Answer("a", "ok")
		breakLog(log)
		good, err := session.Verify(session.Header{ID: "s"}, log.Events)
		require.ErrorIs(t, err, session.Corrupt, want)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, fmt.Sprintf("session s is damaged at event %d (%s)", good, last(log).Type))
		assert.Equal(t, len(log.Events)-1, good)
	}
}
