package sessioncli_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/journal"
	"github.com/dsh-go/dsh/dshtest"
)

func (s *shell) store() session.Store { return dshtest.Service(s.Tree, session.StoreKey) }

func (s *shell) putAged(header session.Header, days int) string {
	log := new(sessiontest.Log).Turn("q", "a")
	for i := range log.Events {
		log.Events[i].Time = time.Now().AddDate(0, 0, -days).UnixMilli()
	}
	s.put(header, log)
	return header.ID
}

func (s *shell) putChild(parent string, days int) string {
	return s.putAged(subagentOf(parent, uuid.NewString()), days)
}

func subagentOf(parent, id string) session.Header {
	return session.Header{ID: id, ParentSession: parent, Origin: session.OriginSubagent, DelegationDepth: 1}
}

// putRun stores a journal as the first releases wrote it, with no caller but the first.
func (s *shell) putRun(id, caller string, finished ...string) {
	log := journal.New(s.store(), id, "/w")
	journal.Add(log, journal.Began, journal.Beginning{Version: journal.Version, Origin: workflow.Origin{Session: caller}})
	for _, child := range finished {
		journal.Add(log, journal.Finished, journal.Result{Key: child, Child: workflow.Child{ID: child}})
	}
	require.NoError(s.t, log.Flush())
	require.NoError(s.t, log.Close())
}

func (s *shell) ids() (ids []string) {
	list, err := s.store().List(session.Query{})
	require.NoError(s.t, err)
	for _, summary := range list {
		ids = append(ids, summary.Header.ID)
	}
	return ids
}

func TestDeletingARunTakesItsChildrenAndNoOthers(t *testing.T) {
	s := start(t, dshtest.Options{})
	s.SkipAudit()
	s.putRun("alone", "first", s.putChild("first", 0), s.putChild("resumer", 0))
	s.putChild("first", 0) // these two never finished
	s.putChild("resumer", 0)
	kept := []string{s.putAged(session.Header{ID: "talk"}, 0), s.putChild("talk", 0), "sibling", s.putChild("server", 0)}
	s.putRun("of-talk", "talk", s.putChild("talk", 0))
	s.putRun("sibling", "server", kept[3])
	s.putRun("of-server", "server", s.putChild("server", 0))
	s.run("delete", "alone", "of-talk", "of-server")
	assert.ElementsMatch(t, kept, s.ids())
}

func TestPrune(t *testing.T) {
	s := start(t, dshtest.Options{})
	s.SkipAudit()
	orphans := []string{s.putChild("gone", 0), s.putChild("gone", 0)}
	old := []string{s.putAged(session.Header{ID: "old"}, 40), s.putChild("old", 40)}
	kept := []string{
		s.putAged(session.Header{ID: "new"}, 1), s.putChild("new", 40),
		s.putAged(session.Header{ID: "fork", ParentSession: "old"}, 1),
		s.putAged(subagentOf("gone", "fork-of-child"), 1),
		s.putAged(session.Header{ID: "has-new-child"}, 40), s.putChild("has-new-child", 1),
		s.putChild("caller", 40), "run",
	}
	s.putRun("run", "caller")
	live := []string{s.putAged(session.Header{ID: "live"}, 40), s.putChild("live", 40), s.putChild("unstored", 40)}
	for _, id := range []string{"live", "unstored"} {
		lease, err := s.store().Acquire(id)
		require.NoError(t, err)
		defer lease.Close()
	}

	listed := s.run("prune", "--older-than", "30d", "--dry-run")
	assert.Regexp(t, `^old .* session +2 .*\ngone .* orphans +2 .*\n$`, listed)
	assert.Contains(t, s.stderr.String(), "Kept live, which is in use.")
	assert.ElementsMatch(t, slices.Concat(orphans, old, kept, live), s.ids())
	s.run("prune")
	assert.ElementsMatch(t, slices.Concat(old, kept, live), s.ids())
	assert.Contains(t, s.run("prune", "--older-than", "4w", "--json"), `"id":"old"`)
	assert.ElementsMatch(t, slices.Concat(kept, live), s.ids())
	s.run("prune", "--older-than", "0")
	assert.ElementsMatch(t, live, s.ids())
	for _, age := range []string{"", "30", "-1d", "soon", "99999999999d"} {
		_, err := s.try("prune", "--older-than="+age)
		assert.ErrorContains(t, err, "--older-than", age)
	}
}

func TestPruneGoesThroughSeveralBatches(t *testing.T) {
	s := start(t, dshtest.Options{})
	for n := range 450 {
		s.putAged(session.Header{ID: fmt.Sprint(n)}, 2)
	}
	s.run("prune", "--older-than", "24h")
	assert.Contains(t, s.stderr.String(), "Logs deleted: 450.")
	assert.Empty(t, s.ids())
}
