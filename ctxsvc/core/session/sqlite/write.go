package sqlite

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/internal/disk"
	"github.com/dsh-go/dsh/ctxsvc/core/session/search"
	"github.com/dsh-go/dsh/internal/jsonx"
)

type writer struct {
	*disk.Lock
	store *Store
	id    string
	// unsynced counts the events that the last append committed before its sync
	// failed. Its caller takes them for unstored, and offers them again.
	unsynced int
}

// batch is one append, made ready before it waits for its transaction.
type batch struct {
	header   session.Header
	from, to int // the length of the log before and after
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
	if fresh := events[min(w.unsynced, len(events)):]; len(fresh) > 0 {
		if err := w.store.commit(w.store.newBatch(header, fresh)); err != nil {
			return err
		}
	}
	if sync && w.store.config.JournalMode == wal {
		// This is what synchronous=FULL does, but it holds up no other session. Whatever
		// has left the WAL was synced by the checkpoint that moved it.
		err := disk.Sync(w.store.config.Path + "-wal")
		unopened := len(events) == 0 && errors.Is(err, fs.ErrNotExist)
		if err != nil && !unopened {
			w.unsynced = max(w.unsynced, len(events))
			return err
		}
	}
	w.unsynced = max(w.unsynced-len(events), 0)
	return nil
}

func (s *Store) newBatch(header session.Header, events []session.Event) *batch {
	b := &batch{
		header:  header,
		from:    events[0].Seq,
		to:      events[0].Seq + len(events),
		updated: events[len(events)-1].Time,
	}
	for _, e := range events {
		if title, ok := session.TitleOf(e); ok {
			b.title = new(title)
		}
		if words := search.Words(search.Text(e)); words != "" {
			b.texts = append(b.texts, text{e.Seq, words})
		}
	}
	for scratch := make([]byte, 0, 2<<10); len(events) > 0; {
		r, rest := s.encodeRun(events, &scratch)
		b.runs = append(b.runs, r)
		events = rest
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
		member.done, member.err = true, err
		if err != nil && len(group) > 1 && !errors.Is(err, session.Busy) { // One session's failure is not the others'.
			member.err = s.insertAll(member)
		}
	}
	return b.err
}

func (s *Store) insertAll(group ...*batch) error {
	var indexDue bool
	err := s.transact(func(tx *transaction) {
		for _, b := range group {
			key := tx.insert(b)
			if tx.addTexts(key, b.texts) {
				indexDue = true
			}
		}
	})
	if err == nil && indexDue {
		_ = s.transact((*transaction).indexTexts) // A failure only leaves more for a search to scan.
	}
	return err
}

// insert stores the events of b and returns the key of their session.
func (tx *transaction) insert(b *batch) (key int64) {
	h := b.header
	var length int
	switch exists := tx.scan(`SELECT key, length FROM sessions WHERE id = ?`, []any{h.ID}, &key, &length); {
	case !exists && b.from == 0:
		header := jsonx.Must(h)
		key = tx.exec(`INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, coalesce(?, ''), ?, ?)`,
			h.ID, header, crc32.ChecksumIEEE(header), h.Cwd, h.ParentSession, h.Origin, b.title, b.updated, b.to)
	case length == b.from:
		tx.exec(`UPDATE sessions SET title = coalesce(?, title), updated = ?, length = ? WHERE key = ?`,
			b.title, b.updated, b.to, key)
	case length == cutShort:
		tx.fail(errCutShort(h.ID))
	default:
		tx.fail(fmt.Errorf("event %d does not continue session %s, which has %d events", b.from, h.ID, length))
	}
	for _, r := range b.runs {
		tx.exec(`INSERT INTO runs VALUES (?, ?, ?, ?)`, runID(key, r.seq), r.checksum(h.ID), tx.share(r), r.data)
	}
	return key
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

// transact needs s.committing to be held.
func (s *Store) transact(fn func(*transaction)) error {
	return s.write(func(db *database) error { return db.transact(fn) })
}
