package session_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation/transcript"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/meter"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const note session.Type[any] = "acme/note"

// visit resumes a session, calls use and closes it again.
func visit(t testing.TB, c *cordis.Context, sessions *session.Service, id string, use func(*session.Session)) {
	t.Helper()
	effect, err := c.Effect("visit", func(c *cordis.Context) error {
		s, err := sessions.Resume(c, id)
		if err == nil {
			use(s)
		}
		return err
	})
	require.NoError(t, err)
	effect.Dispose()
}

func TestEventsAreStoredWithoutAFlush(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	s, err := sessions.Create(c, session.Header{}, nil)
	require.NoError(t, err)
	require.NoError(t, s.Sync())
	assert.Empty(t, listed(t, sessions.Store(), session.Query{}), "an unused session leaves no trace")
	require.NoError(t, note.Append(s, 1))
	assert.Eventually(t, func() bool {
		_, err := sessions.Store().Stat(s.ID())
		return err == nil
	}, time.Minute, 20*time.Millisecond)
}

func TestStoreSetsHowLongEventsWait(t *testing.T) {
	for _, store := range []plugin.Definition{sqlite.Plugin(), jsonl.Plugin()} {
		_, sessions := sessiontest.Boot(t, t.TempDir(), store, []byte(`{"writeBatchMaxDelayMs":7}`))
		assert.Equal(t, 7*time.Millisecond, sessions.Store().WriteDelay())
	}
}

func TestEventsOfARemovedPluginDoNotStopAResume(t *testing.T) {
	home := t.TempDir()
	tree := dshtest.Boot(t, dshtest.Options{Home: home, Plugins: []plugin.Definition{plugin.Simple("acme", func(c *cordis.Context) error {
		return agent.TurnEnded.On(c, func(_ context.Context, turn *agent.Turn) error { return note.Append(turn.Agent.Session(), "mine") })
	})}})
	a := tree.Agent()
	tree.Ask(a, "first")
	tree.Close()

	later := dshtest.Boot(t, dshtest.Options{Home: home})
	resumed := later.Resume(a.ID())
	assert.Equal(t, session.Completed, later.Ask(resumed, "second").Kind)
	assert.True(t, later.Model.Requests()[0].Mentions("first"))
	assert.Equal(t, []any{"mine"}, dshtest.Logged(t, resumed.Session(), note))
}

func TestScanningEverySessionKeepsNoneInMemory(t *testing.T) {
	_, sessions := boot(t, "sqlite", t.TempDir())
	log := new(sessiontest.Log).Turn("q", strings.Repeat("word ", 3000))
	for n := range 50 {
		sessiontest.Put(t, sessions.Store(), session.Header{ID: fmt.Sprint(n)}, log.Events)
	}
	memory := func() (stats runtime.MemStats) {
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats
	}
	const oneLog = 600 << 10 // about what 3,000 events take

	before := memory()
	ids := listed(t, sessions.Store(), session.Query{})
	assert.Less(t, memory().TotalAlloc-before.TotalAlloc, uint64(oneLog), "listing reads no log")
	require.Len(t, ids, 50)
	for _, id := range ids {
		_, events, err := sessions.Inspect(id)
		require.NoError(t, err)
		require.Len(t, events, len(log.Events))
	}
	assert.Less(t, memory().HeapAlloc, before.HeapAlloc+3*oneLog)
}

func TestDeletionIsAnnounced(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	var deleted []string
	require.NoError(t, session.Deleted.On(c, func(ids []string) error { deleted = append(deleted, ids...); return nil }))
	sessiontest.Put(t, sessions.Store(), session.Header{ID: "a"}, turn("q", "a").Events)
	require.NoError(t, sessions.Delete("a"))
	require.ErrorIs(t, sessions.Delete("a"), session.NotFound)
	assert.Equal(t, []string{"a"}, deleted)
}

