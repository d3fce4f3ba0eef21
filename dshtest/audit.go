package dshtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/deepseek"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// auditor checks, when a test ends, that whatever the model saw was logged.
type auditor struct{ skipped bool }

// SkipAudit is for a test that damages, deletes or moves logs.
func (a *auditor) SkipAudit() { a.skipped = true }

func (a *auditor) auditLater(t testing.TB, home string, model *modeltest.Server) {
	t.Cleanup(func() {
		if a.skipped || t.Failed() {
			return
		}
		if err := Audit(t, home, model.Requests()); err != nil {
			t.Errorf("%v\n(a test that damages, deletes or moves logs must call SkipAudit)", err)
		}
	})
}

// IsSummary reports whether a request asks for the summary of a compaction.
func IsSummary(r *modeltest.Request) bool { return r.Header.Get("X-Deepseek-Harness-Compact") != "" }

// IsTitle reports whether a request asks for a session's title.
func IsTitle(r *modeltest.Request) bool {
	first := r.Messages[0]
	return len(r.Tools) == 0 && first.Role == "system" && strings.HasPrefix(*first.Content, "Write a title")
}

// Audit checks that every log in a home verifies, that each step's request equals the
// one rebuilt from its log, and that it extends the one before unless the log says why not.
func Audit(t testing.TB, home string, received []*modeltest.Request) error {
	steps := map[string][][]byte{}
	for _, r := range received {
		if id := r.SessionID(); id != "" && !IsSummary(r) && !IsTitle(r) {
			steps[id] = append(steps[id], r.Body)
		}
	}
	stores := []session.Store{jsonl.New(jsonl.Config{Root: filepath.Join(home, "session-store", "jsonl")})}
	database := filepath.Join(home, "session-store", "sessions.db")
	if _, err := os.Stat(database); err == nil {
		store := sqlite.New(database)
		defer store.Close()
		stores = append(stores, store)
	}
	root := sessiontest.Root(t, home) // an adapter of its own has cached nothing of the run
	sessiontest.Mount(t, root, llm.Plugin(), nil)
	sessiontest.Mount(t, root, deepseek.Plugin(), nil)
	models, _ := llm.Key.Get(root)
	for _, store := range stores {
		list, err := store.List(session.Query{})
		if err != nil {
			return err
		}
		for _, summary := range list {
			id := summary.Header.ID
			if err := auditSession(store, id, models, steps[id]); err != nil {
				return fmt.Errorf("session %s: %w", id, err)
			}
			delete(steps, id)
		}
	}
	for id := range steps {
		return fmt.Errorf("the model was sent requests for session %s, which is not stored", id)
	}
	return nil
}

func auditSession(store session.Store, id string, models *llm.Service, bodies [][]byte) error {
	header, events, err := store.Read(id)
	if err == nil {
		_, err = session.Verify(header, events)
	}
	if err != nil || len(bodies) == 0 {
		return err
	}
	var previous []byte
	previousSeq := 0
	// The log may hold more: what a fork inherited, and what never reached this server.
	// It also gives the order, since a cancelled request can arrive after the next one.
	for past, err := range session.Requests(header, events) {
		if err != nil {
			return err
		}
		route, err := models.Resolve(past.Request.Config)
		if err != nil {
			continue
		}
		past.Request.Images = session.ImagesOf(store, id)
		rebuilt := route.Encode(past.Request)
		at := slices.IndexFunc(bodies, func(body []byte) bool { return bytes.Equal(body, rebuilt) })
		if at < 0 {
			continue
		}
		if previous != nil && !extends(rebuilt, previous) && !rewrites(events, previousSeq, past.Seq) {
			return fmt.Errorf("the request at event %d does not extend the one before, "+
				"and no new header or compaction is logged", past.Seq)
		}
		if previous, previousSeq, bodies = rebuilt, past.Seq, slices.Delete(bodies, at, at+1); len(bodies) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%d requests cannot be rebuilt from the log; the first ends its messages with %s",
		len(bodies), tail(bodies[0]))
}

func split(body []byte) (messages, tools []byte) {
	messages, tools, _ = bytes.Cut(bytes.TrimSuffix(body, []byte("]}")), []byte(`],"tools":`))
	return messages, tools
}

func tail(body []byte) []byte {
	messages, _ := split(body)
	return messages[max(0, len(messages)-500):]
}

func extends(body, earlier []byte) bool {
	messages, tools := split(body)
	earlierMessages, earlierTools := split(earlier)
	// A user's message that got no reply may have had the next one merged into it.
	earlierMessages = bytes.TrimRight(earlierMessages, `"]}`)
	return bytes.HasPrefix(messages, earlierMessages) && bytes.Equal(tools, earlierTools)
}

func rewrites(events []session.Event, from, to int) bool {
	return slices.ContainsFunc(events[from:to], func(e session.Event) bool {
		return session.RequestHeader.Is(e) || session.Rewrites(e)
	})
}
