package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/internal/disk"
)

// write runs fn, which writes to the database. If that turns out to be damaged,
// it is rebuilt and fn runs again. It needs s.committing to be held.
//
// SQLite reports a read that the disk fails (EIO) as damage, though that may pass.
// So here and in salvage, nothing is given up until it has failed twice.
func (s *Store) write(fn func(*database) error) error {
	attempt := func() error {
		return s.whenFree(s.writeWait, func() error {
			db, err := s.database()
			if err != nil {
				return err
			}
			return fn(db)
		})
	}
	err := attempt()
	if isDamage(err) {
		err = attempt()
	}
	if !isDamage(err) {
		return err
	}
	notRebuilt := s.rebuild(err)
	err = attempt() // Even if this rebuild failed, another process may have done it instead.
	if isDamage(err) && notRebuilt != nil {
		return session.Corrupt.Errorf("%s is damaged and cannot be rebuilt: %w", s.config.Path, notRebuilt)
	}
	return err
}

// rebuild replaces a damaged file with one that has all that can be read of it. The
// process may die at any point: until the new file is at rebuiltPath nothing has
// changed, and from then on whoever next opens the store finishes the job.
func (s *Store) rebuild(damage error) error {
	defer s.launch.Suspension.Hold()()
	s.reading.Lock()
	defer s.reading.Unlock()
	_ = s.release() // Whatever closing could not move out of the WAL stays there.
	errInUse := errors.New("another dsh has it open, or some other program does. Stop that one and try again")
	alone, err := disk.Exclude(s.inUsePath())
	if err != nil {
		return errInUse
	}
	defer alone.Close()
	turn, err := s.takeTurnToOpen()
	if err != nil {
		return err
	}
	defer turn.Close()
	if disk.LockedByOther(s.config.Path) { // The sqlite3 shell and older versions of dsh take only SQLite's locks.
		return errInUse
	}
	if err := disk.ReadThrough(s.config.Path); err != nil {
		return fmt.Errorf("%w. If that lasts, replace the file with a copy made by dd conv=noerror,sync", err)
	}

	scratch := filepath.Join(s.damagedDir(), "unfinished")
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(scratch, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fresh := filepath.Join(scratch, "sessions.db")
	whole, partial, err := s.salvage(damage, fresh)
	if err != nil {
		return err
	}
	if err := os.Rename(fresh, s.rebuiltPath()); err != nil {
		return err
	}
	const message = "the session store was damaged and has been rebuilt, with %d sessions whole and %d in part"
	s.logger.Warn(fmt.Sprintf(message, whole, partial))
	return s.installRebuilt()
}

func (s *Store) rebuiltPath() string { return filepath.Join(s.damagedDir(), "rebuilt.db") }

// salvage copies the sessions of the store into a new file, and counts them.
func (s *Store) salvage(damage error, path string) (whole, partial int, err error) {
	old, err := openDamaged(s.config, damage)
	if err != nil {
		return 0, 0, err
	}
	defer old.close()
	// Without a WAL, a commit leaves everything in one file.
	fresh, err := openDatabase(Config{Path: path, JournalMode: "delete"})
	if err != nil {
		return 0, 0, err
	}
	defer fresh.close()
	err = old.view(func(from *sql.Tx) error {
		return fresh.transact(func(to *transaction) {
			entries, err := surviving(from)
			to.fail(err)
			for _, e := range entries {
				log, problem := readLog(from, e)
				if problem != nil {
					if e, problem = entryAt(from, e.Header.ID, e.key); problem == nil {
						log, problem = readLog(from, e)
					}
				}
				b := &batch{header: log.header, updated: e.UpdatedAt, title: &e.Title}
				if len(log.events) > 0 {
					b = s.newBatch(log.header, log.events)
				}
				if errors.Is(problem, session.Corrupt) {
					partial++
					b.to = cutShort
				} else {
					whole++
					to.fail(problem)
				}
				to.addTexts(to.insert(b), b.texts)
			}
			to.indexTexts()
		})
	})
	return whole, partial, err
}

// installRebuilt puts a rebuilt file, if one is waiting, in the place of the damaged
// one, which is kept for tools that can get more out of it. It can be cut short and
// run again.
func (s *Store) installRebuilt() error {
	rebuilt, err := os.Stat(s.rebuiltPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	dir := filepath.Join(s.damagedDir(), rebuilt.ModTime().UTC().Format("2006-01-02-150405.000"))
	if err := errors.Join(os.MkdirAll(dir, 0o700), disk.Sync(s.damagedDir())); err != nil {
		return err
	}
	for _, path := range databaseFiles(s.config.Path) {
		err := os.Rename(path, filepath.Join(dir, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := disk.Sync(dir); err != nil {
		return err
	}
	if err := os.Rename(s.rebuiltPath(), s.config.Path); err != nil {
		return err
	}
	s.logger.Warn("the damaged session store, which may hold more, is now in " + dir +
		": remove it when you no longer need it")
	return errors.Join(disk.Sync(s.damagedDir()), disk.Sync(filepath.Dir(s.config.Path)))
}
