package sqlite

import (
	"context"
	"fmt"
	"os"

	"github.com/mattn/go-sqlite3"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func (w *writer) Delete() error {
	w.store.committing.Lock()
	defer w.store.committing.Unlock()
	err := w.store.transact(func(tx *transaction) {
		if tx.remove([]string{w.id}) == 0 {
			tx.fail(session.Missing(w.id))
		}
	})
	if err != nil {
		return err
	}
	return w.store.images().Remove(w.id)
}

// DeleteAll implements [session.Store] in one transaction.
func (s *Store) DeleteAll(ids []string) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.transact(func(tx *transaction) { tx.remove(ids) }); err != nil {
		return err
	}
	return s.images().Remove(ids...)
}

// remove returns how many of the sessions there were.
func (tx *transaction) remove(ids []string) int {
	var keys []int64
	for _, id := range ids {
		var key int64
		if tx.scan(`SELECT key FROM sessions WHERE id = ?`, []any{id}, &key) {
			keys = append(keys, key)
			tx.exec(`DELETE FROM sessions WHERE key = ?`, key)
			tx.exec(`DELETE FROM runs WHERE id >= ? AND id < ?`, runID(key, 0), runID(key+1, 0))
		}
	}
	// Each of these reads a whole table, so they run once for all the sessions.
	const theirs = `id & ? IN (SELECT value FROM json_each(?))`
	list := string(jsonx.Must(keys))
	tx.exec(`DELETE FROM payloads WHERE abs(id) NOT IN (SELECT payload FROM runs WHERE payload IS NOT NULL)`)
	tx.exec(`DELETE FROM text_index WHERE docid IN
		(SELECT id FROM texts, indexed WHERE id <= through AND `+theirs+`)`, keyMask, list)
	tx.exec(`DELETE FROM texts WHERE `+theirs, keyMask, list)
	return len(keys)
}

// Scrub implements [session.Store] by rewriting the database. secure_delete misses
// the words that the index has only marked as gone, the copies that rows leave when
// they move between pages, and the old pages in a journal that outlives its use.
func (s *Store) Scrub() error {
	if err := s.images().Sweep(s); err != nil {
		return err
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	for _, step := range []func(*database) error{(*database).vacuum, (*database).emptyWAL} {
		if err := s.write(step); err != nil {
			return fmt.Errorf("cannot clear deleted text out of %s (try dsh session prune): %w", s.config.Path, err)
		}
	}
	if copies, _ := os.ReadDir(s.damagedDir()); len(copies) > 0 {
		s.logger.Warn("what was deleted may still be in the damaged copy of the store: remove " +
			s.damagedDir() + " to be rid of it")
	}
	return nil
}

func (db *database) vacuum() error {
	if err := db.connectWriter(); err != nil {
		return err
	}
	_, err := db.writer.ExecContext(context.Background(), `INSERT INTO text_index (text_index) VALUES ('optimize');
		PRAGMA journal_size_limit = 0; VACUUM; PRAGMA journal_size_limit = -1`)
	return err
}

func (db *database) emptyWAL() error {
	var blocked bool
	var frames, moved int
	if err := db.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, &frames, &moved); err != nil {
		return err
	}
	if blocked {
		return sqlite3.Error{Code: sqlite3.ErrBusy}
	}
	return nil
}
