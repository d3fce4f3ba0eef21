package session_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sqlite"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// This file and process_test.go are the contract that every store keeps.

func boot(t testing.TB, provider, home string) (*cordis.Context, *session.Service) {
	switch provider {
	case "jsonl":
		return sessiontest.Boot(t, home, jsonl.Plugin(), nil)
	case "jsonl-plain":
		return sessiontest.Boot(t, home, jsonl.Plugin(), []byte(`{"compression":"none","packChunks":false,"writeBatchMaxDelayMs":50}`))
	}
	return sessiontest.Boot(t, home, sqlite.Plugin(), nil)
}

// eachStore runs test on every provider. Each call of open is another runtime.
func eachStore(t *testing.T, test func(t *testing.T, home string, open func() session.Store)) {
	for _, provider := range []string{"sqlite", "jsonl", "jsonl-plain"} {
		t.Run(provider, func(t *testing.T) {
			home := filepath.Join(t.TempDir(), "my home?#%41")
			test(t, home, func() session.Store {
				_, sessions := boot(t, provider, home)
				return sessions.Store()
			})
		})
	}
}

func turn(question, answer string) *sessiontest.Log {
	return new(sessiontest.Log).Turn(question, answer)
}

func stored(t testing.TB, store session.Store, id string) []session.Event {
	t.Helper()
	_, events, err := store.Read(id)
	require.NoError(t, err)
	return events
}

func listed(t *testing.T, store session.Store, q session.Query) (ids []string) {
	list, err := store.List(q)
	require.NoError(t, err)
	for _, summary := range list {
		ids = append(ids, summary.Header.ID)
	}
	return ids
}

func TestStoreReturnsWhatWasAppended(t *testing.T) {
	eachStore(t, func(t *testing.T, home string, open func() session.Store) {
		store, reader := open(), open()
		assert.NoDirExists(t, home, "nothing is made before first use")
		for seed, id := range []string{"plain", "..", "../a/b", "会话 🙂~0041"} {
			random, events := rand.New(rand.NewPCG(uint64(seed), 1)), sessiontest.Random(uint64(seed), 6).Events
			header := session.Header{ID: id, CreatedAt: 5, Cwd: "/项目/a b", ParentSession: "p", SeedLength: 1, Origin: "subagent", DelegationDepth: 2}
			for at := 0; at < len(events); {
				writer, err := store.Acquire(id)
				require.NoError(t, err)
				for range 3 {
					end := min(len(events), at+random.IntN(40))
					require.NoError(t, writer.Append(header, events[at:end], random.IntN(8) == 0))
					at = end
				}
				require.NoError(t, writer.Close())
			}
			gotHeader, got, err := reader.Read(id)
			require.NoError(t, err)
			assert.Equal(t, header, gotHeader)
			assert.Equal(t, events, got)
			assert.Contains(t, listed(t, reader, session.Query{}), id)
		}
		require.NoError(t, filepath.Walk(home, func(path string, info fs.FileInfo, err error) error {
			assert.Zero(t, info.Mode().Perm()&0o077, "%s is private", path)
			return err
		}))
	})
}

func TestStoreRefusesWhatDoesNotContinueTheLog(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		store, header, events := open(), session.Header{ID: "a"}, turn("q", "a").Events
		writer, err := store.Acquire("a")
		require.NoError(t, err)
		defer writer.Close()
		require.ErrorContains(t, writer.Append(header, events[1:], false), "does not continue")
		require.NoError(t, writer.Append(header, nil, true))
		_, err = store.Stat("a")
		require.ErrorIs(t, err, session.NotFound)

		require.NoError(t, writer.Append(header, events[:2], false))
		require.ErrorContains(t, writer.Append(header, events, false), "does not continue")
		require.ErrorContains(t, writer.Append(header, events[3:], false), "does not continue")
		require.ErrorContains(t, writer.Append(header, []session.Event{events[2], events[4]}, false), "does not follow")
		require.ErrorContains(t, writer.Append(session.Header{ID: "b"}, events, false), "lease")
		require.NoError(t, writer.Append(header, events[2:], false))
		assert.Equal(t, events, stored(t, store, "a"))
	})
}

func TestStoreLeaseExcludesAnotherRuntime(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		first, err := open().Acquire("a")
		require.NoError(t, err)
		_, err = open().Acquire("a")
		require.ErrorIs(t, err, session.Locked)
		require.NoError(t, first.Close())
		second, err := open().Acquire("a")
		require.NoError(t, err)
		require.NoError(t, first.Close())
		_, err = open().Acquire("a")
		require.ErrorIs(t, err, session.Locked, "closing twice frees nobody else's lease")
		require.NoError(t, second.Close())
	})
}

func TestStoreKeepsConcurrentSessionsApart(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		store, events := open(), turn("q", "a b c").Events
		var group sync.WaitGroup
		for n := range 12 {
			group.Go(func() {
				header := session.Header{ID: fmt.Sprint(n)}
				writer, err := store.Acquire(header.ID)
				if !assert.NoError(t, err) {
					return
				}
				defer writer.Close()
				for i := range events {
					assert.NoError(t, writer.Append(header, events[i:i+1], false))
					assert.Error(t, writer.Append(header, events[:1], false), "which must fail no other append")
				}
			})
		}
		group.Wait()
		for n := range 12 {
			assert.Equal(t, events, stored(t, store, fmt.Sprint(n)))
		}
	})
}

