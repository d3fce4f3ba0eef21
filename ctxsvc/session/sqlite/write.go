package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/internal/disk"
	"github.com/dsh-go/dsh/ctxsvc/session/search"
	"github.com/dsh-go/dsh/internal/jsonx"
)

type writer struct {
	*disk.Lock
	store *Store
	id    string
}

// batch is one append, made ready before it waits for its transaction.
type batch struct {
	header   session.Header
	from, to int
	updated  int64
	runs     []run
	texts    []text
	title    *string

	done bool // guarded, like err, by Store.committing
	err  error
}

func (w *writer) Append(header session.Header, events []session.Event, sync bool) error {
	if err := session.CheckBatch(w.id, header, events); err != nil {
		return err
	}
	if len(events) > 0 {
		if err := w.store.commit(w.store.newBatch(header, events)); err != nil {
			return err
		}
	}
	if !sync {
		return nil
	}
	// This is what synchronous=FULL does, but it holds up no other session. Whatever
	// has left the WAL was synced by the checkpoint that moved it.
	if err := disk.Sync(w.store.path + "-wal"); len(events) > 0 || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Store) newBatch(header session.Header, events []session.Event) *batch {
	b := &batch{header: header, from: events[0].Seq, to: events[0].Seq + len(events), updated: events[len(events)-1].Time}
	for _, e := range events {
		if title, ok := session.TitleOf(e); ok {
			b.title = new(title)
		}
		if words := search.Words(search.Text(e)); words != "" {
			b.texts = append(b.texts, text{e.Seq, words})
		}
	}
	for scratch := make([]byte, 0, 2<<10); len(events) > 0; {
		var r run
		r, events = s.encodeRun(events, &scratch)
		b.runs = append(b.runs, r)
	}
	return b
}

// commit stores b, along with whatever else has queued by the time its turn comes.
func (s *Store) commit(b *batch) error {
	s.queuing.Lock()
	s.queue = append(s.queue, b)
	s.queuing.Unlock()

	s.committing.Lock()
	defer s.committing.Unlock()
	if b.done {
		return b.err
	}
	s.queuing.Lock()
	group := s.queue
	s.queue = nil
	s.queuing.Unlock()
	err := s.insertAll(group...)
	for _, member := range group {
		if member.done, member.err = true, err; err != nil && len(group) > 1 {
			member.err = s.insertAll(member) // one session's failure is not the others'
		}
	}
	if s.indexDue {
		s.indexDue = false
		_ = s.transact((*transaction).indexTexts) // a failure only leaves more for a search to scan
	}
	return b.err
}

func (s *Store) insertAll(group ...*batch) error {
	return s.transact(func(tx *transaction) {
		for _, b := range group {
			tx.insert(b)
		}
	})
}

