package sqlite

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/dsh-go/dsh/ctxsvc/session"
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
	var sum int64
	if err := row.Scan(append([]any{&e.key, &id, &header, &sum, &e.Title, &e.UpdatedAt, &e.length}, more...)...); err != nil {
		return e, err
	}
	if sum != int64(crc32.ChecksumIEEE(header)) {
		e.problem = session.Corrupt.Errorf("session %s is damaged: its header fails its checksum", id)
	} else {
		e.Header, e.problem = session.ParseHeader("session "+id, header)
	}
	if e.Header.ID = id; e.problem != nil {
		e.Problem = e.problem.Error()
	}
	return e, nil
}

// view runs fn on one snapshot of the database.
func (s *Store) view(fn func(*sql.Tx) error) error {
	db, err := s.database()
	if err != nil {
		return err
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	return classify(fn(tx))
}

func find(tx *sql.Tx, id string) (entry, error) {
	e, err := scanEntry(tx.QueryRow(`SELECT `+entryColumns+` FROM sessions WHERE id = ?`, id))
	if errors.Is(err, sql.ErrNoRows) {
		err = session.Missing(id)
	} else if err = classify(err); errors.Is(err, session.Corrupt) || err == nil && e.Header.ID != id {
		err = session.Corrupt.Errorf("session %s is damaged: its entry cannot be read", id)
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
	return []any{sql.Named("cwd", q.Cwd), sql.Named("parent", q.Parent), sql.Named("top", q.TopLevel), sql.Named("limit", cmp.Or(q.Limit, -1))}
}

// List implements [session.Store].
func (s *Store) List(q session.Query) (list []session.Summary, err error) {
	err = s.view(func(tx *sql.Tx) error {
		order, size := latest, 0
		if q.Limit == 0 { // this is nearly in order, and Go finishes the job far sooner than SQLite
			order = ` ORDER BY key DESC LIMIT :limit`
			_ = tx.QueryRow(`SELECT count(*) FROM sessions`).Scan(&size) // only a hint
		}
		list = slices.Grow(list, size)
		rows, err := tx.Query(`SELECT `+entryColumns+` FROM sessions WHERE `+filter+order, filterArgs(q)...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			e, err := scanEntry(rows)
			if err != nil {
				return err
			}
			list = append(list, e.Summary)
		}
		return rows.Err()
	})
	if errors.Is(err, session.Corrupt) {
		return s.listOneByOne(q)
	}
	session.SortByActivity(list)
	return list, err
}

// listOneByOne gets past an entry that SQLite itself cannot read, by taking the
// ids from their index.
func (s *Store) listOneByOne(q session.Query) (list []session.Summary, err error) {
	err = s.view(func(tx *sql.Tx) error {
		rows, err := tx.Query(`SELECT id FROM sessions ORDER BY id`)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var id string
			if err := rows.Scan(&id); err != nil {
				return err
			}
			e, err := find(tx, id)
			if err != nil {
				e.Summary = session.Summary{Header: session.Header{ID: id}, Problem: err.Error()}
			}
			list = append(list, e.Summary)
		}
		return rows.Err()
	})
	return q.Apply(list), err
}

// Read implements [session.Store].
func (s *Store) Read(id string) (header session.Header, events []session.Event, err error) {
	err = s.view(func(tx *sql.Tx) error {
		e, err := find(tx, id)
		if header = e.Header; err != nil || errors.Is(e.problem, session.Unsupported) {
			return cmp.Or(err, e.problem)
		}
		if e.problem != nil { // what a fork needs of the header is also in columns
			_ = tx.QueryRow(`SELECT cwd, origin FROM sessions WHERE key = ?`, e.key).Scan(&header.Cwd, &header.Origin)
		}
		reader := newRunReader(tx)
		defer reader.zstd.Close()
		events, err = reader.read(make([]session.Event, 0, min(max(e.length, 0), 1<<20)+256), e, 0, 1<<32)
		if err == nil && len(events) != e.length {
			err = session.Corrupt.Errorf("it should have %d events", e.length)
		}
		if err = classify(err); errors.Is(err, session.Corrupt) {
			return fmt.Errorf("session %s is damaged at event %d: %w", id, len(events), err)
		}
		return cmp.Or(err, e.problem)
	})
	return header, events, err
}

type runReader struct {
	tx       *sql.Tx
	zstd     *zstd.Decoder
	payloads map[int64]run
}

func newRunReader(tx *sql.Tx) *runReader {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // fails only on bad options
	return &runReader{tx, decoder, map[int64]run{}}
}

// read appends a session's runs that start from seq from up to, but not at, to.
func (r *runReader) read(events []session.Event, e entry, from, to int64) ([]session.Event, error) {
	rows, err := r.tx.Query(`SELECT id, CAST(coalesce(checksum, 0) AS INTEGER), CAST(coalesce(payload, 0) AS INTEGER), data
		FROM runs WHERE id >= ? AND id < ?`, e.key<<32+from, e.key<<32+to)
	if err != nil {
		return events, err
	}
	defer rows.Close()
	for rows.Next() {
		var id, sum, shared int64
		var data sql.RawBytes
		if err := rows.Scan(&id, &sum, &shared, &data); err != nil {
			return events, err
		}
		seq := int(from) + len(events)
		if id != e.key<<32+int64(seq) {
			return events, session.Corrupt.Errorf("its record is missing")
		}
		check := func(payload int64) (run, error) {
			row, err := r.payload(payload)
			if row.seq, row.data = seq, data; err == nil && (len(data) == 0 || sum != row.checksum(e.Header.ID)) {
				err = session.Corrupt.Errorf("its record fails its checksum")
			}
			return row, err
		}
		row, err := check(shared)
		if err != nil {
			row, err = check(-shared) // the spare
		}
		if err != nil {
			return events, err
		}
		var plain []byte
		if data[0] == encodingPlain {
			plain = bytes.Clone(data[1:])
		} else {
			plain, err = r.zstd.DecodeAll(data[1:], nil)
		}
		if err == nil {
			events, err = decodeEvents(events, seq, plain, row.payload)
		}
		if err != nil {
			return events, session.Corrupt.Errorf("%w", err)
		}
	}
	return events, rows.Err()
}

// payload returns a run that has only its payload and that payload's hash.
func (r *runReader) payload(id int64) (run, error) {
	shared, ok := r.payloads[id]
	if ok || id == 0 {
		return shared, nil
	}
	err := r.tx.QueryRow(`SELECT data FROM payloads WHERE id = ?`, id).Scan(&shared.payload)
	if errors.Is(err, sql.ErrNoRows) {
		err = session.Corrupt.Errorf("its request header is missing")
	} else if err == nil {
		shared.hash = sha256.Sum256(shared.payload)
		r.payloads[id] = shared
	}
	return shared, err
}