func TestStoreListsAndDeletes(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		store, log := open(), turn("needle", "a")
		assert.Empty(t, listed(t, store, session.Query{}))
		sessiontest.Put(t, store, session.Header{ID: "old", Cwd: "/x"}, log.Events)
		sessiontest.Put(t, store, session.Header{ID: "child", Cwd: "/x", ParentSession: "old", Origin: session.OriginSubagent}, log.Events)
		sessiontest.Put(t, store, session.Header{ID: "other", Cwd: "/y"}, turn("needle", "a").Later(1).Events)
		from := log.Add("session/title", map[string]string{"title": "first"})
		log.Add("session/title", map[string]string{"title": "标题"})
		sessiontest.Put(t, store, session.Header{ID: "old", Cwd: "/x"}, log.Events[from:])

		assert.Equal(t, []string{"old", "other", "child"}, listed(t, store, session.Query{}))
		assert.Equal(t, []string{"old", "child"}, listed(t, store, session.Query{Cwd: "/x"}))
		assert.Equal(t, []string{"old", "other"}, listed(t, store, session.Query{TopLevel: true}))
		assert.Equal(t, []string{"child"}, listed(t, store, session.Query{Parent: "old"}))
		assert.Equal(t, []string{"old"}, listed(t, store, session.Query{Limit: 1}))
		summary, err := store.Stat("old")
		require.NoError(t, err)
		assert.Equal(t, []any{"标题", log.Events[from+1].Time}, []any{summary.Title, summary.UpdatedAt})

		writer, err := store.Acquire("other")
		require.NoError(t, err)
		require.NoError(t, writer.Delete())
		require.ErrorIs(t, writer.Delete(), session.NotFound)
		require.NoError(t, writer.Close())
		_, _, err = store.Read("other")
		require.ErrorIs(t, err, session.NotFound)
		sessiontest.Put(t, store, session.Header{ID: "other"}, turn("new", "a").Events)
		assert.Equal(t, []string{"old", "child"}, found(t, store, "needle", session.Query{}))
		assert.Equal(t, log.Events, stored(t, store, "old"))
	})
}

func found(t *testing.T, store session.Store, text string, q session.Query) (ids []string) {
	hits, err := store.Search(text, q)
	require.NoError(t, err, text)
	for _, hit := range hits {
		ids = append(ids, hit.Header.ID)
	}
	return ids
}

func TestStoreSearches(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		store, tools := open(), new(sessiontest.Log)
		tools.Ask("look")
		tools.Reply("reading", "c")
		tools.Answer("c", "output")
		tools.Add("session/title", map[string]string{"title": "Überprüfung"})
		sessiontest.Put(t, store, session.Header{ID: "zh", Cwd: "/zh"}, turn("请修复Go数据库连接池", "The POOL is fixed.").Events)
		sessiontest.Put(t, store, session.Header{ID: "en"}, turn("Why is pool.Close slow?", strings.Repeat("padding ", 30)+"数据 NEAR 库").Later(1000).Events)
		sessiontest.Put(t, store, session.Header{ID: "tools"}, tools.Events)
		check := func() {
			for text, want := range map[string][]string{
				"数据库": {"zh"}, "库": {"en", "zh"}, "库数": nil, "复go数": {"zh"}, "pool": {"en", "zh"}, "POO 连接": {"zh"}, "ool": nil,
				"pool.close": {"en"}, "close.pool": nil, `"near" OR* -x`: nil, "near": {"en"}, "'slow%": {"en"},
				"notes.txt": {"tools"}, "überprüf": {"tools"}, "output": nil, "brief": nil,
			} {
				assert.Equal(t, want, found(t, store, text, session.Query{}), text)
			}
			assert.Equal(t, []string{"zh"}, found(t, store, "pool", session.Query{Cwd: "/zh"}))
			assert.Equal(t, []string{"en"}, found(t, store, "pool", session.Query{Limit: 1}))
			hits, err := store.Search("数据", session.Query{})
			require.NoError(t, err)
			assert.Regexp(t, `^….{30,33}数据 NEAR 库$`, hits[0].Snippet)
			assert.Equal(t, []any{2, "请修复Go数据库连接池"}, []any{hits[1].Seq, hits[1].Snippet})
		}
		check()
		if _, indexes := store.(*sqlite.Store); indexes { // push all that into the index
			sessiontest.Put(t, store, session.Header{ID: "big"}, turn(strings.Repeat(strings.Repeat("x", 999)+" ", 2200), "a").Events)
			check()
		}
		_, err := store.Search(" ?! ", session.Query{})
		require.ErrorContains(t, err, "no word")
	})
}

func TestStoreRefusesANewerLog(t *testing.T) {
	eachStore(t, func(t *testing.T, _ string, open func() session.Store) {
		store := open()
		sessiontest.Put(t, store, session.Header{ID: "a", Version: session.FormatVersion + 1}, turn("q", "a").Events)
		_, _, err := store.Read("a")
		require.ErrorIs(t, err, session.Unsupported)
		list, err := store.List(session.Query{})
		require.NoError(t, err)
		assert.Contains(t, list[0].Problem, "newer")
	})
}
