package sqlite

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

const pageSize = 4096

func logOf(n int) []session.Event {
	log := new(sessiontest.Log)
	log.Ask(fmt.Sprint("question", n))
	log.Add("request/context", session.Route{Provider: "test", Model: "small"})
	log.Reply("an answer")
	log.End()
	return log.Events
}

// sample returns a database of n sessions whose entries take several pages.
func sample(t testing.TB, n int) []byte {
	store := New(filepath.Join(t.TempDir(), "sessions.db"))
	for i := range n {
		sessiontest.Put(t, store, session.Header{ID: fmt.Sprint(i), Cwd: "/" + strings.Repeat("w", 300)}, logOf(i))
	}
	require.NoError(t, store.Close())
	data, err := os.ReadFile(store.config.Path)
	require.NoError(t, err)
	return data
}

func storeOf(t *testing.T, data []byte) *Store {
	store := tempStore(t)
	require.NoError(t, os.WriteFile(store.config.Path, data, 0o600))
	return store
}

// conversations returns how many events can be read of each listed session. What
// reads without an error must be exactly what was stored.
func conversations(t *testing.T, store *Store) map[string]int {
	list, err := store.List(session.Query{})
	require.NoError(t, err)
	lengths := map[string]int{}
	for _, summary := range list {
		id := summary.Header.ID
		header, events, err := store.Read(id)
		n, _ := strconv.Atoi(id)
		if err != nil {
			require.ErrorIs(t, err, session.Corrupt)
		} else {
			require.Len(t, events, len(logOf(n)))
			require.Equal(t, logOf(n)[2], events[2])
		}
		_, err = session.Verify(header, events)
		require.NoError(t, err)
		lengths[id] = len(events)
	}
	return lengths
}

func TestAnyPageMayBeLost(t *testing.T) {
	const sessions = 12
	good, rebuilds := sample(t, sessions), 0
	rootOfRuns := rootOf(t, good, "runs")
	for page := 1; page < len(good)/pageSize; page++ {
		data := bytes.Clone(good)
		clear(data[page*pageSize:][:pageSize])
		store := storeOf(t, data)

		before := conversations(t, store)
		require.Len(t, before, sessions, "page %d", page)
		hits, err := store.Search("question3", session.Query{})
		require.NoError(t, err, "page %d", page)
		if before["3"] > 0 {
			assert.Len(t, hits, 1, "page %d", page)
		}
		if !bytes.Contains(good[page*pageSize:][:pageSize], []byte("turn/start")) && page != rootOfRuns {
			assert.Equal(t, len(logOf(0)), slices.Min(slices.Collect(maps.Values(before))), "page %d holds no events, so none is lost", page)
		}
		assert.NoDirExists(t, store.damagedDir(), "reading changes nothing")

		_, err = store.Stat("99")
		require.ErrorIs(t, err, session.NotFound)
		sessiontest.Put(t, store, session.Header{ID: "99"}, logOf(99))
		before["99"] = len(logOf(99))
		assert.Equal(t, before, conversations(t, store), "page %d", page)
		if kept, _ := filepath.Glob(store.damagedDir() + "/*/sessions.db"); len(kept) > 0 {
			rebuilds++
			// The text index is left out: it is always behind, which SQLite takes for damage.
			assert.Zero(t, count(t, store, `SELECT count(*) FROM pragma_integrity_check WHERE integrity_check NOT LIKE '%text_index' AND integrity_check != 'ok'`))
			old, _ := os.ReadFile(kept[0])
			assert.True(t, bytes.Equal(data, old), "the damaged file is kept as it was")
		}
		require.NoError(t, store.Close())
	}
	assert.Positive(t, rebuilds)
}

// rootOf returns the index of a table's first page.
func rootOf(t *testing.T, data []byte, table string) int {
	store := storeOf(t, data)
	defer store.Close()
	_, err := store.database()
	require.NoError(t, err)
	return count(t, store, `SELECT rootpage - 1 FROM sqlite_schema WHERE name = '`+table+`'`)
}