// FuzzImport checks that whatever is imported opens again, and grants nothing.
func FuzzImport(f *testing.F) {
	log := new(sessiontest.Log).Turn("q", "a")
	log.Add("sandbox/mode", map[string]string{"mode": "danger-full-access"})
	log.Add("goal/account", map[string]string{"goalId": "g", "verify": "true"})
	log.Ask("again")
	log.Events[len(log.Events)-1].Sources = []int{2}
	log.Compact(2, "summary")
	log.Reply("b", "open")
	var export bytes.Buffer
	log.Events[3].Data = []byte(`{"header":{}}`)
	require.NoError(f, logfile.Encode(&export, session.Header{ID: "a"}, log.Events))
	f.Add(export.Bytes())
	c, sessions := boot(f, "sqlite", f.TempDir())
	f.Fuzz(func(t *testing.T, file []byte) {
		log, err := logfile.Decode("file", bytes.NewReader(file))
		if log.Header.ID = session.NewID(); err != nil || sessions.Import(log.Header, log.Events) != nil {
			return
		}
		visit(t, c, sessions, log.Header.ID, func(s *session.Session) {
			_, err := session.Verify(s.Header(), s.Events())
			require.NoError(t, err)
			mode, _ := session.Type[map[string]string]("sandbox/mode").Last(s)
			require.Equal(t, "read-only", mode["mode"])
			new(transcript.Activity).CatchUp(s.Events())
			transcript.Of(s.Events()).Markdown(s.Header())
			meter.Stored(s.Events())
		})
		require.NoError(t, sessions.Delete(log.Header.ID))
	})
}

func TestNoticesComeInOrderAndInPairs(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	var seqs []int
	var life []string
	require.NoError(t, session.Appended.On(c, func(a session.Appending) error {
		if seqs = append(seqs, a.Event.Seq); a.Event.Seq == 0 {
			assert.NoError(t, note.Append(a.Session, "from a listener"))
		}
		return errors.New("contained")
	}))
	require.NoError(t, session.Created.On(c, func(*session.Session) error { life = append(life, "created"); return nil }))
	require.NoError(t, session.Disposed.On(c, func(*session.Session) error { life = append(life, "disposed"); return nil }))
	var s *session.Session
	effect, err := c.Effect("agent", func(c *cordis.Context) (err error) {
		if s, err = sessions.Create(c, session.Header{ID: "a"}, nil); err != nil {
			return err
		}
		return sessions.Publish(c, s)
	})
	require.NoError(t, err)
	var group sync.WaitGroup
	for range 40 {
		group.Go(func() { assert.NoError(t, errors.Join(note.Append(s, 1), s.Flush())) })
	}
	group.Wait()
	require.Len(t, seqs, 41)
	assert.IsIncreasing(t, seqs)
	_, err = sessions.Resume(c, "a")
	require.ErrorIs(t, err, session.AlreadyExists)
	require.ErrorIs(t, sessions.Delete("a"), session.Locked)

	effect.Dispose()
	assert.Equal(t, []string{"created", "disposed"}, life)
	assert.Nil(t, sessions.Get("a"))
	require.ErrorIs(t, note.Append(s, 1), session.NotLive)
	_, err = sessions.Create(c, session.Header{ID: "a"}, nil)
	require.ErrorIs(t, err, session.AlreadyExists)
	visit(t, c, sessions, "a", func(s *session.Session) { assert.Len(t, s.Events(), 42, "a plugin's events never stop a resume") })
}

func TestViewOnlyReads(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	s, err := sessions.Create(c, session.Header{}, nil)
	require.NoError(t, err)
	s.View(func(tx *session.Tx) { _, err = note.Add(tx, 1) })
	require.ErrorIs(t, err, session.ReadOnly)
	assert.Panics(t, func() { s.View(func(tx *session.Tx) { tx.After(func() {}) }) })
	assert.Empty(t, s.Events())
	require.NoError(t, note.Append(s, 1))
	assert.Len(t, s.Events(), 1)
}

