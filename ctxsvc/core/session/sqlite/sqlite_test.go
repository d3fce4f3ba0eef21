package sqlite

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

// What every store must do is tested in package session.

func tempStore(t *testing.T) *Store {
	store := New(filepath.Join(t.TempDir(), "sessions.db"))
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func tamper(t *testing.T, path, statement string) {
	db := sql.OpenDB(&connector{dsn: path})
	defer db.Close()
	_, err := db.Exec(statement)
	require.NoError(t, err)
}

func count(t *testing.T, store *Store, query string) (n int) {
	require.NoError(t, store.db.QueryRow(query).Scan(&n))
	return n
}

func TestDamageCostsOneSessionItsLaterTurns(t *testing.T) {
	log := new(sessiontest.Log).Turn("one", "a")
	firstTurn := len(log.Events)
	log.Ask("two")
	log.Header(strings.Repeat("second ", 200))
	log.Reply("b")
	log.End()
	secondRun := fmt.Sprintf(" WHERE id = (1 << 32) + %d", firstTurn)
	for name, statement := range map[string]string{
		"changed byte":    `UPDATE runs SET data = CAST(replace(hex(data), '0', '1') AS BLOB)` + secondRun,
		"emptied":         `UPDATE runs SET data = x''` + secondRun,
		"lost row":        `DELETE FROM runs` + secondRun,
		"moved row":       `UPDATE runs SET id = id + 1` + secondRun,
		"lost reference":  `UPDATE runs SET payload = NULL` + secondRun,
		"other reference": `UPDATE runs SET payload = 1` + secondRun,
		"request header":  `DELETE FROM payloads WHERE abs(id) = 2`,
	} {
		t.Run(name, func(t *testing.T) {
			_, sessions := sessiontest.Boot(t, t.TempDir(), Plugin(), nil)
			store := sessions.Store().(*Store)
			sessiontest.Put(t, store, session.Header{ID: "hurt"}, log.Events)
			sessiontest.Put(t, store, session.Header{ID: "well"}, log.Events[:firstTurn])
			tamper(t, store.config.Path, statement)

			_, events, err := store.Read("hurt")
			require.ErrorIs(t, err, session.Corrupt)
			require.ErrorContains(t, err, fmt.Sprint("session hurt is damaged at event ", firstTurn))
			assert.Equal(t, log.Events[:firstTurn], events)
			_, _, err = store.Read("well")
			require.NoError(t, err)
			_, err = store.Search("two", session.Query{})
			require.NoError(t, err)
			fork, err := sessions.Fork("hurt", session.ForkOptions{})
			require.NoError(t, err)
			require.ErrorIs(t, fork.Damage, session.Corrupt)
			assert.Equal(t, firstTurn, fork.Header.SeedLength)
			require.NoError(t, sessions.Delete("hurt"))
		})
	}
}

func TestDamagedHeaderIsListedAndCanBeForked(t *testing.T) {
	_, sessions := sessiontest.Boot(t, t.TempDir(), Plugin(), nil)
	store := sessions.Store().(*Store)
	sessiontest.Put(t, store, session.Header{ID: "a", Cwd: "/w"}, new(sessiontest.Log).Turn("q", "a").Events)
	tamper(t, store.config.Path, `UPDATE sessions SET header = x'00'`)
	list, err := store.List(session.Query{})
	require.NoError(t, err)
	assert.Contains(t, list[0].Problem, "session a is damaged")
	fork, err := sessions.Fork("a", session.ForkOptions{Cwd: "/here"})
	require.NoError(t, err)
	assert.Equal(t, "/w", fork.Header.Cwd)
	tamper(t, store.config.Path, `UPDATE sessions SET cwd = ''`)
	fork, err = sessions.Fork("a", session.ForkOptions{Cwd: "/here"})
	require.NoError(t, err)
	assert.Equal(t, "/here", fork.Header.Cwd)
}

func TestListGetsPastAnEntryThatSQLiteCannotRead(t *testing.T) {
	store := tempStore(t)
	for _, id := range []string{"hurt", "well"} {
		sessiontest.Put(t, store, session.Header{ID: id}, new(sessiontest.Log).Turn("q", "a").Events)
	}
	require.NoError(t, store.Close())
	data, err := os.ReadFile(store.config.Path)
	require.NoError(t, err)
	data[bytes.Index(data, []byte(`hurt{"version"`))-3] = 0x7f // the length of the title
	require.NoError(t, os.WriteFile(store.config.Path, data, 0o600))
	store = New(store.config.Path)
	defer store.Close()
	list, err := store.List(session.Query{})
	require.NoError(t, err)
	require.Len(t, list, 2)
	assert.Equal(t, []string{"", "session hurt is damaged: its entry cannot be read"}, []string{list[0].Problem, list[1].Problem})
}

func TestSharedRequestHeaderHasASpareAndIsMended(t *testing.T) {
	store, events := tempStore(t), new(sessiontest.Log).Turn("q", "a").Events
	sessiontest.Put(t, store, session.Header{ID: "a"}, events)
	tamper(t, store.config.Path, `UPDATE payloads SET data = x'00' WHERE id = 1`)
	_, got, err := store.Read("a")
	require.NoError(t, err)
	assert.Equal(t, events, got)
	tamper(t, store.config.Path, `UPDATE payloads SET data = x'00'`)
	sessiontest.Put(t, store, session.Header{ID: "b"}, events)
	for _, id := range []string{"a", "b"} {
		assert.Equal(t, 2, count(t, store, `SELECT count(*) FROM payloads`))
		_, got, err := store.Read(id)
		require.NoError(t, err)
		assert.Equal(t, events, got)
		require.NoError(t, (&writer{store: store, id: id}).Delete())
	}
	assert.Zero(t, count(t, store, `SELECT count(*) FROM payloads`))
}

func TestDeletingKeepsTheIndexTrue(t *testing.T) {
	store, big := tempStore(t), strings.Repeat(strings.Repeat("x", 999)+" ", 2200)
	sessiontest.Put(t, store, session.Header{ID: "a"}, new(sessiontest.Log).Turn("secret", "a").Turn(big, "a").Events)
	require.Equal(t, 1, count(t, store, `SELECT count(*) FROM text_index WHERE words MATCH 'secret'`))
	require.NoError(t, (&writer{store: store, id: "a"}).Delete())
	assert.Zero(t, count(t, store, `SELECT count(*) FROM text_index WHERE words MATCH 'secret'`))
	sessiontest.Put(t, store, session.Header{ID: "b"}, new(sessiontest.Log).Turn("fresh", "a").Events)
	hits, err := store.Search("fresh", session.Query{})
	require.NoError(t, err)
	assert.Len(t, hits, 1)
}

func TestDeletedTextIsInNoFile(t *testing.T) {
	store, random := tempStore(t), rand.New(rand.NewPCG(1, 1))
	other := New(store.config.Path) // keeps the WAL alive
	defer other.Close()
	logs := make([]sessiontest.Log, 60)
	for range 600 {
		n := random.IntN(len(logs))
		word, from := []string{"secret", "public", "public"}[n%3], len(logs[n].Events)
		logs[n].Turn(strings.Repeat(fmt.Sprint(word, n, " "), 1+random.IntN(40)), "a")
		logs[n].Add("session/title", map[string]string{"title": strings.Repeat(word, 1+random.IntN(12))})
		require.NoError(t, (&writer{store: store, id: fmt.Sprint(n)}).Append(session.Header{ID: fmt.Sprint(n)}, logs[n].Events[from:], false))
	}
	sessiontest.Put(t, other, session.Header{ID: "big"}, new(sessiontest.Log).Turn(strings.Repeat(strings.Repeat("x", 999)+" ", 2200), "a").Events)
	require.Positive(t, count(t, store, `SELECT count(*) FROM text_index WHERE words MATCH 'secret*'`))
	for n := 0; n < len(logs); n += 3 {
		require.NoError(t, (&writer{store: store, id: fmt.Sprint(n)}).Delete())
	}
	require.NoError(t, store.Scrub())
	assert.NoDirExists(t, store.damagedDir())
	for _, path := range []string{store.config.Path, store.config.Path + "-wal"} {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Zero(t, bytes.Count(data, []byte("secret")), path)
	}
	hits, err := other.Search("public", session.Query{})
	require.NoError(t, err)
	assert.Len(t, hits, 40)
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	for want, prepare := range map[string]func(path string){
		"another program's": func(path string) { tamper(t, path, `CREATE TABLE sessions (id)`) },
		"newer dsh": func(path string) {
			tamper(t, path, fmt.Sprintf(`PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, schemaVersion+1))
		},
		"not a database": func(path string) {
			require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("notes\n", 99)), 0o600))
		},
		"chmod 600": func(path string) {
			require.NoError(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o644)))
		},
		"not a link": func(path string) { require.NoError(t, os.Symlink(path+".real", path)) },
	} {
		store := tempStore(t)
		prepare(store.config.Path)
		before, _ := os.ReadFile(store.config.Path)
		_, err := store.List(session.Query{})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, store.config.Path)
		after, _ := os.ReadFile(store.config.Path)
		assert.Equal(t, before, after)
	}
}

func FuzzRun(f *testing.F) {
	store := New("")
	for events := sessiontest.Random(1, 2).Events; len(events) > 0; {
		var r run
		r, events = store.encodeRun(events, new([]byte))
		f.Add(r.data[1:])
	}
	store.compress = func(dst, src []byte) []byte { return append(dst, src...) } // never pays
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := decodeEvents(nil, 0, data, []byte("{}"))
		if err != nil || len(events) == 0 {
			return
		}
		r, rest := store.encodeRun(events, new([]byte))
		again, err := decodeEvents(nil, 0, r.data[1:], r.payload)
		require.NoError(t, err)
		require.Equal(t, events, append(again, rest...))
	})
}

func TestEachJournalModeReadsWhatTheLastWrote(t *testing.T) {
	home, events := t.TempDir(), new(sessiontest.Log).Turn("q", "a").Events
	for i, mode := range []string{"wal", "delete", "truncate", "persist", "wal"} {
		root, sessions := sessiontest.Boot(t, home, Plugin(), fmt.Appendf(nil, `{"journalMode":%q}`, mode))
		store := sessions.Store().(*Store)
		require.NoError(t, (&writer{store: store, id: "a"}).Append(session.Header{ID: "a"}, events[i:i+1], true))
		var used string
		require.NoError(t, store.db.writer.QueryRowContext(t.Context(), `PRAGMA journal_mode`).Scan(&used))
		assert.Equal(t, mode, used)
		_, got, err := store.Read("a")
		require.NoError(t, err)
		assert.Equal(t, events[:i+1], got)
		root.Instance().Dispose()
	}
}

func TestJournalThatPersistsIsScrubbedToo(t *testing.T) {
	_, sessions := sessiontest.Boot(t, t.TempDir(), Plugin(), []byte(`{"journalMode":"persist"}`))
	store := sessions.Store().(*Store)
	sessiontest.Put(t, store, session.Header{ID: "a"}, new(sessiontest.Log).Turn(strings.Repeat("secret ", 9000), "a").Events)
	assert.FileExists(t, store.config.Path+"-journal")
	require.NoError(t, sessions.Delete("a"))
	require.NoError(t, store.Scrub())
	for _, path := range store.Files() {
		data, _ := os.ReadFile(path)
		assert.Zero(t, bytes.Count(data, []byte("secret")), path)
	}
}
