package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/session/internal/disk"
)

// write runs fn, which writes to the database. If that turns out to be damaged,
// it is rebuilt and fn runs again. It needs s.committing to be held.
func (s *Store) write(fn func(*database) error) error {
	attempt := func() error {
		db, err := s.database()
		if err != nil {
			return err
		}
		return fn(db)
	}
	err := attempt()
	if !isDamage(err) {
		return err
	}
	notRebuilt := s.rebuild(err)
	if err = attempt(); isDamage(err) && notRebuilt != nil { // another process may have done it instead
		return session.Corrupt.Errorf("%s is damaged and cannot be rebuilt: %w", s.config.Path, notRebuilt)
	}
	return err
}

// rebuild puts a new file, with all that can be read, in the place of a damaged
// one. That one is kept, for tools that can get more out of it.
func (s *Store) rebuild(damage error) error {
	s.reading.Lock()
	defer s.reading.Unlock()
	_ = s.release() // whatever closing could not move out of the WAL stays there
	alone, err := disk.Exclude(filepath.Join(s.lockDir(), "in-use"))
	if err != nil {
		return errors.New("another dsh has it open. Stop that one and try again")
	}
	defer alone.Close()

	old, err := openDamaged(s.config, damage)
	if err != nil {
		return err
	}
	defer old.close()
	if err := os.MkdirAll(s.damagedDir(), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.damagedDir(), time.Now().Format("2006-01-02-"))
	if err != nil {
		return err
	}
	rebuilt, kept := filepath.Join(dir, "rebuilt.db"), filepath.Join(dir, filepath.Base(s.config.Path))
	whole, partial, err := s.salvage(old, rebuilt)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	_ = old.close()
	if err := errors.Join(moveDatabase(s.config.Path, kept), disk.Sync(dir)); err != nil {
		return err
	}
	if err := moveDatabase(rebuilt, s.config.Path); err != nil {
		return err
	}
	s.logger.Warn(fmt.Sprintf("the session store was damaged and has been rebuilt, with %d sessions whole and %d in part. "+
		"The old file, which may hold more, is now %s: remove it when you no longer need it", whole, partial, kept))
	return disk.Sync(filepath.Dir(s.config.Path))
}

// salvage copies the sessions of old into a new file, and counts them.
func (s *Store) salvage(old *database, path string) (whole, partial int, err error) {
	config := s.config
	config.Path = path
	fresh, err := openDatabase(config)
	if err != nil {
		return 0, 0, err
	}
	err = old.view(func(tx *sql.Tx) error {
		entries, err := surviving(tx)
		if err != nil {
			return err
		}
		for _, e := range entries {
			log, problem := readLog(tx, e)
			if problem != nil && !errors.Is(problem, session.Corrupt) {
				return problem
			}
			b := &batch{header: log.header, updated: e.UpdatedAt, title: &e.Title}
			if len(log.events) > 0 {
				b = s.newBatch(log.header, log.events)
			}
			if problem == nil {
				whole++
			} else {
				partial++
				b.to = cutShort
			}
			if err := fresh.transact(func(tx *transaction) { tx.addTexts(tx.insert(b), b.texts) }); err != nil {
				return err
			}
		}
		return fresh.transact((*transaction).indexTexts)
	})
	return whole, partial, errors.Join(err, fresh.close())
}

func moveDatabase(from, to string) error {
	targets := databaseFiles(to)
	for i, source := range databaseFiles(from) {
		if err := os.Rename(source, targets[i]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