func TestFileThatSQLiteWillNotOpen(t *testing.T) {
	good := sample(t, 12)
	t.Run("its end is missing", func(t *testing.T) {
		store := storeOf(t, good[:len(good)-pageSize-100])
		before := conversations(t, store)
		assert.Equal(t, len(logOf(0)), before["0"])
		sessiontest.Put(t, store, session.Header{ID: "99"}, logOf(99))
		before["99"] = len(logOf(99))
		assert.Equal(t, before, conversations(t, store))
	})
	t.Run("its schema is gone", func(t *testing.T) {
		store := storeOf(t, slices.Concat(good[:100], make([]byte, pageSize-100), good[pageSize:]))
		assert.Empty(t, conversations(t, store))
		sessiontest.Put(t, store, session.Header{ID: "99"}, logOf(99))
		assert.Len(t, conversations(t, store), 1)
	})
	t.Run("nothing says that it is ours", func(t *testing.T) {
		_, err := storeOf(t, slices.Concat(make([]byte, pageSize), good[pageSize:])).List(session.Query{})
		assert.ErrorContains(t, err, "Move it away")
	})
}

// unwritable returns a database that has lost the page to which the next events go.
func unwritable(t *testing.T) []byte {
	data := sample(t, 12)
	last := bytes.LastIndex(data, []byte("question11\"")) / pageSize
	clear(data[last*pageSize:][:pageSize])
	return data
}

func TestRebuildWaitsForOthersAndSaysWhatItDid(t *testing.T) {
	store := storeOf(t, unwritable(t))
	var warnings strings.Builder
	store.logger = slog.New(slog.NewTextHandler(&warnings, nil))
	other := New(store.config.Path)
	_, err := other.List(session.Query{})
	require.NoError(t, err)

	fresh := &writer{store: store, id: "99"}
	err = fresh.Append(session.Header{ID: "99"}, logOf(99), true)
	require.ErrorIs(t, err, session.Corrupt)
	require.ErrorContains(t, err, "another dsh has it open")
	require.NoError(t, other.Close())
	require.NoError(t, fresh.Append(session.Header{ID: "99"}, logOf(99), true))
	assert.Regexp(t, `(?s)rebuilt, with [1-9]\d* sessions whole and [1-9]\d* in part.*sessions.db-damaged`, warnings.String())

	more := []session.Event{{Type: "acme/note", Seq: len(logOf(11)), Data: []byte("1")}}
	err = (&writer{store: store, id: "11"}).Append(session.Header{ID: "11"}, more, false)
	assert.ErrorContains(t, err, "session 11 is damaged", "nothing is stored beyond a gap")

	require.NoError(t, errors.Join(fresh.Delete(), store.Scrub()))
	assert.Contains(t, warnings.String(), "what was deleted may still be in the damaged copy")
}

