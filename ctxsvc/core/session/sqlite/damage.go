package sqlite

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/mattn/go-sqlite3"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Sessions share SQLite's pages, so one bad page can hide many of them. This file
// reads what is left, and changes nothing.

// isLost reports whether a read failed for good, and not for some passing cause
// such as a lock. SQLite calls it a plain error when a table is gone from the schema.
func isLost(err error) bool {
	cause, _ := errors.AsType[sqlite3.Error](err)
	if cause.Code == sqlite3.ErrCorrupt || cause.Code == sqlite3.ErrError {
		return true
	}
	return errors.Is(err, sql.ErrNoRows) || errors.Is(err, session.Corrupt)
}

func errCutShort(id string) error {
	return session.Corrupt.Errorf("session %s is damaged: part of it was lost with the store's file", id)
}

// openDamaged opens for reading a file that SQLite would refuse, such as one whose
// end is missing. writable_schema makes it lenient, but must be set before the file
// is first read, which the driver does on opening; so the file is attached afterwards.
func openDamaged(config Config, damage error) (*database, error) {
	attach := func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(`ATTACH ? AS store`, []driver.Value{config.Path})
		return err
	}
	dsn := fmt.Sprintf(":memory:?_busy_timeout=%d&_writable_schema=true&_query_only=true", attemptMs)
	pool := sql.OpenDB(&connector{dsn, sqlite3.SQLiteDriver{ConnectHook: attach}})
	err := checkAttached(pool)
	if isDamage(err) {
		err = fmt.Errorf("%w: nothing in it can be read. Move it away, and dsh makes a new one", err)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &database{DB: pool, config: config, damage: damage}, nil
}

// checkAttached checks the format of the file that is attached as store.
func checkAttached(pool *sql.DB) error {
	var application, version int
	if err := pool.QueryRow(`PRAGMA store.application_id`).Scan(&application); err != nil {
		return err
	}
	if err := pool.QueryRow(`PRAGMA store.user_version`).Scan(&version); err != nil {
		return err
	}
	return checkFormat(application, version)
}

// findKeys returns the key of each session that can still be found. The table and its
// index both hold them, and each is read from both ends until it breaks off.
func findKeys(tx *sql.Tx) (map[string]int64, error) {
	keys := map[string]int64{}
	for _, route := range []string{
		`NOT INDEXED ORDER BY key`,
		`NOT INDEXED ORDER BY key DESC`,
		`INDEXED BY sqlite_autoindex_sessions_1 ORDER BY id`,
		`INDEXED BY sqlite_autoindex_sessions_1 ORDER BY id DESC`,
	} {
		if err := addKeys(keys, tx, route); err != nil && !isLost(err) {
			return nil, err
		}
	}
	return keys, nil
}

func addKeys(keys map[string]int64, tx *sql.Tx, route string) error {
	rows, err := tx.Query(`SELECT coalesce(id, ''), CAST(coalesce(key, 0) AS INTEGER) FROM sessions ` + route)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		var key int64
		if err := rows.Scan(&id, &key); err != nil {
			return err
		}
		if session.CheckID(id) == nil {
			keys[id] = key
		}
	}
	return rows.Err()
}

// entryAt returns a session's entry or, if that is lost, one that leads to its events.
func entryAt(tx *sql.Tx, id string, key int64) (entry, error) {
	e, err := scanEntry(tx.QueryRow(`SELECT `+entryColumns+` FROM sessions WHERE key = ?`, key))
	if isLost(err) || err == nil && e.Header.ID != id {
		problem := session.Corrupt.Errorf("session %s is damaged: its entry cannot be read", id)
		summary := session.Summary{Header: session.Header{ID: id}, Problem: problem.Error()}
		return entry{summary, key, cutShort, problem}, nil
	}
	return e, err
}

func findInDamage(tx *sql.Tx, id string) (entry, error) {
	keys, err := findKeys(tx)
	if err != nil {
		return entry{}, err
	}
	key, found := keys[id]
	if !found {
		return entry{}, fmt.Errorf("%w in what can be read of the store, which is damaged", session.Missing(id))
	}
	return entryAt(tx, id, key)
}

// surviving returns the entries of the sessions that can be found, oldest first.
func surviving(tx *sql.Tx) ([]entry, error) {
	keys, err := findKeys(tx)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for id, key := range keys {
		e, err := entryAt(tx, id, key)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	return entries, nil
}

func (s *Store) listInDamage(tx *sql.Tx, q session.Query) ([]session.Summary, error) {
	entries, err := surviving(tx)
	if err != nil {
		return nil, err
	}
	s.logger.Warn("the session store is damaged, so sessions may be missing from this list", "path", s.config.Path)
	var summaries []session.Summary
	for _, e := range slices.Backward(entries) {
		summaries = append(summaries, e.Summary)
	}
	return q.Apply(summaries), nil
}

// standInForHeaders gives the lost request headers of a log the last model that it used.
func standInForHeaders(events []session.Event, lost []int) {
	var route session.Route
	for _, e := range events {
		if session.RequestContext.Is(e) {
			route, _ = session.RequestContext.Read(e)
		}
	}
	preamble := &session.Preamble{Config: llm.Config{Provider: route.Provider, Model: route.Model}}
	for _, seq := range lost {
		events[seq].Data = jsonx.Must(session.HeaderChange{Header: preamble, Reason: session.HeaderLost})
	}
}
