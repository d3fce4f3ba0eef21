package sqlite

import (
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/lockwait"
)

// attemptMs is how long SQLite itself waits for a lock, in silence and deaf to signals.
const attemptMs = 100

func (s *Store) newWaiter() *lockwait.Waiter {
	return &lockwait.Waiter{
		What:   "the session store " + s.config.Path,
		Files:  append(databaseFiles(s.config.Path), s.inUsePath(), s.openingPath()),
		Limit:  time.Duration(s.config.BusyTimeoutMs) * time.Millisecond,
		Logger: s.logger,
	}
}

func (s *Store) openingPath() string { return filepath.Join(s.lockDir(), "open") }

// whenFree repeats an attempt until no other process is in its way. Ctrl-Z takes
// effect only between attempts, when this one is in nobody's.
func (s *Store) whenFree(waiter *lockwait.Waiter, attempt func() error) (err error) {
	gaveUp := waiter.Wait(s.launch.Context(), func() bool {
		defer s.launch.Suspension.Hold()()
		err = attempt()
		return isBusy(err)
	})
	if gaveUp != nil {
		return session.Busy.Errorf("%w. Nothing stored is lost: try again when it has gone on or ended", gaveUp)
	}
	return err
}

// isBusy reports whether another process holds a lock. SQLite reports a failure of its
// protocol when one has stopped half way through taking the locks of the WAL.
func isBusy(err error) bool {
	cause, _ := errors.AsType[sqlite3.Error](err)
	return cause.Code == sqlite3.ErrBusy || cause.Code == sqlite3.ErrProtocol || errors.Is(err, syscall.EWOULDBLOCK)
}