func TestRefusedAppendChangesNothing(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	log := new(sessiontest.Log)
	log.Ask("q")
	log.Reply("a", "c")
	log.Answer("c", "long output")
	log.End()
	s, err := sessions.Create(c, session.Header{}, log.Events)
	require.NoError(t, err)
	before, length := s.Surface(), len(s.Events())
	first, result := before.Nodes[0].Seq, before.Nodes[2]
	message, pruned := llm.NewText(llm.Source{Kind: llm.FromUser}, "x"), llm.NewToolResult("c", "short", false)
	s.Mutate(func(tx *session.Tx) {
		refused := func(_ int, err error) { t.Helper(); assert.Error(t, err) }
		refused(note.Add(tx, math.NaN()))
		refused(note.Add(tx, 1, 0))
		refused(session.UserMessage.Add(tx, nil))
		refused(session.UserMessage.Add(tx, message, 1, 1))
		refused(session.UserMessage.Add(tx, message, length))
		refused(session.UserMessage.Replace(tx, message, result.Seq, first, []int{first, result.Seq}))
		refused(session.UserMessage.Replace(tx, message, first, result.Seq, []int{first, result.Seq}))
		refused(session.ToolResult.Replace(tx, session.Result{Message: pruned}, result.Seq, result.Seq, []int{result.Seq}))
	})
	assert.Len(t, s.Events(), length)
	assert.Equal(t, before, s.Surface())

	pruned.ID = result.Message.ID
	require.NoError(t, s.Update(func(tx *session.Tx) error {
		_, err := session.ToolResult.Replace(tx, session.Result{Message: pruned}, result.Seq, result.Seq, []int{result.Seq})
		return err
	}))
	assert.Same(t, pruned, s.Surface().Messages[2])
	assert.Same(t, result.Message, before.Messages[2], "a snapshot never changes")
}

func TestResumeRepairsOnce(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	log := new(sessiontest.Log)
	log.Ask("q")
	log.Reply("a", "done", "running", "waiting")
	log.Answer("done", "ok")
	call := log.Add("tool/call", session.Call{Step: log.Step, CallID: "running"})
	sessiontest.Put(t, sessions.Store(), session.Header{ID: "a"}, log.Events)
	_, inspected, err := sessions.Inspect("a")
	require.NoError(t, err)
	assert.Len(t, stored(t, sessions.Store(), "a"), len(log.Events), "readers never repair")

	for range 2 {
		visit(t, c, sessions, "a", func(*session.Session) {})
	}
	events := stored(t, sessions.Store(), "a")
	assert.Equal(t, inspected, events[:len(events)-1])
	added := events[len(log.Events):]
	require.Len(t, added, 5)
	running, _ := session.ToolResult.Read(added[0])
	waiting, _ := session.ToolResult.Read(added[1])
	end, _ := session.TurnEnd.Read(added[3])
	assert.Equal(t, []any{session.ToolOutcomeUnknown, []int{call}}, []any{running.Error.Code, added[0].Sources})
	assert.Equal(t, session.ToolNotStarted, waiting.Error.Code)
	assert.Equal(t, session.Interrupted, end.Reason.Kind)
}

func TestUnknownRequiredEventIsRefusedAsNewer(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	log := turn("q", "a")
	at := log.Add("future/thing", 1)
	log.Events[at].Ignorable = false
	sessiontest.Put(t, sessions.Store(), session.Header{ID: "a"}, log.Events)
	_, err := sessions.Resume(c, "a")
	require.ErrorIs(t, err, session.Unsupported)
	_, err = sessions.Fork("a", session.ForkOptions{})
	require.ErrorIs(t, err, session.Unsupported)

	require.NoError(t, sessions.Import(session.Header{ID: "b"}, log.Events))
	visit(t, c, sessions, "b", func(s *session.Session) { assert.True(t, s.Events()[at].Ignorable) })
	log.Events[at].SurfaceOp = new(session.SurfaceOp)
	require.ErrorIs(t, sessions.Import(session.Header{ID: "c"}, log.Events), session.Unsupported)
}

func TestImportedLogAndItsForksAreConfined(t *testing.T) {
	_, sessions := boot(t, "sqlite", t.TempDir())
	log := new(sessiontest.Log)
	log.Add("sandbox/mode", map[string]string{"mode": "danger-full-access"})
	log.Turn("q", "a").Later(1 << 50)
	require.NoError(t, sessions.Import(session.Header{ID: "a"}, log.Events))
	_, err := sessions.Fork("a", session.ForkOptions{ID: "b", Boundary: new(0)})
	require.NoError(t, err)
	for _, id := range []string{"a", "b"} {
		modes := slices.DeleteFunc(stored(t, sessions.Store(), id), func(e session.Event) bool { return e.Type != "sandbox/mode" })
		require.Len(t, modes, 1)
		assert.Contains(t, string(modes[0].Data), "read-only")
	}
	assert.Equal(t, []string{"b", "a"}, listed(t, sessions.Store(), session.Query{}), "its times cannot keep it the latest")

	log.Add("run/terms", map[string]string{"verify": "true"})
	require.ErrorContains(t, sessions.Import(session.Header{ID: "run"}, log.Events), "workflow run")
	require.NoError(t, sessions.ImportTrusted(session.Header{ID: "run"}, log.Events))
	assert.Equal(t, log.Events, stored(t, sessions.Store(), "run"))
}

