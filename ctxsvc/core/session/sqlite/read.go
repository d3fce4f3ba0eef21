package sqlite

import (
	"cmp"
	"database/sql"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// entry is a row of sessions.
type entry struct {
	session.Summary
	key     int64
	length  int
	problem error
}

// entryColumns are coerced, so that a damaged value fails one session and not a listing.
const entryColumns = `key, coalesce(id, ''), header, CAST(coalesce(checksum, 0) AS INTEGER), coalesce(title, ''),
	CAST(coalesce(updated, 0) AS INTEGER), CAST(coalesce(length, 0) AS INTEGER)`

func scanEntry(row interface{ Scan(...any) error }, more ...any) (e entry, err error) {
	var id string
	var header []byte
	var checksum int64
	columns := []any{&e.key, &id, &header, &checksum, &e.Title, &e.UpdatedAt, &e.length}
	if err := row.Scan(append(columns, more...)...); err != nil {
		return e, err
	}
	if checksum != int64(crc32.ChecksumIEEE(header)) {
		e.problem = session.Corrupt.Errorf("session %s is damaged: its header fails its checksum", id)
	} else {
		e.Header, e.problem = session.ParseHeader("session "+id, header)
	}
	if e.problem == nil && e.length == cutShort {
		e.problem = errCutShort(id)
	}
	e.Header.ID = id
	if e.problem != nil {
		e.Problem = e.problem.Error()
	}
	return e, nil
}

// view runs fn on one snapshot of the database.
func (s *Store) view(fn func(*sql.Tx) error) error {
	return s.whenFree(s.readWait, func() error {
		s.reading.RLock()
		defer s.reading.RUnlock()
		db, err := s.database()
		if err != nil {
			return err
		}
		return db.view(fn)
	})
}

func find(tx *sql.Tx, id string) (entry, error) {
	e, err := scanEntry(tx.QueryRow(`SELECT `+entryColumns+` FROM sessions WHERE id = ?`, id))
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return e, session.Missing(id)
	case isLost(err), err == nil && e.Header.ID != id:
		return findInDamage(tx, id)
	}
	return e, err
}

// Stat implements [session.Store].
func (s *Store) Stat(id string) (session.Summary, error) {
	var e entry
	err := s.view(func(tx *sql.Tx) (err error) {
		e, err = find(tx, id)
		return err
	})
	return e.Summary, err
}

// filter and latest end a query on sessions, with the arguments of [filterArgs].
const (
	filter = `(:cwd = '' OR cwd = :cwd) AND (:parent = '' OR parent = :parent) AND NOT (:top AND origin != '')`
	latest = ` ORDER BY updated DESC, key DESC LIMIT :limit`
)

func filterArgs(q session.Query) []any {
	return []any{
		sql.Named("cwd", q.Cwd),
		sql.Named("parent", q.Parent),
		sql.Named("top", q.TopLevel),
		sql.Named("limit", cmp.Or(q.Limit, -1)),
	}
}

// List implements [session.Store].
func (s *Store) List(q session.Query) (summaries []session.Summary, err error) {
	err = s.view(func(tx *sql.Tx) (err error) {
		if summaries, err = list(tx, q); isLost(err) {
			summaries, err = s.listInDamage(tx, q)
		}
		return err
	})
	return summaries, err
}

func list(tx *sql.Tx, q session.Query) ([]session.Summary, error) {
	order, size := latest, 0
	if q.Limit == 0 { // This is nearly in order, and Go finishes the job far sooner than SQLite.
		order = ` ORDER BY key DESC LIMIT :limit`
	}
	if q.Limit == 0 && q.Parent == "" && q.Cwd == "" {
		_ = tx.QueryRow(`SELECT count(*) FROM sessions`).Scan(&size) // The size is only a hint.
	}
	rows, err := tx.Query(`SELECT `+entryColumns+` FROM sessions WHERE `+filter+order, filterArgs(q)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	summaries := slices.Grow([]session.Summary(nil), size)
	for rows.Next() {
		e, err := scanEntry(rows)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, e.Summary)
	}
	session.SortByActivity(summaries)
	return summaries, rows.Err()
}

// Read implements [session.Store].
func (s *Store) Read(id string) (header session.Header, events []session.Event, err error) {
	err = s.view(func(tx *sql.Tx) error {
		e, err := find(tx, id)
		if err != nil {
			return err
		}
		log, err := readLog(tx, e)
		header, events = log.header, log.events
		if err != nil {
			return err
		}
		return log.lostHeader
	})
	return header, events, err
}

// storedLog is as much of a session as can be read.
type storedLog struct {
	header     session.Header
	events     []session.Event
	lostHeader error // says which request header has only a stand-in, if any has
}

func readLog(tx *sql.Tx, e entry) (log storedLog, err error) {
	log.header = e.Header
	if errors.Is(e.problem, session.Unsupported) {
		return log, e.problem
	}
	if e.problem != nil { // What a fork needs of the header is also in columns.
		row := tx.QueryRow(`SELECT cwd, origin FROM sessions WHERE key = ?`, e.key)
		_ = row.Scan(&log.header.Cwd, &log.header.Origin)
	}
	reader := newRunReader(tx)
	defer reader.zstd.Close()
	room := min(max(e.length, 0), 1<<20) + 256
	log.events, err = reader.read(make([]session.Event, 0, room), e, 0, runID(e.key+1, 0))
	if len(reader.lostHeaders) > 0 {
		standInForHeaders(log.events, reader.lostHeaders)
		log.lostHeader = session.Corrupt.Errorf("session %s is damaged at event %d: its request header is lost",
			e.Header.ID, reader.lostHeaders[0])
	}
	if err == nil && e.length != cutShort && len(log.events) != e.length {
		err = session.Corrupt.Errorf("it should have %d events", e.length)
	}
	if isLost(err) {
		return log, session.Corrupt.Errorf("session %s is damaged at event %d: %w", e.Header.ID, len(log.events), err)
	}
	if err != nil {
		return log, err
	}
	return log, e.problem
}
