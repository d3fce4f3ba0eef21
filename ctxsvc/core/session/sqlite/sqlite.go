// Package sqlite is the default session store: one database that any number of
// processes share.
package sqlite

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/internal/disk"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/lockwait"
	"github.com/dsh-go/dsh/internal/memo"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Config is the row's config.
type Config struct {
	Path          string `json:"path,omitempty" doc:"The database file. A relative path starts at the dsh home."`
	JournalMode   string `json:"journalMode,omitzero" enum:"wal,delete,truncate,persist" doc:"The others are slower than wal, which needs a local disk."`
	BusyTimeoutMs int32  `json:"busyTimeoutMs,omitempty" min:"0" doc:"How long to wait for another process that is writing."`
	session.Batching
}

const wal = "wal"

func defaults() Config {
	return Config{
		Path:          "session-store/sessions.db",
		JournalMode:   wal,
		BusyTimeoutMs: 60_000,
		Batching:      session.DefaultBatching(),
	}
}

// Plugin provides [session.StoreKey].
func Plugin() plugin.Definition {
	return plugin.Define("session-persistence-sqlite", defaults(), func(c *cordis.Context, config Config) error {
		info := launch.Key.Use(c)
		if !filepath.IsAbs(config.Path) {
			config.Path = info.HomePath(cmp.Or(config.Path, defaults().Path))
		}
		store := newStore(config, info, c.Logger())
		if err := c.Defer("session database", store.Close); err != nil {
			return err
		}
		return session.StoreKey.Provide(c, store)
	}, launch.Key)
}

// Store is a [session.Store] in one SQLite file. Its locks are taken in the order
// in which they are listed.
type Store struct {
	config   Config
	launch   *launch.Info
	logger   *slog.Logger
	compress func(dst, src []byte) []byte
	hashes   memo.Recent[[]byte, [sha256.Size]byte]

	readWait, writeWait *lockwait.Waiter // apart, since reads may go on while writes cannot

	committing sync.Mutex   // held by whoever writes
	reading    sync.RWMutex // shared by those who read, so that nobody closes db under them

	opening sync.Mutex
	db      *database  // nil until it is needed
	inUse   *disk.Lock // shared with every other process that has the file open
	closed  bool

	anticipated sync.Once

	queuing sync.Mutex
	queue   []*batch // the appends that wait for committing
}

// New returns the store at path, which is opened or created on first use.
func New(path string) *Store {
	config := defaults()
	config.Path = path
	return newStore(config, new(launch.Info), slog.New(slog.DiscardHandler))
}

func newStore(config Config, info *launch.Info, logger *slog.Logger) *Store {
	s := &Store{config: config, launch: info, logger: logger, compress: disk.Compressor()}
	s.readWait, s.writeWait = s.newWaiter(), s.newWaiter()
	return s
}

// WriteDelay implements [session.Store].
func (s *Store) WriteDelay() time.Duration { return s.config.WriteDelay() }

// Files returns where the store keeps its data, for the sandbox to hide.
func (s *Store) Files() []string {
	return append(databaseFiles(s.config.Path), s.lockDir(), s.damagedDir(), string(s.images()))
}

// Images implements [session.Store].
func (s *Store) Images() session.ImageStore { return s.images() }

func (s *Store) images() disk.Images { return disk.Images(s.config.Path + "-images") }

func databaseFiles(path string) []string {
	return []string{path, path + "-wal", path + "-shm", path + "-journal"}
}

func (s *Store) lockDir() string    { return s.config.Path + "-locks" }
func (s *Store) damagedDir() string { return s.config.Path + "-damaged" }
func (s *Store) inUsePath() string  { return filepath.Join(s.lockDir(), "in-use") }

// Acquire implements [session.Store].
func (s *Store) Acquire(id string) (session.Writer, error) {
	lease, err := disk.Lease(s.lockDir(), id)
	if err != nil {
		return nil, err
	}
	s.anticipated.Do(func() { go s.openAhead() })
	return &writer{Lock: lease, store: s, id: id}, nil
}

// openAhead opens a database that exists while the first writer works out what to store.
func (s *Store) openAhead() {
	if _, err := os.Lstat(s.config.Path); err != nil {
		return
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	defer s.launch.Suspension.Hold()()
	_, _ = s.database() // The write will meet any error itself.
}

func (s *Store) database() (*database, error) {
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.closed {
		return nil, errors.New("the session store is closed")
	}
	if s.db == nil {
		if err := s.open(); err != nil {
			return nil, fmt.Errorf("cannot open the session store %s: %w", s.config.Path, classify(err))
		}
	}
	return s.db, nil
}

func (s *Store) open() (err error) {
	if s.inUse, err = disk.Share(s.inUsePath()); err != nil {
		return err
	}
	turn, err := s.takeTurnToOpen()
	if err == nil {
		defer turn.Close()
		err = s.installRebuilt()
	}
	if err == nil {
		if s.db, err = openDatabase(s.config); isDamage(err) {
			s.db, err = openDamaged(s.config, err)
		}
	}
	if err != nil {
		return errors.Join(err, s.inUse.Close())
	}
	return nil
}

// takeTurnToOpen lets one process open at a time, because SQLite does not wait for others when
// it changes to WAL, and because closing a file drops the process's locks on it.
func (s *Store) takeTurnToOpen() (*disk.Lock, error) {
	return disk.Take(s.openingPath())
}

// release closes the database, for someone who has kept out readers and writers.
func (s *Store) release() error {
	if s.db == nil {
		return nil
	}
	err := errors.Join(s.db.close(), s.inUse.Close())
	s.db, s.inUse = nil, nil
	return err
}

// Close closes the database for good.
func (s *Store) Close() error {
	s.committing.Lock()
	defer s.committing.Unlock()
	s.reading.Lock()
	defer s.reading.Unlock()
	defer s.launch.Suspension.Hold()() // The last to close it has the file to itself.
	s.closed = true
	return s.release()
}