func (tx *transaction) insert(b *batch) {
	h := b.header
	var key int64
	var length int
	switch exists := tx.scan(`SELECT key, length FROM sessions WHERE id = ?`, []any{h.ID}, &key, &length); {
	case !exists && b.from == 0:
		header := jsonx.Must(h)
		key = tx.exec(`INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, coalesce(?, ''), ?, ?)`,
			h.ID, header, crc32.ChecksumIEEE(header), h.Cwd, h.ParentSession, h.Origin, b.title, b.updated, b.to)
	case length == b.from:
		tx.exec(`UPDATE sessions SET title = coalesce(?, title), updated = ?, length = ? WHERE key = ?`, b.title, b.updated, b.to, key)
	case tx.err == nil:
		tx.err = fmt.Errorf("event %d does not continue session %s, which has %d events", b.from, h.ID, length)
	}
	for _, r := range b.runs {
		tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?)`, key<<32|int64(r.seq), r.checksum(h.ID), tx.share(r), r.data)
	}
	tx.addTexts(key, b.texts)
}

// share returns the row that holds a run's payload, mending a damaged one. So that
// one bad byte cannot stop every session that shares it, the row with the opposite
// id holds a spare.
func (tx *transaction) share(r run) *int64 {
	if r.payload == nil {
		return nil
	}
	var id int64
	var intact bool
	if !tx.scan(`SELECT id, data = ? FROM payloads WHERE hash = ?`, []any{r.payload, r.hash[:]}, &id, &intact) {
		id = tx.exec(`INSERT INTO payloads VALUES (NULL, ?, ?)`, r.hash[:], r.payload)
	} else if !intact {
		tx.exec(`UPDATE payloads SET data = ? WHERE id = ?`, r.payload, id)
	}
	if !intact {
		tx.exec(`REPLACE INTO payloads VALUES (-?1, -?1, ?2)`, id, r.payload)
	}
	return &id
}

func (w *writer) Delete() error {
	w.store.committing.Lock()
	defer w.store.committing.Unlock()
	return w.store.transact(func(tx *transaction) {
		var key int64
		if !tx.scan(`SELECT key FROM sessions WHERE id = ?`, []any{w.id}, &key) && tx.err == nil {
			tx.err = session.Missing(w.id)
		}
		tx.exec(`DELETE FROM sessions WHERE key = ?`, key)
		tx.exec(`DELETE FROM runs WHERE id >= ? AND id < ?`, key<<32, (key+1)<<32)
		tx.exec(`DELETE FROM payloads WHERE abs(id) NOT IN (SELECT payload FROM runs WHERE payload IS NOT NULL)`)
		tx.removeTexts(key)
	})
}

// Scrub implements [session.Store] by rewriting the database. secure_delete misses
// the words that the index has only marked as gone, the copies that rows leave when
// they move between pages, and the old pages in a WAL that another process keeps alive.
func (s *Store) Scrub() error {
	db, err := s.database()
	if err == nil {
		_, err = db.Exec(`INSERT INTO text_index (text_index) VALUES ('optimize'); VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	if err != nil {
		return fmt.Errorf("cannot clear deleted text out of %s: %w", s.path, err)
	}
	return nil
}

// transaction runs prepared statements until one fails. It is not an sql.Tx,
// which would start a goroutine and parse BEGIN and COMMIT each time.
type transaction struct {
	*Store
	err error
}

// transact needs s.committing to be held.
func (s *Store) transact(fn func(*transaction)) error {
	db, err := s.database()
	if err == nil && s.conn == nil {
		s.conn, err = db.Conn(context.Background())
		s.statements = map[string]*sql.Stmt{}
	}
	if err != nil {
		return err
	}
	tx := &transaction{Store: s}
	tx.exec(`BEGIN IMMEDIATE`)
	fn(tx)
	if tx.exec(`COMMIT`); tx.err != nil {
		_, _ = s.conn.ExecContext(context.Background(), `ROLLBACK`) // fails if SQLite has done it already
	}
	return classify(tx.err)
}

func (tx *transaction) prepare(query string) *sql.Stmt {
	if tx.err == nil && tx.statements[query] == nil {
		tx.statements[query], tx.err = tx.conn.PrepareContext(context.Background(), query)
	}
	return tx.statements[query]
}

// exec returns the id of the row that the statement inserted.
func (tx *transaction) exec(query string, args ...any) (id int64) {
	if statement := tx.prepare(query); tx.err == nil {
		var result sql.Result
		if result, tx.err = statement.Exec(args...); tx.err == nil {
			id, tx.err = result.LastInsertId()
		}
	}
	return id
}

// scan reads the first row of a query and reports whether there was one.
func (tx *transaction) scan(query string, args []any, into ...any) bool {
	if statement := tx.prepare(query); tx.err == nil {
		if tx.err = statement.QueryRow(args...).Scan(into...); errors.Is(tx.err, sql.ErrNoRows) {
			tx.err = nil
			return false
		}
	}
	return tx.err == nil
}