// TestOtherProgram is not a test: it holds a database open until its input ends.
func TestOtherProgram(t *testing.T) {
	path := os.Getenv("DSH_TEST_DATABASE")
	if path == "" {
		t.Skip("it is run by another test")
	}
	db := sql.OpenDB(&connector{dsn: path})
	defer db.Close()
	require.NoError(t, db.QueryRow(`SELECT count(*) FROM sessions`).Scan(new(int)))
	fmt.Println("open")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestRebuildWaitsForWhoeverHasOnlySQLitesLock(t *testing.T) {
	store := storeOf(t, unwritable(t))
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOtherProgram$")
	other.Env = append(os.Environ(), "DSH_TEST_DATABASE="+store.config.Path, "GORACE=atexit_sleep_ms=0")
	input, _ := other.StdinPipe()
	output, _ := other.StdoutPipe()
	require.NoError(t, other.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.Equal(t, "open\n", line)

	fresh := &writer{store: store, id: "99"}
	require.ErrorContains(t, fresh.Append(session.Header{ID: "99"}, logOf(99), true), "has it open")
	require.NoError(t, errors.Join(input.Close(), other.Wait()))
	require.NoError(t, fresh.Append(session.Header{ID: "99"}, logOf(99), true))
}

func TestRebuildThatIsCutShortLosesNothing(t *testing.T) {
	damaged, rebuilt := unwritable(t), sample(t, 12)
	want := conversations(t, storeOf(t, rebuilt))
	for moved := range 3 { // how many of the old file and its WAL are out of the way
		store := storeOf(t, damaged)
		kept := filepath.Join(store.damagedDir(), "1970-01-01-000001.000")
		require.NoError(t, errors.Join(os.MkdirAll(kept, 0o700), os.WriteFile(store.config.Path+"-wal", []byte("commits"), 0o600),
			os.WriteFile(store.rebuiltPath(), rebuilt, 0o600), os.Chtimes(store.rebuiltPath(), time.Time{}, time.Unix(1, 0))))
		for _, path := range databaseFiles(store.config.Path)[:moved] {
			require.NoError(t, os.Rename(path, filepath.Join(kept, filepath.Base(path))))
		}
		assert.Equal(t, want, conversations(t, store))
		assert.FileExists(t, filepath.Join(kept, "sessions.db"))
		assert.FileExists(t, filepath.Join(kept, "sessions.db-wal"))
	}
}

func TestRebuildKeepsWhatIsOnlyInTheWAL(t *testing.T) {
	good := sample(t, 60)
	source := storeOf(t, good)
	for n := 60; n < 63; n++ {
		sessiontest.Put(t, source, session.Header{ID: fmt.Sprint(n)}, logOf(n))
	}
	journal, err := os.ReadFile(source.config.Path + "-wal")
	require.NoError(t, err)
	store := storeOf(t, good[:len(good)/2])
	require.NoError(t, os.WriteFile(store.config.Path+"-wal", journal, 0o600))
	before := conversations(t, store)
	require.Equal(t, len(logOf(62)), before["62"])
	require.NoError(t, store.rebuild(session.Corrupt))
	assert.Equal(t, before, conversations(t, store))
}

func TestDamageThatPassesRebuildsNothing(t *testing.T) {
	store := storeOf(t, sample(t, 1))
	var next error = sqlite3.Error{Code: sqlite3.ErrCorrupt}
	require.NoError(t, store.write(func(*database) (err error) {
		err, next = next, nil
		return err
	}))
	assert.NoDirExists(t, store.damagedDir())
}

func TestDamagedFileOfANewerVersionIsLeftAlone(t *testing.T) {
	data := unwritable(t)
	data[63] = schemaVersion + 1 // the last byte of user_version
	for _, data := range [][]byte{data, data[:len(data)-pageSize]} {
		store := storeOf(t, data)
		err := (&writer{store: store, id: "99"}).Append(session.Header{ID: "99"}, logOf(99), true)
		require.ErrorIs(t, err, session.Unsupported)
		assert.NoDirExists(t, store.damagedDir())
	}
}

func TestLostRequestHeaderCostsNoConversation(t *testing.T) {
	_, sessions := sessiontest.Boot(t, t.TempDir(), Plugin(), nil)
	store := sessions.Store().(*Store)
	sessiontest.Put(t, store, session.Header{ID: "a"}, logOf(0))
	tamper(t, store.config.Path, `UPDATE payloads SET data = x'7b7d'`)
	fork, err := sessions.Fork("a", session.ForkOptions{})
	require.NoError(t, err)
	require.ErrorContains(t, fork.Damage, "at event 3: its request header is lost")
	header, events, err := store.Read(fork.Header.ID)
	require.NoError(t, err)
	assert.Equal(t, logOf(0)[4:], events[4:len(events)-1])
	assert.JSONEq(t, `{"header":{"config":{"provider":"test","model":"small"}},"reason":"lost"}`, string(events[3].Data))
	_, err = session.Request(header, events, 1)
	assert.ErrorIs(t, err, session.Corrupt, "a request is never made up")
}

func TestAppendCanBeRepeatedAfterItsSyncFailed(t *testing.T) {
	store, events, header := tempStore(t), logOf(0), session.Header{ID: "a"}
	w := &writer{store: store, id: "a"}
	require.NoError(t, w.Append(header, events[:1], true))
	journal := store.config.Path + "-wal"
	require.NoError(t, os.Rename(journal, journal+".away"))
	require.Error(t, w.Append(header, events[1:3], true))
	require.NoError(t, os.Rename(journal+".away", journal))
	require.NoError(t, w.Append(header, events[1:5], true))
	require.NoError(t, w.Append(header, events[5:], false))
	_, got, err := store.Read("a")
	require.NoError(t, err)
	assert.Equal(t, events, got)
}

// FuzzFile overwrites a part of a database. Whatever then reads without an error
// is what was stored.
func FuzzFile(f *testing.F) {
	good := sample(f, 3)
	f.Add(uint32(bytes.Index(good, []byte("turn/start"))), []byte("x"))
	f.Add(uint32(pageSize+3), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint32, noise []byte) {
		data := bytes.Clone(good)
		copy(data[int(at)%len(data):], noise)
		store := storeOf(t, data)
		_, _ = store.List(session.Query{})
		_, _ = store.Search("question", session.Query{})
		_ = (&writer{store: store, id: "3"}).Append(session.Header{ID: "3"}, logOf(3), false)
		for n := range 4 {
			if _, events, err := store.Read(fmt.Sprint(n)); err == nil {
				require.Len(t, events, len(logOf(n)))
				require.Equal(t, logOf(n)[4:], events[4:])
			}
		}
	})
}