func TestAForkHasNoPermissionThatItsSourceHasLost(t *testing.T) {
	_, sessions := boot(t, "sqlite", t.TempDir())
	for _, test := range []struct{ then, now, want string }{
		{"danger-full-access never", "read-only ask", "read-only ask"},
		{"workspace-write ask", "workspace-write never", "workspace-write never"},
		{"read-only ask", "workspace-write never", "read-only never"},
		{"read-only ask", "danger-full-access never", "read-only ask"},
		{"", "read-only never", "read-only never"},
	} {
		log, id := new(sessiontest.Log), session.NewID()
		permit := func(permissions string) {
			if mode, policy, ok := strings.Cut(permissions, " "); ok {
				log.Add("sandbox/mode", map[string]string{"mode": mode})
				log.Add("approval/policy", map[string]string{"policy": policy})
			}
		}
		permit(test.then)
		boundary := len(log.Turn("q", "a").Events) - 1
		permit(test.now)
		require.NoError(t, sessions.ImportTrusted(session.Header{ID: id}, log.Events))
		fork, err := sessions.Fork(id, session.ForkOptions{Boundary: &boundary})
		require.NoError(t, err)
		last := map[string]string{}
		for _, e := range stored(t, sessions.Store(), fork.Header.ID) {
			last[e.Type] = string(e.Data)
		}
		mode, policy, _ := strings.Cut(test.want, " ")
		assert.JSONEq(t, `{"mode":"`+mode+`"}`, last["sandbox/mode"], test)
		assert.JSONEq(t, `{"policy":"`+policy+`"}`, last["approval/policy"], test)
	}
}

func TestFork(t *testing.T) {
	c, sessions := boot(t, "sqlite", t.TempDir())
	log := turn("one", "a")
	firstEnd := len(log.Events) - 1
	log.Turn("two", "b")
	source, err := sessions.Create(c, session.Header{ID: "a", Cwd: "/w", Origin: session.OriginSubagent, DelegationDepth: 2}, log.Events)
	require.NoError(t, err)
	require.NoError(t, sessions.Publish(c, source))

	fork, err := sessions.Fork("a", session.ForkOptions{ID: "b", Boundary: &firstEnd})
	require.NoError(t, err)
	assert.Equal(t, session.Header{
		ID: "b", CreatedAt: fork.Header.CreatedAt, Cwd: "/w", ParentSession: "a", SeedLength: firstEnd + 1, Origin: session.OriginSubagent, DelegationDepth: 2,
	}, fork.Header)
	visit(t, c, sessions, "b", func(s *session.Session) {
		assert.Equal(t, log.Events[:firstEnd+1], s.Events()[:len(s.Events())-1])
	})
	fork, err = sessions.Fork("b", session.ForkOptions{})
	require.NoError(t, err)
	assert.Len(t, stored(t, sessions.Store(), fork.Header.ID), firstEnd+2, "one end of seed is enough")

	require.NoError(t, session.TurnStart.Append(source, session.Turn{Turn: 3}))
	for _, test := range []struct {
		source  string
		options session.ForkOptions
		want    error
	}{
		{"nobody", session.ForkOptions{}, session.NotFound},
		{"a", session.ForkOptions{}, session.OpenTurn},
		{"b", session.ForkOptions{Boundary: new(1)}, session.OpenTurn},
		{"b", session.ForkOptions{Boundary: new(-1)}, session.InvalidBoundary},
		{"b", session.ForkOptions{Boundary: new(999)}, session.InvalidBoundary},
		{"b", session.ForkOptions{ID: "a"}, session.AlreadyExists},
		{"b", session.ForkOptions{ID: "b"}, session.AlreadyExists},
		{"b", session.ForkOptions{ID: "x\ny"}, session.InvalidID},
	} {
		_, err := sessions.Fork(test.source, test.options)
		assert.ErrorIs(t, err, test.want)
	}
}
